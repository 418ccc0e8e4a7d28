// Gives the link's netem qdiscs a new luck each time that the client makes a socket, which is before
// its clock starts. The client waits in that system call meanwhile.
#pragma once

#include <stdbool.h>

#include "shaper.h"

// In the link's namespace.
void seeding_open(void);
// `device` holds the qdiscs of the shaper's direction. A kernel before Linux 6.7 ignores the seeds.
void seeding_apply(int device, const shaper *shape, const luck *fate);

// Holds up each IP socket that a process started from now on asks for. The result is readable while one
// waits.
int seeding_trap_sockets(void);
// Calls `prepare`, and then lets the waiting process go on.
void seeding_answer(int trap, void (*prepare)(void));
