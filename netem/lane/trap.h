// Learns that a user's client is about to connect, so that netem can be given a new luck first.
#pragma once

// Holds up each IP socket that a process started from now on asks for. The result is readable while one
// waits.
int trap_sockets(void);
// Calls `prepare`, and then lets the waiting process go on.
void trap_answer(int trap, void (*prepare)(void));
