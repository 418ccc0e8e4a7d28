// The server's side of one QUIC connection.
#pragma once

#include <sys/queue.h>

#include "quic.h"

// How a client's first packet was let in.
typedef struct {
    ngtcp2_pkt_hd header;
    ngtcp2_cid original_id;  // that the client chose, before any Retry
    ngtcp2_token_type token; // NGTCP2_TOKEN_TYPE_UNKNOWN: it has no valid one
} Admission;

typedef struct Request Request;

typedef struct Guest {
    Quic quic;
    Connection connection;
    Address address;
    ngtcp2_token_type token;
    bool unreported, progressed;
    int64_t body_bytes;
    int refusal; // the last status that was no success
    LIST_HEAD(, Request) requests;

    // The listener's.
    struct Name {
        ngtcp2_cid id;
        struct Guest *guest;
    } names[2];
    bool unproven;
    int64_t deadline_ns, expiry_ns;
    TAILQ_ENTRY(Guest) link;
} Guest;

// The guest must stay where it is, with its `connection` open and its `address` set.
void guest_open(Guest *guest, const Admission *admission);
// Reports the connection and frees what it holds. It fails in the given way if it had work left.
void guest_close(Guest *guest, Status status, const char *error);
