#include "watch.h"

#include <fcntl.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include "channel.h"
#include "connections.h"
#include "packet.h"
#include "shaper.h"
#include "system.h"
#include "tap.h"
#include "trap.h"

// The kernel stamps the packets, so they can be read in batches, without waking in the ends' way for each.
#define REST_NS (5 * NS_PER_MS)

typedef struct entered {
    struct entered *next;
    connection *owner;
    shaper *shape;
    luck *fate;
    int64_t arrival_ns;
    summary facts;
} entered;

typedef struct {
    int device; // where the sender's packets enter, and the other end's leave
    entered *first, *last;
    int64_t segments_to_come, departure_ns; // of the packet that left last
} direction;

static direction directions[ENDS]; // by sender
static tap source;
static int64_t drained_ns;
static int device_counts, trap = -1;

static place other(place end) {
    return end == CLIENT ? SERVER : CLIENT;
}

static void note_entry(place sender, summary facts, int64_t time_ns) {
    turn *current = turns_current();
    direction *way = &directions[sender];
    entered *item = allocate(sizeof *item);
    *item = (entered){.owner = connection_for(facts.client_port, time_ns),
                      .shape = &current->shapers[sender],
                      .fate = &current->fates[sender],
                      .arrival_ns = time_ns,
                      .facts = facts};
    *(way->first ? &way->last->next : &way->first) = item;
    way->last = item;
}

// The link keeps order, so packets that entered before this one have been dropped. False: it never entered.
static bool find_departure(place sender, summary facts) {
    direction *way = &directions[sender];
    while (way->first) {
        entered item = *way->first;
        free(way->first);
        way->first = item.next;
        if (shaper_loses(item.shape, item.fate))
            continue;
        if (item.facts.identity == facts.identity) {
            way->departure_ns =
                shaper_departure(item.shape, item.fate, item.arrival_ns, item.facts.wire_bytes);
            way->segments_to_come = item.facts.segments;
            return true;
        }
        // A finite queue's drops hang on microseconds, so they are taken as they come.
        item.owner->dropped |= !item.shape->queue_bytes;
    }
    return false;
}

static void note_exit(place sender, summary facts, int64_t time_ns) {
    direction *way = &directions[sender];
    connection *owner = connection_for(facts.client_port, time_ns);
    if (way->segments_to_come <= 0 && !find_departure(sender, facts)) {
        owner->dropped = true;
        return;
    }
    way->segments_to_come -= facts.segments;
    owner->worst_lateness_ns = later(owner->worst_lateness_ns, llabs(time_ns - way->departure_ns));
}

// A veth drops what a CPU's backlog cannot take, on its way into the link or out of it, and counts that.
static bool devices_have_dropped(void) {
    enum { COLUMNS = 16, RECEIVED_DROPS = 3, SENT_DROPS = 11 };
    static int64_t known;
    char text[4096];
    read_text(device_counts, text, sizeof text);
    int64_t before = known;
    known = 0;
    for (char *field = text; (field = strchr(field, ':'));) {
        field++;
        for (int column = 0; column < COLUMNS; column++) {
            int64_t count = strtoll(field, &field, 10);
            known += column == RECEIVED_DROPS || column == SENT_DROPS ? count : 0;
        }
    }
    return known != before;
}

static size_t take_packets(void) {
    int64_t start_ns = now_ns(), wall_ahead_ns = wall_clock_lead_ns();
    size_t taken = 0;
    for (tapped packet; tap_peek(&source, &packet); tap_release(&source), taken++) {
        place side = packet.device == directions[CLIENT].device ? CLIENT : SERVER;
        place sender = packet.outgoing ? other(side) : side;
        (packet.outgoing ? note_exit : note_entry)(sender, summarize(&packet, sender),
                                                   packet.wall_ns - wall_ahead_ns);
    }
    bool overflowed = taken >= source.slots && tap_overflows(&source);
    if (devices_have_dropped() || overflowed)
        connections_mark_dropped_since(drained_ns);
    drained_ns = start_ns;
    return taken;
}

static void change_luck(void) {
    take_packets();
    turns_draw_luck();
}

void watch_open(void) {
    enter_place(LINK);
    for (place sender = CLIENT; sender <= SERVER; sender++) {
        const char *device = plan_require(sender == CLIENT ? "client.device" : "server.device")->value;
        directions[sender].device = (int)if_nametoindex(device);
    }
    device_counts = must(open("/proc/self/net/dev", O_RDONLY | O_CLOEXEC), "open /proc/self/net/dev");
    tap_open_for_headers(&source);
}

void watch_expect_client(void) {
    const shaper *shape = &turns_current()->shapers[CLIENT];
    if (!turns_are_planned() && (shape->loss_chance || shape->jitter_ns))
        trap = trap_sockets();
}

int64_t watch_step(struct pollfd fds[WATCH_FDS]) {
    bool busy = take_packets() > 0;
    connections_note_stalls(now_ns());
    if (fds[1].revents & POLLIN)
        trap_answer(trap, change_luck);
    fds[0] = (struct pollfd){busy ? -1 : source.fd, POLLIN, 0};
    fds[1] = (struct pollfd){trap, POLLIN, 0};
    return busy ? now_ns() + REST_NS : NEVER;
}

void watch_finish(void) {
    take_packets();
}
