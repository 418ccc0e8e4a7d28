// UDP, or a Unix socket in its place, many datagrams a system call. Each stays a packet of its own.
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "address.h"
#include "clock.h"
#include "declared.h"

enum { BATCH_DATAGRAMS = 32 };
#define LONGEST_RECEIVE_NS (50 * NS_PER_MS)

typedef struct {
    unsigned count;
    struct mmsghdr headers[BATCH_DATAGRAMS];
    struct iovec contents[BATCH_DATAGRAMS];
    Address senders[BATCH_DATAGRAMS];
    uint8_t bytes[BATCH_DATAGRAMS][MOST_DATAGRAM_SIZE];
} Batch;

// With large buffers. Ends the program on failure.
int datagrams_socket(sa_family_t family);
// Takes what has come. Returns 0 or an errno. If it `waits`, that is for up to LONGEST_RECEIVE_NS.
int datagrams_receive(int socket, Batch *batch, bool waits);
// Call before a receive that waits.
void datagrams_allow_waiting(int socket);
// Returns when a socket is readable, or at the given time. `files` has room for one more.
void datagrams_await(struct pollfd *files, size_t count, int64_t time_ns);
// Adds the datagram that was written to `bytes[count]`. `to` is NULL on a connected socket.
void datagrams_add(Batch *batch, size_t size, const Address *to);
// Empties the batch. Returns 0 or an errno. Only a connected socket waits for room.
int datagrams_send(int socket, Batch *batch);
// How many the kernel dropped because the socket's buffer was full.
int64_t datagrams_overflows(int socket);

// A file that is readable from a given time. The time-outs of poll are late by a thousandth of their length.
typedef struct {
    int file;
    int64_t time_ns;
} Alarm;

Alarm alarm_create(void);
// It may ring sooner, which spares a system call each time that it is put off.
void alarm_ring_by(Alarm *alarm, int64_t time_ns);
// Call once it has rung, with the next time or INT64_MAX.
void alarm_set(Alarm *alarm, int64_t time_ns);
