#include "connections.h"

#include <search.h>
#include <string.h>

#include "channel.h"
#include "cpu.h"
#include "system.h"

// Short enough that the waits of one look are one stall, and long enough to cost little.
#define LOOK_EVERY_NS (5 * NS_PER_MS)

static void *tree; // a tsearch tree
static connection *newest;
static int64_t looked_ns, waited_ns;
static int64_t dropped_since_ns;
static bool next_is_dropped;

static int64_t order_of(const connection *item) {
    return item->turn << 16 | item->port;
}

static int compare(const void *a, const void *b) {
    return (order_of(a) > order_of(b)) - (order_of(a) < order_of(b));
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

connection *connection_for(uint16_t port, int64_t arrival_ns) {
    connection key = {
        .turn = turns_current()->number, .port = port, .first_ns = arrival_ns, .dropped = next_is_dropped};
    connection **found = tfind(&key, &tree, compare);
    if (!found) {
        // Some of those waits may have come since its first packet.
        key.worst_stall_ns = earlier(look_for_stalls(arrival_ns), now_ns() - arrival_ns);
        next_is_dropped = false;
        found = tsearch(memcpy(allocate(sizeof key), &key, sizeof key), &tree, compare);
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
    twalk(tree, mark_if_recent);
}

static void report_one(const void *node, VISIT visit, int depth) {
    (void)depth;
    if (visit != postorder && visit != leaf)
        return;
    const connection *item = *(connection *const *)node;
    const int64_t fields[] = {item->turn, item->last_ns - item->first_ns, item->worst_lateness_ns,
                              item->worst_stall_ns, item->dropped};
    report("connections", fields, sizeof fields);
}

void connections_report(void) {
    twalk(tree, report_one);
}
