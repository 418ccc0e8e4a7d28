#include "system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "channel.h"

void fail(const char *kind, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    report(kind, message, strlen(message));
    _exit(EXIT_FAILURE);
}

int must(long result, const char *action) {
    if (result < 0)
        fail("error", "cannot %s: %s", action, strerror(errno));
    return (int)result;
}

void *allocate(size_t size) {
    void *memory = malloc(size);
    if (!memory)
        fail("error", "out of memory");
    return memory;
}

bool write_all(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

bool write_file(const char *path, int flags, const void *bytes, size_t size) {
    int fd = open(path, flags | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool written = write_all(fd, bytes, size);
    return close(fd) == 0 && written;
}

void read_text(int fd, char *text, size_t capacity) {
    ssize_t size = fd < 0 ? 0 : pread(fd, text, capacity - 1, 0);
    text[size < 0 ? 0 : size] = '\0';
}

void read_file(const char *path, char *text, size_t capacity) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    read_text(fd, text, capacity);
    if (fd >= 0)
        close(fd);
}

int scratch_file(void) {
    return must(memfd_create("lastbyte", MFD_CLOEXEC), "make a file in memory");
}

int64_t clock_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

int64_t now_ns(void) {
    return clock_ns(CLOCK_MONOTONIC);
}

// A reading lies between two bounds, however long this process is held up while it reads the clocks.
int64_t wall_clock_lead_ns(void) {
    static int64_t least_ns = INT64_MIN;
    int64_t before_ns = now_ns(), wall_ns = clock_ns(CLOCK_REALTIME), after_ns = now_ns();
    if (wall_ns - after_ns > least_ns || wall_ns - before_ns < least_ns)
        least_ns = wall_ns - after_ns;
    return least_ns;
}
