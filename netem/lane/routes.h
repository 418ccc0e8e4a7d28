// Gives each end's route, which commands.py has added, a turn's windows and congestion control.
#pragma once

#include <stdint.h>

#include "namespaces.h"

typedef struct {
    uint32_t initcwnd, initrwnd;
    uint32_t window_bytes; // the most to offer; 0: no limit
    char congestion[20];   // so that a turn needs no padding
} route;

// `built` is what the routes start with.
void routes_open(const route built[ENDS]);
void routes_apply(const route wanted[ENDS]);
