// How soon a lane's processes get a CPU, and what they used and waited for.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// For the calling process. Each does what this user and kernel allow, which may be nothing.
void cpu_prefer_relay(void);
void cpu_prefer_endpoint(void);
void cpu_yield_to_lanes(void);

typedef struct {
    int64_t waited_ns, turns;
} cpu_waits;

// How long a child that is not yet reaped has stood in the run queue. Zero if the kernel does not count.
cpu_waits cpu_waits_of(pid_t child);
// Of this process and the children that it has reaped.
int64_t cpu_used_ns(void);
