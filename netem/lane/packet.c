#include "packet.h"

#include <linux/if_ether.h>
#include <netinet/ip.h>
#include <string.h>

enum { UDP_HEADER_BYTES = 8, TCP_SEQUENCE_AT = 4, TCP_DATA_OFFSET_AT = 12 };

summary summarize(const tapped *packet, place sender) {
    const uint8_t *frame = packet->bytes + sizeof(offload_header);
    size_t size = packet->size - sizeof(offload_header);
    summary result = {.segments = 1, .wire_bytes = (int64_t)packet->frame_bytes};
    struct iphdr ip;
    if (size < ETH_HLEN + sizeof ip)
        return result;
    memcpy(&ip, frame + ETH_HLEN, sizeof ip);
    result.identity = ip.id;
    size_t transport = ETH_HLEN + (size_t)ip.ihl * 4;
    bool tcp = ip.protocol == IPPROTO_TCP;
    if ((!tcp && ip.protocol != IPPROTO_UDP) || (ntohs(ip.frag_off) & IP_OFFMASK) ||
        size < transport + (tcp ? TCP_DATA_OFFSET_AT + 1 : UDP_HEADER_BYTES))
        return result;
    const uint8_t *port = frame + transport + (sender == CLIENT ? 0 : 2);
    result.client_port = (uint16_t)(port[0] << 8 | port[1]);
    uint32_t sequence = 0;
    if (tcp)
        memcpy(&sequence, frame + transport + TCP_SEQUENCE_AT, sizeof sequence);
    result.identity |= (uint64_t)result.client_port << 16 | (uint64_t)sequence << 32;

    offload_header offload;
    memcpy(&offload, packet->bytes, sizeof offload);
    if (offload.gso_type == VIRTIO_NET_HDR_GSO_NONE)
        return result;
    size_t headers =
        transport + (tcp ? (size_t)(frame[transport + TCP_DATA_OFFSET_AT] >> 4) * 4 : UDP_HEADER_BYTES);
    result.segments = (int64_t)((packet->frame_bytes - headers + offload.gso_size - 1) / offload.gso_size);
    result.wire_bytes += (result.segments - 1) * (int64_t)headers;
    return result;
}
