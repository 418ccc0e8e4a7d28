#include "wire.h"

#include <linux/if_ether.h>

#include "channel.h"
#include "packet.h"
#include "system.h"

enum { TAIL_BYTES = 128, PORTS = 1 << 16 };
static const uint32_t HEAD_BYTES[ENDS] = {[CLIENT] = 1 << 16, [SERVER] = 1 << 13};

// As visits.py unpacks it. The kept data follows.
typedef struct {
    int64_t wall_ns;
    uint32_t sequence, acknowledged, data_bytes, kept_bytes;
    uint16_t client_port;
    uint8_t from_server, is_tcp;
    uint32_t flags;
} sighting;

static tap source;
static FILE *memory;
static char *logged;
static size_t logged_size;
static bool saw_syn;
static int64_t missed;
static uint32_t first_sequences[PORTS][ENDS];

void wire_open(void) {
    enter_place(CLIENT);
    tap_open_for_frames(&source, plan_require("end_device")->value);
    memory = open_memstream(&logged, &logged_size);
    if (!memory)
        fail("error", "out of memory");
}

int wire_fd(void) {
    return source.fd;
}

static void log_packet(const tapped *packet) {
    place sender = packet->outgoing ? CLIENT : SERVER;
    summary facts = summarize(packet, sender);
    if (!facts.client_port)
        return;
    uint32_t *first = &first_sequences[facts.client_port][sender], kept = facts.tcp.data_bytes;
    if (facts.tcp.syn)
        *first = facts.tcp.sequence;
    if (facts.tcp.sequence - *first > HEAD_BYTES[sender] && kept > TAIL_BYTES)
        kept = TAIL_BYTES;
    saw_syn |= facts.tcp.syn;
    missed += !packet->whole;
    kept *= packet->whole;
    const sighting seen = {.wall_ns = packet->wall_ns,
                           .sequence = facts.tcp.sequence,
                           .acknowledged = facts.tcp.acknowledged,
                           .data_bytes = facts.tcp.data_bytes,
                           .kept_bytes = kept,
                           .client_port = facts.client_port,
                           .from_server = sender == SERVER,
                           .is_tcp = facts.tcp.present,
                           .flags = facts.tcp.flags};
    fwrite(&seen, sizeof seen, 1, memory);
    fwrite(packet->bytes + packet->size - kept, 1, kept, memory);
}

void wire_drain(void) {
    for (tapped packet; tap_peek(&source, &packet); tap_release(&source))
        log_packet(&packet);
}

void wire_forget(void) {
    wire_drain();
    wire_missed();
    must(fseek(memory, 0, SEEK_SET), "clear the log of packets");
    saw_syn = false;
    missed = 0;
}

bool wire_saw_syn(void) {
    return saw_syn;
}

int64_t wire_missed(void) {
    return missed += tap_overflows(&source);
}

void wire_write(FILE *output) {
    must(fflush(memory) == 0 && !ferror(memory) ? 0 : -1, "log a packet");
    fwrite(&(uint64_t){logged_size}, sizeof(uint64_t), 1, output);
    fwrite(logged, 1, logged_size, output);
}
