// Gives the qdiscs that commands.py has built a turn's numbers and luck, and reads them back.
#pragma once

#include <stdbool.h>

#include "shaper.h"

void qdiscs_open(void);
bool qdiscs_are_empty(void);
// Each by sender. False: packets from before are still on the link.
// A kernel before Linux 6.7 ignores the seeds.
bool qdiscs_apply(const shaper shapers[ENDS], const luck fates[ENDS]);
