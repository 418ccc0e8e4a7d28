// Random numbers, drawn as netem draws them, so that one seed means the same on every engine.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// What each number of a split seed is for.
enum { SPLIT_ROOT = 1, SPLIT_BEHIND_QUEUE, SPLIT_BURST, SPLIT_PHASE };

typedef struct {
    bool present; // else the packet is not TCP
    bool syn, push;
    uint8_t flags; // all of them, as in the header
    uint32_t sequence, acknowledged, data_bytes;
} tcp_segment;

typedef enum { NO_DATA, MIDDLE_OF_WRITE, END_OF_WRITE, REPEATED_DATA, SEGMENT_KINDS } segment_kind;

// A flight is the new data that an end sends before it acknowledges more of its peer's.
typedef struct {
    uint16_t client_port;
    uint32_t sent, acknowledged; // as of the latest new data
    uint64_t number, counts[SEGMENT_KINDS];
} flight;

typedef struct {
    uint64_t seed; // for netem's `seed`
    uint32_t parts[4];
    flight *latest; // of each connection, in the order of their SYNs
    size_t connections;
} generator;

// The random state of one direction of one turn.
typedef struct {
    generator root;         // of the first netem
    generator behind_queue; // of the second, which delays packets where there is a finite queue
    bool in_burst;
} luck;

// Unrelated numbers from one seed, for each `number` from 1. The guest kernel's patch splits a seed alike.
uint64_t split_seed(uint64_t seed, uint64_t number);
generator seeded_generator(uint64_t seed);
uint32_t draw(generator *self);
// Makes the next draws those of this segment's place: its connection, flight, kind, and number of that kind.
// So arms whose flights differ in length still lose the same ends of writes, ACKs and retransmissions.
// No place comes twice, so draws stay independent. The guest kernel's patch follows the same rule.
void draw_by_flight(generator *self, uint16_t client_port, const tcp_segment *segment);
