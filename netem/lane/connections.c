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

static int compare_ports(const void *a, const void *b) {
    return ((const connection *)a)->port - ((const connection *)b)->port;
}

static uint64_t seed_for(uint16_t port) {
    const entry *seeds = plan_require("seeds");
    struct {
        uint64_t port, seed;
    } pair;
    for (size_t offset = 0; offset < seeds->size; offset += sizeof pair) {
        memcpy(&pair, seeds->value + offset, sizeof pair);
        if (pair.port == port)
            return pair.seed;
    }
    must(getrandom(&pair.seed, sizeof pair.seed, 0), "draw a seed");
    return pair.seed;
}

static void look_for_stalls(int64_t time_ns) {
    int64_t total_ns = cpu_watched_waits().waited_ns;
    if (newest)
        newest->worst_stall_ns = later(newest->worst_stall_ns, total_ns - waited_ns);
    waited_ns = total_ns;
    looked_ns = time_ns;
}

void connections_note_stalls(int64_t time_ns) {
    if (time_ns - looked_ns >= LOOK_EVERY_NS)
        look_for_stalls(time_ns);
}

connection *connection_for(uint16_t port, const shaper shapers[ENDS], int64_t arrival_ns) {
    connection key = {.port = port, .first_ns = arrival_ns, .dropped = next_is_dropped};
    connection **found = tfind(&key, &by_port, compare_ports);
    if (!found) {
        uint64_t seed = seed_for(port);
        key.fate[CLIENT] = luck_from_seed(&shapers[CLIENT], seed);
        key.fate[SERVER] = luck_from_seed(&shapers[SERVER], ~seed);
        next_is_dropped = false;
        found = tsearch(memcpy(allocate(sizeof key), &key, sizeof key), &by_port, compare_ports);
        if (!found)
            fail("error", "out of memory");
        look_for_stalls(arrival_ns);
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
