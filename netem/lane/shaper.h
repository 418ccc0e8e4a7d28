// One direction of a link, by the rules of Linux's net/sched/sch_netem.c and act_police.c.
// It only computes times; commands.py gives the `tc` commands that it mirrors.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DROPPED INT64_C(-1)

// Chances are fractions of 2^32.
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

// The random state of one direction of one connection.
typedef struct {
    uint64_t loss, jitter;
    bool in_burst;
} luck;

luck luck_from_seed(const shaper *self, uint64_t seed);
// When a packet leaves the link, or DROPPED. Departures never go back in time.
int64_t shaper_departure(shaper *self, luck *fate, int64_t arrival_ns, int64_t wire_bytes);
