// The TLS driver that both programs share, which may block on its socket or leave the wait to its caller.
#pragma once

#include "context.h"
#include "transcript.h"
#include "wire.h"

enum { MAX_RECORD_BYTES = SSL3_RT_MAX_PLAIN_LENGTH };

typedef enum {
    IO_DONE,
    IO_WAIT_READ, // non-blocking only: call again when the socket is ready
    IO_WAIT_WRITE,
    IO_CLOSED, // by the peer's close_notify
    IO_FAILED,
} Io;

typedef enum {
    STATUS_OK,
    // The transport failed.
    STATUS_TIMEOUT,
    STATUS_REFUSED,
    STATUS_RESET,
    STATUS_NETWORK_ERROR,
    STATUS_CLOSED,
    STATUS_INTERRUPTED,
    // TLS failed.
    STATUS_UNTRUSTED_CERTIFICATE,
    STATUS_EXPIRED_CERTIFICATE,
    STATUS_WRONG_NAME,
    STATUS_ALERT,
    STATUS_TLS_ERROR,
    // HTTP failed.
    STATUS_BAD_HTTP,
    STATUS_HTTP_ERROR,
    STATUS_SHORT_BODY,
    STATUS_WRONG_LENGTH,
    STATUS_COUNT
} Status;

typedef struct {
    const Context *context;
    SSL *ssl;
    int socket;
    bool blocking;
    bool readable;      // non-blocking: allows one read, so that no peer can hold the event loop
    bool early;         // application data goes with the handshake, for now
    size_t batch_bytes; // of application data for each system call
    size_t promised;    // application data that the peer is known to send next
    Wire wire;
    Cpu cpu;
    Transcript transcript;
    Status status;
    const char *error;
    int64_t handshake_end_ns; // 0 until then
} Connection;

// The connection must stay where it is. The caller closes the socket.
void connection_open(Connection *connection, const Context *context, int socket, bool blocking,
                     CpuSetting cpu);
void connection_release(Connection *connection);

// Call before OpenSSL works on the connection.
void connection_resume(Connection *connection);
Io connection_handshake(Connection *connection);
// A server's `early` ends when this returns IO_DONE with no bytes.
Io connection_read(Connection *connection, void *bytes, size_t capacity, size_t *count);
// Makes one record, which waits for connection_flush.
Io connection_write(Connection *connection, const void *bytes, size_t count);
// With `more`, the kernel holds back a last partial segment for the next write or the close.
Io connection_flush(Connection *connection, bool more);
// Queues close_notify, unless TLS has failed.
void connection_notify_close(Connection *connection);
// Discards what comes until the peer's FIN.
Io connection_drain(Connection *connection);

// These keep the first failure, and return IO_FAILED.
Io connection_fail(Connection *connection, Status status, const char *error);
Io connection_fail_with_errno(Connection *connection, int number);
Io connection_fail_in_tls(Connection *connection);
bool connection_transport_failed(const Connection *connection);
int connection_retransmits(const Connection *connection);
// Makes the socket's close a reset, which leaves nothing to retransmit.
void connection_abort(const Connection *connection);
