#include "connections.h"

#include <search.h>
#include <string.h>
#include <sys/random.h>

#include "channel.h"
#include "cpu.h"
#include "system.h"

// Short enough that the waits of one look are one stall, and long enough to cost little.
#define LOOK_EVERY_NS (5 * NS_PER_MS)

static void *by_port; // a tsearch tree
static connection *newest;
static int64_t looked_ns, waited_ns;
static int64_t dropped_since_ns;
static bool next_is_dropped;
static size_t next_in_plan;

static int compare_ports(const void *a, const void *b) {
    return ((const connection *)a)->port - ((const connection *)b)->port;
}

typedef struct {
    uint64_t port, seed;
} planned_seed;

static bool read_planned_seed(size_t index, planned_seed *pair) {
    const entry *seeds = plan_require("seeds");
    return index < seeds->size / sizeof *pair &&
           memcpy(pair, seeds->value + index * sizeof *pair, sizeof *pair);
}

static seed_choice random_seed(void) {
    seed_choice choice = {0};
    must(getrandom(&choice.value, sizeof choice.value, 0), "draw a seed");
    return choice;
}

static seed_choice take_seed_for(uint16_t port) {
    planned_seed pair;
    for (size_t index = 0; read_planned_seed(index, &pair); index++)
        if (pair.port == port) {
            next_in_plan = index + 1;
            return (seed_choice){pair.seed, true};
        }
    return random_seed();
}

seed_choice connections_next_seed(void) {
    planned_seed pair;
    return read_planned_seed(next_in_plan, &pair) ? (seed_choice){pair.seed, true} : random_seed();
}

// Returns the waits since the last look.
static int64_t look_for_stalls(int64_t time_ns) {
    int64_t stall_ns = cpu_watched_waits().waited_ns - waited_ns;
    if (newest)
        newest->worst_stall_ns = later(newest->worst_stall_ns, stall_ns);
    waited_ns += stall_ns;
    looked_ns = time_ns;
    return stall_ns;
}

void connections_note_stalls(int64_t time_ns) {
    if (time_ns - looked_ns >= LOOK_EVERY_NS)
        look_for_stalls(time_ns);
}

connection *connection_for(uint16_t port, const shaper shapers[ENDS], int64_t arrival_ns) {
    connection key = {.port = port, .first_ns = arrival_ns, .dropped = next_is_dropped};
    connection **found = tfind(&key, &by_port, compare_ports);
    if (!found) {
        key.seed = take_seed_for(port);
        for (place sender = CLIENT; sender <= SERVER; sender++)
            key.fate[sender] = shaper_first_luck(&shapers[sender], sender, key.seed.value);
        // Some of those waits may have come since its first packet.
        key.worst_stall_ns = earlier(look_for_stalls(arrival_ns), now_ns() - arrival_ns);
        next_is_dropped = false;
        found = tsearch(memcpy(allocate(sizeof key), &key, sizeof key), &by_port, compare_ports);
        if (!found)
            fail("error", "out of memory");
        newest = *found;
    }
    (*found)->last_ns = later((*found)->last_ns, arrival_ns);
    return *found;
}

static void mark_if_recent(const void *node, VISIT visit, int depth) {
    (void)visit, (void)depth;
    connection *item = *(connection *const *)node;
    item->dropped |= item->last_ns >= dropped_since_ns;
}

void connections_mark_dropped_since(int64_t time_ns) {
    dropped_since_ns = time_ns;
    next_is_dropped = true;
    twalk(by_port, mark_if_recent);
}

static void report_one(const void *node, VISIT visit, int depth) {
    (void)depth;
    if (visit != postorder && visit != leaf)
        return;
    const connection *item = *(connection *const *)node;
    const int64_t fields[] = {item->port, item->last_ns - item->first_ns, item->worst_lateness_ns,
                              item->worst_stall_ns, item->dropped};
    report("connections", fields, sizeof fields);
}

void connections_report(void) {
    twalk(by_port, report_one);
}
