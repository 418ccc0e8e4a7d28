// Carries packets across the link's namespace in netem's place, and notes its own faults.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "namespaces.h"

void relay_open(void);
// Readable when packets from this end wait.
int relay_fd(place sender);
// Takes in what has arrived and sends what is due. Returns the next departure, or NEVER.
int64_t relay_step(void);
bool relay_is_empty(void);
