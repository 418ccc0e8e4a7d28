#include "capture.h"

#include <linux/if_ether.h>

#include "channel.h"
#include "system.h"

#define PCAP_NANOSECOND_MAGIC 0xa1b23c4dU
enum { PCAP_SNAP_BYTES = 1 << 18, PCAP_ETHERNET = 1 };

void capture_open(capture *self, place end) {
    enter_place(end);
    tap_open(&self->source, plan_require("end_device")->value, ETH_P_ALL);
    self->file = fdopen(scratch_file(), "w");
    if (!self->file)
        fail("error", "out of memory");
    const struct {
        uint32_t magic;
        uint16_t major, minor;
        uint32_t reserved[2], snap_bytes, link_type;
    } header = {PCAP_NANOSECOND_MAGIC, 2, 4, {0, 0}, PCAP_SNAP_BYTES, PCAP_ETHERNET};
    fwrite(&header, sizeof header, 1, self->file);
}

void capture_drain(capture *self) {
    for (tapped packet; tap_peek(&self->source, &packet); tap_release(&self->source)) {
        uint32_t size = (uint32_t)(packet.size - sizeof(offload_header));
        const uint32_t header[] = {(uint32_t)(packet.wall_ns / NS_PER_S),
                                   (uint32_t)(packet.wall_ns % NS_PER_S), size, size};
        fwrite(header, sizeof header, 1, self->file);
        fwrite(packet.bytes + sizeof(offload_header), size, 1, self->file);
        self->missed += !packet.whole;
    }
}

void capture_report(capture *self, place end) {
    capture_drain(self);
    must(fflush(self->file) == 0 && !ferror(self->file) ? 0 : -1, "write a capture file");
    report_file(end == CLIENT ? "client.pcap" : "server.pcap", fileno(self->file));
    if (self->missed + tap_overflows(&self->source))
        report("capture_incomplete", "", 0);
}
