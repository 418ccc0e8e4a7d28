#include "cpu.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "system.h"

// From Linux 6.12 a task that asks for a short slice preempts those with longer ones, with no privilege.
enum { RELAY_SLICE_NS = 100000, ENDPOINT_SLICE_NS = 300000 };

// sched_setattr's argument, which glibc declares only from 2.41.
typedef struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline_ns, period_ns;
} schedule;

static bool ask_for(schedule wanted) {
    wanted.size = sizeof wanted;
    wanted.nice = getpriority(PRIO_PROCESS, 0);
    return syscall(SYS_sched_setattr, 0, &wanted, 0) == 0;
}

void cpu_prefer_relay(void) {
    if (!ask_for((schedule){.policy = SCHED_FIFO, .priority = 1}))
        ask_for((schedule){.policy = SCHED_NORMAL, .slice_ns = RELAY_SLICE_NS});
}

void cpu_prefer_endpoint(void) {
    ask_for((schedule){.policy = SCHED_NORMAL, .slice_ns = ENDPOINT_SLICE_NS});
}

void cpu_yield_to_lanes(void) {
    ask_for((schedule){.policy = SCHED_BATCH}); // never preempts on waking
}

static void read_text(const char *path, char *text, size_t capacity) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, capacity - 1);
    text[size < 0 ? 0 : size] = '\0';
    if (fd >= 0)
        close(fd);
}

cpu_waits cpu_waits_of(pid_t child) {
    // /proc is the caller's, so it knows the child by another number, which a pidfd reveals.
    char path[64], text[256];
    int handle = (int)syscall(SYS_pidfd_open, child, 0);
    if (handle < 0)
        return (cpu_waits){0};
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", handle);
    read_text(path, text, sizeof text);
    close(handle);
    const char *label = strstr(text, "\nPid:");
    snprintf(path, sizeof path, "/proc/%ld/schedstat",
             label ? strtol(label + strlen("\nPid:"), NULL, 10) : 0);
    read_text(path, text, sizeof text);
    char *field = text + strcspn(text, " "); // after the time that it ran
    cpu_waits waits = {.waited_ns = strtoll(field, &field, 10)};
    waits.turns = strtoll(field, NULL, 10);
    return waits;
}

int64_t cpu_used_ns(void) {
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) +
           (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * NS_PER_S +
           (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1000;
}
