#include "shaper.h"

#include "system.h"

enum { JITTER_TABLE_SCALE = 8192 };

// SplitMix64 (Steele, Lea and Flood, 2014).
static uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

static bool happens(uint64_t *state, int64_t chance) {
    return (int64_t)(next_random(state) >> 32) < chance;
}

luck luck_from_seed(const shaper *self, uint64_t seed) {
    luck fate = {.loss = next_random(&seed)};
    fate.jitter = next_random(&seed);
    fate.in_burst = happens(&seed, self->loss_chance);
    return fate;
}

// In Gilbert's model the present state decides the packet, and then the state moves on.
static bool is_lost(const shaper *self, luck *fate) {
    if (!self->bursty)
        return happens(&fate->loss, self->loss_chance);
    bool lost = fate->in_burst;
    if (happens(&fate->loss, lost ? self->burst_end_chance : self->burst_start_chance))
        fate->in_burst = !lost;
    return lost;
}

static int64_t draw_delay_ns(const shaper *self, luck *fate) {
    if (self->jitter_ns == 0)
        return self->delay_ns;
    uint64_t random = next_random(&fate->jitter);
    if (self->jitter_table_size == 0)
        return self->delay_ns - self->jitter_ns + (int64_t)(random % (2 * (uint64_t)self->jitter_ns));
    int64_t deviation = self->jitter_table[random % self->jitter_table_size];
    return self->delay_ns + self->jitter_ns * deviation / JITTER_TABLE_SCALE;
}

static int64_t sending_time_ns(const shaper *self, int64_t bytes) {
    return (int64_t)((double)bytes * (double)NS_PER_S / (double)self->bytes_per_s);
}

static bool joins_queue(shaper *self, int64_t arrival_ns, int64_t sending_ns) {
    int64_t empty_ns = later(self->queue_empty_ns, arrival_ns) + sending_ns;
    if (self->queue_bytes && empty_ns - arrival_ns > sending_time_ns(self, self->queue_bytes))
        return false;
    self->queue_empty_ns = empty_ns;
    return true;
}

int64_t shaper_departure(shaper *self, luck *fate, int64_t arrival_ns, int64_t wire_bytes) {
    int64_t sending_ns = sending_time_ns(self, wire_bytes);
    if (is_lost(self, fate) || !joins_queue(self, arrival_ns, sending_ns))
        return DROPPED;
    int64_t start_ns = arrival_ns + draw_delay_ns(self, fate);
    // netem looks at the previous packet only while it still holds it.
    if (self->last_departure_ns > arrival_ns)
        start_ns = later(start_ns, self->last_departure_ns);
    self->last_departure_ns = later(arrival_ns, start_ns + sending_ns);
    return self->last_departure_ns;
}
