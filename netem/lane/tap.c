#include "tap.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel.h"
#include "system.h"

enum {
    SLOT_OVERHEAD_BYTES = 128, // the kernel's header, the address and the offload header
    SMALL_SLOT_BYTES = 256,    // holds any packet's headers, and so a whole ACK
    FEWEST_SLOTS = 32,
    SOCKET_BUFFER_BYTES = 1 << 24,
    BLOCK_BYTES = 1 << 14,
    LARGEST_PACKET_BYTES = 1 << 17,
};

static void set_option(int fd, int level, int name, int value) {
    must(setsockopt(fd, level, name, &value, sizeof value), "set up a packet socket");
}

// Without privilege, net.core.rmem_max caps the request.
static int grow_socket_buffer(int fd) {
    int bytes = SOCKET_BUFFER_BYTES;
    if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof bytes) != 0)
        set_option(fd, SOL_SOCKET, SO_RCVBUF, bytes);
    int granted = 0;
    socklen_t size = sizeof granted;
    must(getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &granted, &size), "set up a packet socket");
    return granted;
}

static void map_ring(tap *self, size_t wanted_bytes, size_t wanted_slots) {
    self->slot_bytes = SMALL_SLOT_BYTES;
    while (self->slot_bytes < wanted_bytes)
        self->slot_bytes *= 2;
    size_t block_bytes = (size_t)later(later(BLOCK_BYTES, sysconf(_SC_PAGESIZE)), (int64_t)self->slot_bytes);
    size_t blocks = (wanted_slots * self->slot_bytes + block_bytes - 1) / block_bytes;
    self->slots = blocks * block_bytes / self->slot_bytes;
    struct tpacket_req shape = {(unsigned)block_bytes, (unsigned)blocks, (unsigned)self->slot_bytes,
                                (unsigned)self->slots};
    must(setsockopt(self->fd, SOL_PACKET, PACKET_RX_RING, &shape, sizeof shape), "make a packet ring");
    self->ring = mmap(NULL, blocks * block_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, self->fd, 0);
    must(self->ring == MAP_FAILED ? -1 : 0, "map a packet ring");
}

static void open_socket(tap *self) {
    *self = (tap){.fd = must(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), "open a packet socket")};
    set_option(self->fd, SOL_PACKET, PACKET_VERSION, TPACKET_V2);
    set_option(self->fd, SOL_PACKET, PACKET_VNET_HDR, 1);
}

static void bind_socket(const tap *self, unsigned device, uint16_t protocol) {
    struct sockaddr_ll address = {
        .sll_family = AF_PACKET, .sll_protocol = htons(protocol), .sll_ifindex = (int)device};
    must(bind(self->fd, (struct sockaddr *)&address, sizeof address), "bind a packet socket");
}

// A packet too large for a slot waits in the socket's buffer, which costs memory only while in use.
// So slots are small unless that buffer cannot hold a burst.
void tap_open(tap *self, const char *device, uint16_t protocol) {
    open_socket(self);
    set_option(self->fd, SOL_PACKET, PACKET_COPY_THRESH, 1);
    int64_t burst_bytes = plan_number("burst_bytes"), packet_bytes = plan_number("largest_packet_bytes");
    if (grow_socket_buffer(self->fd) < burst_bytes)
        map_ring(self, (size_t)packet_bytes + SLOT_OVERHEAD_BYTES,
                 (size_t)later(burst_bytes / packet_bytes, FEWEST_SLOTS));
    else
        map_ring(self, SMALL_SLOT_BYTES, (size_t)plan_number("burst_packets"));
    bind_socket(self, if_nametoindex(device), protocol);
}

void tap_open_for_headers(tap *self) {
    enum { SIGHTINGS = 4 }; // a packet and its ACK, each as it enters and as it leaves
    open_socket(self);
    map_ring(self, SMALL_SLOT_BYTES, SIGHTINGS * (size_t)plan_number("burst_packets"));
    bind_socket(self, 0, ETH_P_ALL);
}

void tap_open_for_frames(tap *self, const char *device) {
    enum { SIGHTINGS = 2, USUAL_FRAME_BYTES = 1514 }; // a packet and its ACK
    open_socket(self);
    set_option(self->fd, SOL_PACKET, PACKET_COPY_THRESH, 1);
    grow_socket_buffer(self->fd);
    map_ring(self, USUAL_FRAME_BYTES + SLOT_OVERHEAD_BYTES, SIGHTINGS * (size_t)plan_number("burst_packets"));
    bind_socket(self, if_nametoindex(device), ETH_P_ALL);
}

static struct tpacket2_hdr *next_slot(const tap *self) {
    return (struct tpacket2_hdr *)(self->ring + self->next * self->slot_bytes);
}

bool tap_peek(tap *self, tapped *packet) {
    static uint8_t large[LARGEST_PACKET_BYTES];
    struct tpacket2_hdr *slot = next_slot(self);
    uint32_t status = atomic_load_explicit((_Atomic uint32_t *)&slot->tp_status, memory_order_acquire);
    if (!(status & TP_STATUS_USER))
        return false;
    const struct sockaddr_ll *address = (const void *)((uint8_t *)slot + TPACKET_ALIGN(sizeof *slot));
    *packet = (tapped){.bytes = (uint8_t *)slot + slot->tp_mac - sizeof(offload_header),
                       .size = sizeof(offload_header) + slot->tp_snaplen,
                       .frame_bytes = slot->tp_len,
                       .device = address->sll_ifindex,
                       .outgoing = address->sll_pkttype == PACKET_OUTGOING,
                       .wall_ns = slot->tp_sec * NS_PER_S + slot->tp_nsec,
                       .whole = slot->tp_snaplen == slot->tp_len};
    if (status & TP_STATUS_COPY) {
        packet->size = (size_t)must(recv(self->fd, large, sizeof large, MSG_DONTWAIT), "read a packet");
        packet->bytes = large;
        packet->whole = true;
    }
    return true;
}

void tap_release(tap *self) {
    atomic_store_explicit((_Atomic uint32_t *)&next_slot(self)->tp_status, TP_STATUS_KERNEL,
                          memory_order_release);
    self->next = (self->next + 1) % self->slots;
}

unsigned tap_overflows(const tap *self) {
    struct tpacket_stats counts = {0};
    socklen_t size = sizeof counts;
    must(getsockopt(self->fd, SOL_PACKET, PACKET_STATISTICS, &counts, &size), "count dropped packets");
    return counts.tp_drops;
}
