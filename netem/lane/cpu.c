#include "cpu.h"

#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "system.h"

enum { RESET_ON_FORK = 1 }; // SCHED_FLAG_RESET_ON_FORK
enum { SUPERVISOR_SLICE_NS = 100000, ENDPOINT_SLICE_NS = 300000 };

static struct {
    int schedstat;
    cpu_waits waits;
} watched[2];
static size_t watched_count;

// sched_setattr's argument, which glibc declares only from 2.41.
typedef struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns, deadline_ns, period_ns;
} schedule;

static bool ask_for(pid_t process, schedule wanted) {
    wanted.size = sizeof wanted;
    wanted.nice = getpriority(PRIO_PROCESS, 0);
    return syscall(SYS_sched_setattr, process, &wanted, 0) == 0;
}

// Starting a lane takes milliseconds of CPU in one piece. Kept to half of the cores, it leaves running lanes
// somewhere to wake up even where they have no priority.
static void choose_cores(pid_t process, bool background) {
    static cpu_set_t all;
    if (CPU_COUNT(&all) == 0 && sched_getaffinity(0, sizeof all, &all) != 0)
        return;
    cpu_set_t chosen = all;
    for (int core = 0, spared = background ? CPU_COUNT(&all) / 2 : 0; spared > 0; core++) {
        spared -= CPU_ISSET(core, &all);
        CPU_CLR(core, &chosen);
    }
    sched_setaffinity(process, sizeof chosen, &chosen);
}

void cpu_set_urgency(pid_t process, urgency level) {
    choose_cores(process, level == BACKGROUND);
    if (level == BACKGROUND) {
        ask_for(process, (schedule){.policy = SCHED_BATCH}); // never preempts on waking
        return;
    }
    if (ask_for(process, (schedule){.policy = SCHED_RR, .flags = RESET_ON_FORK, .priority = level}))
        return;
    // From Linux 6.12 a task that asks for a short slice preempts those with longer ones, with no privilege.
    uint64_t slice_ns = level == SUPERVISOR ? SUPERVISOR_SLICE_NS : ENDPOINT_SLICE_NS;
    ask_for(process, (schedule){.policy = SCHED_OTHER, .slice_ns = slice_ns});
}

void cpu_watch(pid_t child) {
    // /proc is the caller's, so it knows the child by another number, which a pidfd reveals.
    char path[64], text[256];
    int handle = must(syscall(SYS_pidfd_open, child, 0), "watch a process");
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", handle);
    read_file(path, text, sizeof text);
    close(handle);
    const char *label = strstr(text, "\nPid:");
    snprintf(path, sizeof path, "/proc/%ld/schedstat",
             label ? strtol(label + strlen("\nPid:"), NULL, 10) : 0);
    watched[watched_count++].schedstat = open(path, O_RDONLY | O_CLOEXEC);
}

cpu_waits cpu_watched_waits(void) {
    cpu_waits sum = {0};
    for (size_t index = 0; index < watched_count; index++) {
        char text[96];
        cpu_waits *waits = &watched[index].waits;
        read_text(watched[index].schedstat, text, sizeof text);
        if (text[0]) {
            char *field = text + strcspn(text, " "); // after the time that it ran
            waits->waited_ns = strtoll(field, &field, 10);
            waits->turns = strtoll(field, NULL, 10);
        }
        sum.waited_ns += waits->waited_ns;
        sum.turns += waits->turns;
    }
    return sum;
}

int64_t cpu_used_ns(void) {
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) +
           (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * NS_PER_S +
           (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1000;
}
