// A job's turns: the link and the luck that each gives, and the change from one to the next.
// job.py says how the client asks for a turn.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shaper.h"

enum { CLIENTS_TURN_FD = 3 };

// Never freed, as packets on the link may still point to an earlier one.
typedef struct {
    int64_t number;
    shaper shapers[ENDS]; // by sender
    luck *fates;          // likewise
} turn;

// Puts the first turn in force.
void turns_open(void);
turn *turns_current(void);

// A user's own programs have one turn, and a new random luck for each connection.
bool turns_are_planned(void);
void turns_draw_luck(void);

// The two ends of the socket that the client asks on.
int turns_fd(void);
int turns_clients_fd(void);
void turns_take_request(void);
// Begins the turn that was asked for, if the link is empty. Returns when to be called again, or NEVER.
int64_t turns_step(bool relay_is_empty);
// The time that turns have waited for their phase of the virtual clock.
int64_t turns_waited_ns(void);
