// Checks netem against the shaper: sees each packet enter and leave the link, and notes on its connection
// whether it left late or went missing. It knows netem's draws because it seeds them.
#pragma once

#include <poll.h>
#include <stdint.h>

enum { WATCH_FDS = 2 };

void watch_open(void);
// Between the start of the server and that of the client.
void watch_expect_client(void);
// Deals with what `fds` show, and fills them for the next poll. Returns when to be called again, or NEVER.
int64_t watch_step(struct pollfd fds[WATCH_FDS]);
// Takes in the last packets.
void watch_finish(void);
