// The client's side of a connection, or of several that start at once.
#pragma once

#include "address.h"
#include "connection.h"
#include "http.h"
#include "url.h"

// What a QUIC client keeps for its next visit, beside the session.
typedef struct {
    uint8_t token[256], limits[256]; // the limits are the server's transport parameters, for early data
    size_t token_size, limits_size;
} QuicMemory;

typedef struct {
    const Context *context;
    const Url *url;
    const Address *address;
    const char *target;         // NULL: send no request
    const SSL_SESSION *session; // to resume, or NULL
    const QuicMemory *memory;
    int port; // to connect from, and the next ones for further connections; 0: any
    CpuSetting cpu;
    bool leave_idle; // wait in the close until no packet is left on the path
} FetchPlan;

typedef struct {
    FetchPlan plan;
    Connection connection;
    HttpResponse response;
    int64_t start_ns, connected_ns, first_byte_ns, last_byte_ns; // 0 until then
    int port, retransmits;
    int stage; // over TCP
    bool idle; // the close was completed
    QuicMemory learned;
    int64_t first_flight_bytes, overflows; // of QUIC
} Fetch;

// Makes the connections, from the first packet to the close. They are timed from one start, and none is
// closed before the last has ended. Release each `connection` afterwards.
void fetch_run(Fetch *fetches, size_t count, FetchPlan plan);
void fetch_report(const Fetch *fetch);

// For both transports: each fails the connection if it should.
Io fetch_check_response(Fetch *fetch);
void fetch_hold_to_timeout(Fetch *fetch, int64_t patience_ns);
