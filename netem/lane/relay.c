#include "relay.h"

#include <linux/ethtool.h>
#include <linux/if_ether.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel.h"
#include "connections.h"
#include "packet.h"
#include "shaper.h"
#include "system.h"
#include "tap.h"

enum {
    SEND_BATCH = 8, // each packet sent can draw several in answer, so the taps are read between batches
};

typedef struct held {
    struct held *next;
    connection *owner;
    int64_t departure_ns;
    size_t size;
    uint8_t bytes[];
} held;

typedef struct {
    tap source;
    held *first, *last;
    size_t count;
    int64_t drained_ns;
} direction;

static direction directions[ENDS]; // by sender
static bool by_flight;
static size_t most_held;

static void prepare_device(int fd, const char *device) {
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", device);
    // A device drops what it is given until a kernel worker has noticed its carrier.
    while (must(ioctl(fd, SIOCGIFFLAGS, &request), "read a device's state") == 0 &&
           !(request.ifr_flags & IFF_RUNNING))
        usleep(1000);
    // GSO buffers must be split after the link, and gso_max_segs misses those from a packet socket.
    struct ethtool_value off = {.cmd = ETHTOOL_STSO};
    request.ifr_data = (char *)&off;
    must(ioctl(fd, SIOCETHTOOL, &request), "turn off segmentation offload");
}

void relay_open(void) {
    enter_place(LINK);
    by_flight = plan_find("by_flight", NULL);
    most_held = (size_t)plan_number("most_held_packets");
    for (place sender = CLIENT; sender <= SERVER; sender++) {
        const char *device = plan_require(sender == CLIENT ? "client.device" : "server.device")->value;
        tap_open(&directions[sender].source, device, ETH_P_IP);
        prepare_device(directions[sender].source.fd, device);
    }
}

int relay_fd(place sender) {
    return directions[sender].source.fd;
}

static void admit(place sender, const tapped *packet, int64_t arrival_ns) {
    direction *way = &directions[sender];
    summary facts = summarize(packet, sender);
    connection *owner = connection_for(facts.client_port, arrival_ns);
    if (!packet->whole || way->count == most_held) {
        owner->dropped = true;
        return;
    }
    if (!owner->fates && !turns_are_planned())
        turns_draw_luck();
    if (!owner->fates)
        owner->fates = turns_current()->fates;
    shaper *shape = &turns_current()->shapers[sender];
    luck *fate = &owner->fates[sender];
    if (by_flight)
        draw_by_flight(&fate->root, facts.client_port, &facts.tcp);
    if (shaper_loses(shape, fate) || !shaper_has_room(shape, arrival_ns, facts.wire_bytes))
        return;
    if (by_flight)
        draw_by_flight(&fate->behind_queue, facts.client_port, &facts.tcp);
    int64_t departure_ns = shaper_departure(shape, fate, arrival_ns, facts.wire_bytes);
    held *item = allocate(sizeof *item + packet->size);
    *item = (held){.owner = owner, .departure_ns = departure_ns, .size = packet->size};
    memcpy(item->bytes, packet->bytes, packet->size);
    *(way->first ? &way->last->next : &way->first) = item;
    way->last = item;
    way->count++;
}

static void take_arrivals(place sender) {
    direction *way = &directions[sender];
    int64_t start_ns = now_ns();
    size_t taken = 0;
    for (tapped packet; tap_peek(&way->source, &packet); tap_release(&way->source), taken++) {
        // A packet came after the last look at its tap, whatever steps the wall clock has taken since.
        int64_t age_ns = clock_ns(CLOCK_REALTIME) - packet.wall_ns, time_ns = now_ns();
        admit(sender, &packet, later(earlier(time_ns - age_ns, time_ns), way->drained_ns));
    }
    // A ring that overflowed was full, so only then is the count worth a system call.
    if (taken >= way->source.slots && tap_overflows(&way->source))
        connections_mark_dropped_since(way->drained_ns);
    way->drained_ns = start_ns;
}

static void send_due(place sender) {
    direction *way = &directions[sender];
    for (int sent = 0; sent < SEND_BATCH && way->first; sent++) {
        held *item = way->first;
        int64_t lateness_ns = now_ns() - item->departure_ns;
        if (lateness_ns < 0)
            return;
        connection *owner = item->owner;
        owner->worst_lateness_ns = later(owner->worst_lateness_ns, lateness_ns);
        owner->dropped |= send(relay_fd(sender == CLIENT ? SERVER : CLIENT), item->bytes, item->size, 0) < 0;
        way->first = item->next;
        way->count--;
        free(item);
    }
}

bool relay_is_empty(void) {
    return !directions[CLIENT].first && !directions[SERVER].first;
}

int64_t relay_step(void) {
    int64_t next_ns = NEVER;
    for (place sender = CLIENT; sender <= SERVER; sender++)
        send_due(sender);
    for (place sender = CLIENT; sender <= SERVER; sender++) {
        take_arrivals(sender);
        if (directions[sender].first)
            next_ns = earlier(next_ns, directions[sender].first->departure_ns);
    }
    connections_note_stalls(now_ns());
    return next_ns;
}
