#include "luck.h"

#include <stdlib.h>

#include "system.h"

enum { MOST_CONNECTIONS = 256 }; // further ones draw by the order of packets

// The four Tausworthe generators of LFSR113 (L'Ecuyer, 1999), which is Linux's prandom.
static const struct {
    int k, q, s; // as the paper names them: the state's bits, the trinomial's middle power, and the step
} COMPONENTS[] = {{31, 6, 18}, {29, 2, 2}, {28, 13, 7}, {25, 3, 13}};
enum { COMPONENT_COUNT = sizeof COMPONENTS / sizeof *COMPONENTS };

static uint32_t lowest_state_bit(size_t component) {
    return UINT32_C(1) << (32 - COMPONENTS[component].k);
}

// SplitMix64 (Steele, Lea and Flood, 2014).
uint64_t split_seed(uint64_t seed, uint64_t number) {
    uint64_t bits = seed + number * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

static void set_part(generator *self, size_t component, uint32_t bits) {
    uint32_t least = lowest_state_bit(component); // a state of zero would stay zero
    self->parts[component] = bits < least ? bits + least : bits;
}

generator seeded_generator(uint64_t seed) {
    generator self = {.seed = seed};
    for (size_t index = 0; index < COMPONENT_COUNT; index++)
        set_part(&self, index, (uint32_t)(seed ^ (seed << 10) ^ (seed >> 32)));
    return self;
}

static segment_kind classify(flight *latest, const tcp_segment *segment) {
    uint32_t end = segment->sequence + segment->data_bytes;
    if (!segment->data_bytes)
        return NO_DATA;
    if ((int32_t)(end - latest->sent) <= 0)
        return REPEATED_DATA;
    if (segment->acknowledged != latest->acknowledged || !latest->number)
        *latest = (flight){.client_port = latest->client_port,
                           .acknowledged = segment->acknowledged,
                           .number = latest->number + 1};
    latest->sent = end;
    return segment->push ? END_OF_WRITE : MIDDLE_OF_WRITE;
}

static flight *flight_of(generator *self, uint16_t client_port, bool opens) {
    for (size_t index = 0; index < self->connections; index++)
        if (self->latest[index].client_port == client_port)
            return &self->latest[index];
    if (!opens || self->connections == MOST_CONNECTIONS)
        return NULL;
    flight *grown = realloc(self->latest, (self->connections + 1) * sizeof *grown);
    if (!grown)
        fail("error", "out of memory");
    self->latest = grown;
    grown[self->connections] = (flight){.client_port = client_port};
    return &grown[self->connections++];
}

void draw_by_flight(generator *self, uint16_t client_port, const tcp_segment *segment) {
    flight *latest = segment->present ? flight_of(self, client_port, segment->syn) : NULL;
    if (latest && segment->syn && !latest->number)
        latest->sent = segment->sequence;
    if (!latest || segment->syn)
        return;
    segment_kind kind = classify(latest, segment);
    uint64_t key = split_seed(self->seed, SEGMENT_KINDS * latest->number + kind + 1);
    key = split_seed(key, ((uint64_t)(latest - self->latest) << 32) + ++latest->counts[kind]);
    for (size_t index = 0; index < COMPONENT_COUNT; index++)
        set_part(self, index, (uint32_t)(split_seed(key, 1 + index / 2) >> (index % 2 * 32)));
}

uint32_t draw(generator *self) {
    uint32_t number = 0;
    for (size_t index = 0; index < COMPONENT_COUNT; index++) {
        uint32_t state = self->parts[index];
        int step = COMPONENTS[index].s;
        uint32_t new_bits = (state ^ (state << COMPONENTS[index].q)) >> (COMPONENTS[index].k - step);
        self->parts[index] = ((state & -lowest_state_bit(index)) << step) ^ new_bits;
        number ^= self->parts[index];
    }
    return number;
}
