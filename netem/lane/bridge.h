// A Unix socket that leads to the server's port past the link, for a client to warm up on or to get a ticket.
// It carries one connection at a time.
#pragma once

#include <poll.h>

enum { BRIDGE_FDS = 3 };

void bridge_open(void);
void bridge_watch(struct pollfd fds[BRIDGE_FDS]);
void bridge_step(const struct pollfd fds[BRIDGE_FDS]);
// A server that takes one connection at a time must not be left waiting on this one.
void bridge_hang_up(void);
