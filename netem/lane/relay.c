#include "relay.h"

#include <linux/ethtool.h>
#include <linux/if_ether.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel.h"
#include "connections.h"
#include "shaper.h"
#include "system.h"
#include "tap.h"

enum {
    PORTS_BYTES = 4,
    UDP_HEADER_BYTES = 8,
    TCP_DATA_OFFSET_AT = 12,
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

// Each by sender.
static direction directions[ENDS];
static shaper shapers[ENDS];
static size_t most_held;

static int64_t setting(place sender, const char *key) {
    char name[64];
    snprintf(name, sizeof name, "%s.%s", place_names[sender], key);
    return plan_number(name);
}

static shaper planned_shaper(place sender) {
    const entry *table = plan_require("jitter_table");
    return (shaper){.delay_ns = setting(sender, "delay_us") * 1000,
                    .jitter_ns = setting(sender, "jitter_us") * 1000,
                    .jitter_table = (const int16_t *)table->value,
                    .jitter_table_size = table->size / sizeof(int16_t),
                    .bytes_per_s = setting(sender, "bytes_per_s"),
                    .queue_bytes = setting(sender, "queue_bytes"),
                    .loss_chance = setting(sender, "loss_chance"),
                    .bursty = setting(sender, "burst_end_chance") != 0,
                    .burst_start_chance = setting(sender, "burst_start_chance"),
                    .burst_end_chance = setting(sender, "burst_end_chance")};
}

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
    most_held = (size_t)plan_number("most_held_packets");
    for (place sender = CLIENT; sender <= SERVER; sender++) {
        const char *device = plan_require(sender == CLIENT ? "client.device" : "server.device")->value;
        shapers[sender] = planned_shaper(sender);
        tap_open(&directions[sender].source, device, ETH_P_IP);
        prepare_device(directions[sender].source.fd, device);
    }
}

int relay_fd(place sender) {
    return directions[sender].source.fd;
}

typedef struct {
    uint16_t client_port; // 0 where the packet shows none
    int64_t wire_bytes;   // counts the headers of every segment of a GSO buffer, as qdisc_pkt_len does
} summary;

static summary summarize(const tapped *packet, place sender) {
    const uint8_t *frame = packet->bytes + sizeof(offload_header);
    size_t size = packet->size - sizeof(offload_header);
    summary result = {.wire_bytes = (int64_t)size};
    struct iphdr ip;
    if (size < ETH_HLEN + sizeof ip)
        return result;
    memcpy(&ip, frame + ETH_HLEN, sizeof ip);
    size_t transport = ETH_HLEN + (size_t)ip.ihl * 4;
    bool tcp = ip.protocol == IPPROTO_TCP;
    if ((!tcp && ip.protocol != IPPROTO_UDP) || (ntohs(ip.frag_off) & IP_OFFMASK) ||
        size < transport + PORTS_BYTES)
        return result;
    const uint8_t *port = frame + transport + (sender == CLIENT ? 0 : 2);
    result.client_port = (uint16_t)(port[0] << 8 | port[1]);

    offload_header offload;
    memcpy(&offload, packet->bytes, sizeof offload);
    if (offload.gso_type == VIRTIO_NET_HDR_GSO_NONE || size <= transport + TCP_DATA_OFFSET_AT)
        return result;
    size_t headers =
        transport + (tcp ? (size_t)(frame[transport + TCP_DATA_OFFSET_AT] >> 4) * 4 : UDP_HEADER_BYTES);
    size_t segments = (size - headers + offload.gso_size - 1) / offload.gso_size;
    result.wire_bytes += (int64_t)((segments - 1) * headers);
    return result;
}

static void admit(place sender, const tapped *packet, int64_t arrival_ns) {
    direction *way = &directions[sender];
    summary facts = summarize(packet, sender);
    connection *owner = connection_for(facts.client_port, shapers, arrival_ns);
    if (!packet->whole || way->count == most_held) {
        owner->dropped = true;
        return;
    }
    int64_t departure_ns =
        shaper_departure(&shapers[sender], &owner->fate[sender], arrival_ns, facts.wire_bytes);
    if (departure_ns == DROPPED)
        return;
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

void relay_report(void) {
    connections_report();
}
