// All the processes that programs in a lane have started, as its own /proc lists them.
#pragma once

#include <stdint.h>

#include "namespaces.h"

void processes_kill_in(place end);
// Keeps their executables and libraries in memory. A guest forgets a host's file as soon as nobody uses it.
void processes_hold_programs_in(place end);

void processes_forget_stalls(void);
// The longest that one has waited for a CPU since the last look, beyond what the lane's own programs took.
// It looks only every few milliseconds, and says 0 in between.
int64_t processes_stall_ns(void);
