#include "process.h"

#include <err.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LARGEST_HEAP_ALLOCATION = 16 * 1024 * 1024 };

void process_set_up(void) {
    signal(SIGPIPE, SIG_IGN);
    // The default slack would add up to 50 us to every charge of CPU time.
    prctl(PR_SET_TIMERSLACK, 1L);
    // Memory that went back to the kernel would cost the next connection page faults.
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_ALLOCATION);
}

// Replaces libc's. OpenSSL looks for a fork whenever it draws random bytes, which would be one in seven of
// a sample's system calls, and these programs never fork.
pid_t getpid(void) {
    static pid_t pid;
    if (!pid)
        pid = (pid_t)syscall(SYS_getpid);
    return pid;
}

void *resize(void *memory, size_t size) {
    void *resized = realloc(memory, size);
    if (!resized)
        errx(EXIT_FAILURE, "out of memory");
    return resized;
}
