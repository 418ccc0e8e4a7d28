#include "shaper.h"

#include "channel.h"
#include "system.h"

enum { JITTER_TABLE_SCALE = 8192 };

shaper planned_shaper(const planned_shape *shape) {
    const entry *table = plan_require("jitter_table");
    return (shaper){.delay_ns = shape->delay_us * 1000,
                    .jitter_ns = shape->jitter_us * 1000,
                    .jitter_table = (const int16_t *)table->value,
                    .jitter_table_size = table->size / sizeof(int16_t),
                    .bytes_per_s = shape->bytes_per_s,
                    .queue_bytes = shape->queue_bytes,
                    .loss_chance = shape->loss_chance,
                    .bursty = shape->burst_end_chance != 0,
                    .burst_start_chance = shape->burst_start_chance,
                    .burst_end_chance = shape->burst_end_chance};
}

luck shaper_first_luck(const shaper *self, place sender, uint64_t seed) {
    seed = sender == CLIENT ? seed : ~seed;
    int64_t start = self->burst_start_chance, end = self->burst_end_chance;
    int64_t lot = (int64_t)(split_seed(seed, SPLIT_BURST) >> 40); // 24 bits
    return (luck){.root = seeded_generator(split_seed(seed, SPLIT_ROOT)),
                  .behind_queue = seeded_generator(split_seed(seed, SPLIT_BEHIND_QUEUE)),
                  .in_burst = lot * (start + end) < start << 24};
}

// In Gilbert's model the present state decides the packet, and then the state moves on.
bool shaper_loses(const shaper *self, luck *fate) {
    if (!self->bursty)
        return self->loss_chance && draw(&fate->root) < self->loss_chance;
    bool lost = fate->in_burst;
    if (draw(&fate->root) < (lost ? self->burst_end_chance : self->burst_start_chance))
        fate->in_burst = !lost;
    draw(&fate->root); // netem draws the loss too, though the state leaves no doubt of it
    return lost;
}

static int64_t draw_delay_ns(const shaper *self, luck *fate) {
    if (self->jitter_ns == 0)
        return self->delay_ns;
    uint32_t random = draw(self->queue_bytes ? &fate->behind_queue : &fate->root);
    if (self->jitter_table_size == 0)
        return self->delay_ns - self->jitter_ns + (int64_t)(random % (2 * (uint64_t)self->jitter_ns));
    int64_t deviation = self->jitter_table[random % self->jitter_table_size];
    return self->delay_ns + self->jitter_ns * deviation / JITTER_TABLE_SCALE;
}

int64_t shaper_sending_ns(const shaper *self, int64_t bytes) {
    return (int64_t)((double)bytes * (double)NS_PER_S / (double)self->bytes_per_s);
}

bool shaper_has_room(shaper *self, int64_t arrival_ns, int64_t wire_bytes) {
    int64_t empty_ns = later(self->queue_empty_ns, arrival_ns) + shaper_sending_ns(self, wire_bytes);
    if (self->queue_bytes && empty_ns - arrival_ns > shaper_sending_ns(self, self->queue_bytes))
        return false;
    self->queue_empty_ns = empty_ns;
    return true;
}

int64_t shaper_departure(shaper *self, luck *fate, int64_t arrival_ns, int64_t wire_bytes) {
    int64_t sending_ns = shaper_sending_ns(self, wire_bytes);
    int64_t start_ns = arrival_ns + draw_delay_ns(self, fate);
    // netem looks at the previous packet only while it still holds it.
    if (self->last_departure_ns > arrival_ns)
        start_ns = later(start_ns, self->last_departure_ns);
    self->last_departure_ns = later(arrival_ns, start_ns + sending_ns);
    return self->last_departure_ns;
}
