// The server's side of one connection.
#pragma once

#include "connection.h"
#include "http.h"

typedef enum { SERVE_HANDSHAKE, SERVE_REQUEST, SERVE_RESPONSE, SERVE_CLOSE, SERVE_DRAIN } Phase;

typedef struct {
    Connection connection;
    int port; // the client's
    Phase phase;
    bool progressed; // set when a request is complete or its response advances, which earns more time
    bool peer_closed, reported;
    HttpRequest request;
    bool head_sent, was_last_request;
    int64_t requests, body_bytes, unsent;
    size_t held; // bytes of requests
    char *requests_held;
} Exchange;

void serve_open(Exchange *exchange, const Context *context, int socket, int port, bool blocking,
                CpuSetting cpu);
// Goes as far as it can. Anything but IO_WAIT_READ and IO_WAIT_WRITE means that the connection is over.
Io serve_advance(Exchange *exchange);
// Ends a connection that the client has not ended.
void serve_cut_off(Exchange *exchange, Status status, const char *error);
// Reports the connection, closes its socket and frees what it holds.
void serve_close(Exchange *exchange);
