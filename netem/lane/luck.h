// Random numbers, drawn as netem draws them, so that one seed means the same on every engine.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t seed; // for netem's `seed`
    uint32_t parts[4];
} generator;

// The random state of one direction of one connection.
typedef struct {
    generator root;         // of the first netem
    generator behind_queue; // of the second, which delays packets where there is a finite queue
    bool in_burst;
} luck;

// Unrelated numbers from one seed, for each `number` from 1. The guest kernel's patch splits a seed alike.
uint64_t split_seed(uint64_t seed, uint64_t number);
generator seeded_generator(uint64_t seed);
uint32_t draw(generator *self);
