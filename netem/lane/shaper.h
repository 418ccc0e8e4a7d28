// One direction of a link, by the rules of Linux's net/sched/sch_netem.c and act_police.c.
// It only computes times; commands.py gives the `tc` commands that it mirrors.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "luck.h"
#include "namespaces.h"

// As plan.py packs it. Chances are fractions of 2^32.
typedef struct {
    int64_t delay_us, jitter_us, bytes_per_s, queue_bytes;
    int64_t loss_chance, burst_start_chance, burst_end_chance;
} planned_shape;

typedef struct {
    int64_t delay_ns, jitter_ns;
    const int16_t *jitter_table; // empty: uniform
    size_t jitter_table_size;
    int64_t bytes_per_s;
    int64_t queue_bytes; // 0: never drops
    int64_t loss_chance;
    bool bursty;
    int64_t burst_start_chance, burst_end_chance;

    int64_t last_departure_ns;
    int64_t queue_empty_ns; // when the bottleneck will have sent all that it holds
} shaper;

shaper planned_shaper(const planned_shape *shape);
int64_t shaper_sending_ns(const shaper *self, int64_t bytes);
// The luck that a turn with this seed starts with: inside a burst or not, by the long-run odds.
luck shaper_first_luck(const shaper *self, place sender, uint64_t seed);

// A packet meets these three in turn, for as long as it survives.
bool shaper_loses(const shaper *self, luck *fate);
bool shaper_has_room(shaper *self, int64_t arrival_ns, int64_t wire_bytes);
// Departures never go back in time.
int64_t shaper_departure(shaper *self, luck *fate, int64_t arrival_ns, int64_t wire_bytes);
