// One end of a QUIC connection: ngtcp2, with OpenSSL's handshake below it and nghttp3 above.
#pragma once

#include <nghttp3/nghttp3.h>
#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2_additions.h>

#include "connection.h"
#include "datagrams.h"

// All of an end's connection IDs start alike, so a server files a connection under that start.
enum { ID_BYTES = 8, ID_START_BYTES = 6 };

typedef struct Chunk Chunk;

typedef struct {
    Chunk *first, *last; // received, and not yet released by OpenSSL
    ngtcp2_encryption_level read_level, write_level;
    size_t sent_bytes, received_bytes, rest_of_message;
    uint8_t parameters[256]; // our transport parameters, which OpenSSL does not copy
} Handshake;

// The structure of a client or of a server's peer starts with this, and is every callback's user data.
typedef struct {
    Connection *connection;
    const Address *peer; // NULL: the socket is connected
    ngtcp2_path_storage path;
    ngtcp2_conn *transport;
    ngtcp2_cid id;
    uint16_t id_count;
    int client_port; // names the connection in the qlog
    Handshake handshake;
    nghttp3_conn *http; // NULL until `can_send_data`
    nghttp3_callbacks http_callbacks;
    bool can_send_data, is_over, logged;
    ngtcp2_ccerr farewell;
    Pacer pacer;
    uint64_t draws;
    int64_t start_ns, clock_ns, time_ns; // the clock as last read, and as last told to ngtcp2
    int64_t first_flight_bytes;          // sent before anything was received
    bool heard;

    int64_t requests, messages_sent;      // received whole; requests or responses sent whole
    int64_t limited_since_ns, limited_ns; // by the amplification limit
} Quic;

// What both ends give to ngtcp2. Each adds its own, and then calls quic_attach with the result.
typedef struct {
    ngtcp2_callbacks callbacks;
    ngtcp2_settings settings;
    ngtcp2_transport_params parameters;
} QuicSetup;

// The address as ngtcp2 sees it. All Unix sockets are one IPv4 address of zeros.
const Address *quic_address(const Address *address);
QuicSetup quic_prepare(Quic *quic, Connection *connection, const Address *remote, int client_port);
// Ends the program unless `result`, from making `transport`, is 0.
void quic_attach(Quic *quic, int result);
void quic_release(Quic *quic);

// These set `is_over` when the connection has ended. A failure is in `connection`.
void quic_read(Quic *quic, const uint8_t *datagram, size_t size);
// Acts on the timers that are due, and sends all that may be sent.
void quic_send(Quic *quic);
void quic_close(Quic *quic);

// When to call quic_send, if nothing comes before.
int64_t quic_expiry_ns(const Quic *quic);
int quic_lost_packets(const Quic *quic);
// Adds an event of our own to the qlog. `data` is the inside of a JSON object.
void quic_log(const Quic *quic, const char *name, const char *data);
