// The process's one deadline. A signal interrupts blocking calls when it is due, which costs far fewer
// system calls than a time-out on each of them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

void deadline_set_up(void);
// Sets the deadline `patience_ns` from now. No interruption comes in the first half of that time.
void deadline_start(int64_t patience_ns);
// The next start sets an alarm of its own, so no earlier connection decides when a call is interrupted.
void deadline_forget(void);
// Makes the deadline pass at once. Safe in a signal handler.
void deadline_force(void);
bool deadline_forced(void);
// Ask before each blocking call.
bool deadline_passed(void);
// Whether a signal has come since deadline_start or deadline_passed was last called.
bool deadline_interrupted(void);
