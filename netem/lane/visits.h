// Runs other people's programs: the server once, and the client afresh for each turn. A *visit* is one such
// run of the client. visits.py gives the plan, and reads what this writes.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool visits_are_planned(void);
// Starts a child that stands for both ends, and asks for the turns as any client does.
pid_t visits_start(int output);
