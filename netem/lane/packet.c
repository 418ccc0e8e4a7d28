#include "packet.h"

#include <linux/if_ether.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>

enum { UDP_HEADER_BYTES = 8 };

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
        size < transport + (tcp ? sizeof(struct tcphdr) : UDP_HEADER_BYTES))
        return result;
    const uint8_t *port = frame + transport + (sender == CLIENT ? 0 : 2);
    result.client_port = (uint16_t)(port[0] << 8 | port[1]);
    size_t headers = transport + UDP_HEADER_BYTES;
    if (tcp) {
        struct tcphdr header;
        memcpy(&header, frame + transport, sizeof header);
        headers = transport + (size_t)header.doff * 4;
        result.tcp = (tcp_segment){.present = true,
                                   .syn = header.syn,
                                   .push = header.psh,
                                   .flags = header.th_flags,
                                   .sequence = ntohl(header.seq),
                                   .acknowledged = ntohl(header.ack_seq),
                                   .data_bytes = (uint32_t)(packet->frame_bytes - headers)};
    }
    result.identity |= (uint64_t)result.client_port << 16 | (uint64_t)result.tcp.sequence << 32;

    offload_header offload;
    memcpy(&offload, packet->bytes, sizeof offload);
    if (offload.gso_type == VIRTIO_NET_HDR_GSO_NONE)
        return result;
    result.segments = (int64_t)((packet->frame_bytes - headers + offload.gso_size - 1) / offload.gso_size);
    result.wire_bytes += (result.segments - 1) * (int64_t)headers;
    return result;
}
