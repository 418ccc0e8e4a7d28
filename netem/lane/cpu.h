// How soon a lane's processes get a CPU, and what they used and waited for.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// Each preempts those before it, as far as this user and kernel allow. Process 0 is the caller.
typedef enum { BACKGROUND, ENDPOINT, SUPERVISOR } urgency;
void cpu_set_urgency(pid_t process, urgency level);

typedef struct {
    int64_t waited_ns, turns;
} cpu_waits;

// Adds a child, one of at most two, to those whose time in the run queue is counted.
void cpu_watch(pid_t child);
// Their sum so far. A child counts as last seen once it is reaped, and as zero if the kernel keeps no count.
cpu_waits cpu_watched_waits(void);
// Of this process and the children that it has reaped.
int64_t cpu_used_ns(void);
