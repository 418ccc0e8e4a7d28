// A packet socket that gives each packet with the kernel's time stamp.
#pragma once

#include <linux/virtio_net.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// What the kernel puts before a packet, and takes back with it: its checksum and GSO state.
typedef struct virtio_net_hdr offload_header;

typedef struct {
    int fd;
    uint8_t *ring;
    size_t slot_bytes, slots, next;
} tap;

typedef struct {
    const uint8_t *bytes; // an offload_header and an Ethernet frame, valid until tap_release
    size_t size;          // of both
    size_t frame_bytes;   // of the frame as it travels
    int device;
    bool outgoing;
    int64_t wall_ns; // CLOCK_REALTIME
    bool whole;      // false: there was room for its headers only
} tapped;

// In the current network namespace. ETH_P_IP sees arrivals, and ETH_P_ALL departures too.
void tap_open(tap *self, const char *device, uint16_t protocol);
// The headers of what all devices of the current namespace receive and send, in one order.
void tap_open_for_headers(tap *self);
// What one device receives and sends. Whole frames fit its ring, so reading them takes no system call.
void tap_open_for_frames(tap *self, const char *device);
bool tap_peek(tap *self, tapped *packet);
void tap_release(tap *self);
// How many packets found no slot since the last call.
unsigned tap_overflows(const tap *self);
