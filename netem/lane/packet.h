// What a lane needs to know of a packet that crosses its link.
#pragma once

#include <stdint.h>

#include "luck.h"
#include "namespaces.h"
#include "tap.h"

typedef struct {
    uint16_t client_port; // 0 where the packet shows none
    int64_t segments;     // above 1 for a GSO buffer
    int64_t wire_bytes;   // counts the headers of every segment, as qdisc_pkt_len does
    uint64_t identity;    // tells it from its neighbours, and is also that of its first segment
    tcp_segment tcp;
} summary;

// Reads the headers only.
summary summarize(const tapped *packet, place sender);
