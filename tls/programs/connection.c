#include "connection.h"

#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <string.h>

#include "deadline.h"
#include "library.h"
#include "mtc.h"

// A batch's encryption does not overlap its transmission, so a slower CPU gets smaller batches.
// So does a server with many clients, each of which may leave one unread.
enum {
    BLOCKING_BATCH_BYTES = 16 * MAX_RECORD_BYTES,
    SHARED_BATCH_BYTES = 4 * MAX_RECORD_BYTES,
    READ_BYTES = 2 * MAX_RECORD_BYTES,
};

void connection_open(Connection *connection, const Context *context, int socket, bool blocking,
                     CpuSetting cpu) {
    double batch_bytes = blocking ? BLOCKING_BATCH_BYTES : SHARED_BATCH_BYTES;
    *connection = (Connection){
        .context = context,
        .ssl = SSL_new(context->tls),
        .socket = socket,
        .blocking = blocking,
        .batch_bytes = (size_t)(cpu.slowdown > 1 ? batch_bytes / cpu.slowdown : batch_bytes),
        .cpu = cpu_create(context->cpu_model, cpu),
    };
    BIO *bio = wire_bio(&connection->wire);
    if (!connection->ssl || !bio)
        errx(EXIT_FAILURE, "cannot make a connection: %s", library_error());
    SSL_set_bio(connection->ssl, bio, bio);
    if (context->options->role == SERVER)
        SSL_set_accept_state(connection->ssl);
    else
        SSL_set_connect_state(connection->ssl);
    transcript_attach(&connection->transcript, connection->ssl, &connection->cpu);
}

void connection_release(Connection *connection) {
    SSL_free(connection->ssl);
    wire_release(&connection->wire);
}

Io connection_fail(Connection *connection, Status status, const char *error) {
    if (connection->status == STATUS_OK) {
        connection->status = status;
        connection->error = error;
    }
    return IO_FAILED;
}

Io connection_fail_with_errno(Connection *connection, int number) {
    Status status = number == ETIMEDOUT                       ? STATUS_TIMEOUT
                    : number == ECONNREFUSED                  ? STATUS_REFUSED
                    : number == ECONNRESET || number == EPIPE ? STATUS_RESET
                                                              : STATUS_NETWORK_ERROR;
    return connection_fail(connection, status, strerror(number));
}

bool connection_transport_failed(const Connection *connection) {
    return connection->status >= STATUS_TIMEOUT && connection->status <= STATUS_INTERRUPTED;
}

static Status certificate_status(long verdict) {
    switch (verdict) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return STATUS_EXPIRED_CERTIFICATE;
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return STATUS_WRONG_NAME;
    default:
        return STATUS_UNTRUSTED_CERTIFICATE;
    }
}

// libssl blames itself when a server's share cannot be decapsulated, where RFC 8446, 6.2 asks for
// illegal_parameter. That alert is not encrypted, and has not left yet.
static void correct_alert(Connection *connection) {
    const char *function = "";
    Buffer *out = &connection->wire.out;
    ERR_peek_last_error_func(&function);
    if (strcmp(function, "ssl_decapsulate") == 0 && out->end > out->start &&
        out->bytes[out->end - 1] == SSL_AD_INTERNAL_ERROR)
        connection->transcript.sent.alert = out->bytes[out->end - 1] = SSL_AD_ILLEGAL_PARAMETER;
}

Io connection_fail_in_tls(Connection *connection) {
    correct_alert(connection);
    const char *reason = library_error();
    long verdict = SSL_get_verify_result(connection->ssl);
    if (verdict != X509_V_OK)
        return connection_fail(connection, certificate_status(verdict),
                               mtc_refusal(connection->ssl) ? mtc_refusal(connection->ssl)
                                                            : X509_verify_cert_error_string(verdict));
    return connection_fail(connection,
                           connection->transcript.received.alert ? STATUS_ALERT : STATUS_TLS_ERROR, reason);
}

Io connection_flush(Connection *connection, bool more) {
    Buffer *out = &connection->wire.out;
    while (out->start < out->end) {
        cpu_settle(&connection->cpu);
        if (deadline_passed())
            return connection_fail_with_errno(connection, ETIMEDOUT);
        ssize_t count = send(connection->socket, out->bytes + out->start, out->end - out->start,
                             (more ? MSG_MORE : 0) | (connection->blocking ? 0 : MSG_DONTWAIT));
        if (count >= 0)
            out->start += (size_t)count;
        else if (errno == EAGAIN)
            return IO_WAIT_WRITE;
        else if (errno != EINTR)
            return connection_fail_with_errno(connection, errno);
    }
    return IO_DONE;
}

// Reads into the empty buffer: exactly `awaited` bytes, or if that is 0 whatever has come.
static Io receive(Connection *connection, size_t awaited) {
    Buffer *in = &connection->wire.in;
    size_t size = awaited ? awaited : READ_BYTES;
    cpu_settle(&connection->cpu);
    if (!connection->blocking && !connection->readable)
        return IO_WAIT_READ;
    connection->readable = false;
    buffer_reserve(in, size);
    int flags = !connection->blocking ? MSG_DONTWAIT : awaited ? MSG_WAITALL : 0;
    while (!deadline_passed()) {
        ssize_t count = recv(connection->socket, in->bytes, size, flags);
        if (count >= 0) {
            in->end = (size_t)count;
            return count ? IO_DONE : IO_CLOSED;
        }
        if (errno != EINTR)
            return errno == EAGAIN ? IO_WAIT_READ : connection_fail_with_errno(connection, errno);
    }
    return connection_fail_with_errno(connection, ETIMEDOUT);
}

// The bytes that are sure to come, and that nothing is gained by reading in parts. Waking for each packet
// would take most of the CPU time of a sample.
static size_t awaited_bytes(const Connection *connection) {
    const Wire *wire = &connection->wire;
    size_t rest_of_record = wire->wanted > SSL3_RT_HEADER_LENGTH ? wire->wanted : 0;
    size_t data =
        connection->promised < connection->batch_bytes ? connection->promised : connection->batch_bytes;
    size_t least = data + (data + MAX_RECORD_BYTES - 1) / MAX_RECORD_BYTES * RECORD_OVERHEAD_BYTES;
    return least > wire->taken + rest_of_record ? least - wire->taken : rest_of_record;
}

// Does what an OpenSSL call that has not succeeded is waiting for. IO_DONE: call it again.
static Io assist(Connection *connection) {
    int need = SSL_get_error(connection->ssl, 0);
    if (need == SSL_ERROR_ZERO_RETURN)
        return IO_CLOSED;
    if (need != SSL_ERROR_WANT_READ)
        return connection_fail_in_tls(connection);
    Io io = connection_flush(connection, false);
    if (io == IO_DONE)
        io = receive(connection, connection->blocking ? awaited_bytes(connection) : 0);
    if (io == IO_CLOSED)
        return connection_fail(connection, STATUS_CLOSED, "the peer closed without close_notify");
    if (io == IO_DONE)
        cpu_resume(&connection->cpu);
    return io;
}

void connection_resume(Connection *connection) {
    known_chain_expect(connection->context->known_chain);
    cpu_resume(&connection->cpu);
    if (SSL_in_before(connection->ssl))
        cpu_enter(&connection->cpu, STEP_START);
}

Io connection_handshake(Connection *connection) {
    connection->early = false;
    connection_resume(connection);
    while (SSL_do_handshake(connection->ssl) != 1) {
        Io io = assist(connection);
        if (io == IO_CLOSED)
            return connection_fail(connection, STATUS_CLOSED, "the peer closed during the handshake");
        if (io != IO_DONE)
            return io;
    }
    if (!connection->handshake_end_ns)
        connection->handshake_end_ns = cpu_finish_time_ns(&connection->cpu);
    return connection_flush(connection, false);
}

static bool read_once(Connection *connection, void *bytes, size_t capacity, size_t *count) {
    if (!connection->early) {
        cpu_expect(&connection->cpu, STEP_RECORDS);
        return SSL_read_ex(connection->ssl, bytes, capacity, count);
    }
    int result = SSL_read_early_data(connection->ssl, bytes, capacity, count);
    connection->early = result != SSL_READ_EARLY_DATA_FINISH;
    return result != SSL_READ_EARLY_DATA_ERROR;
}

Io connection_read(Connection *connection, void *bytes, size_t capacity, size_t *count) {
    connection_resume(connection);
    while (!read_once(connection, bytes, capacity, count)) {
        Io io = assist(connection);
        if (io != IO_DONE)
            return io;
    }
    connection->wire.taken = 0;
    if (*count > 0)
        cpu_count_bytes(&connection->cpu, *count);
    return IO_DONE;
}

Io connection_write(Connection *connection, const void *bytes, size_t count) {
    connection_resume(connection);
    // A client's early data brings the ClientHello with it, which is the larger work.
    if (!SSL_in_before(connection->ssl))
        cpu_count_bytes(&connection->cpu, count);
    size_t written;
    int done = connection->early ? SSL_write_early_data(connection->ssl, bytes, count, &written)
                                 : SSL_write_ex(connection->ssl, bytes, count, &written);
    return done ? IO_DONE : connection_fail_in_tls(connection);
}

void connection_notify_close(Connection *connection) {
    cpu_pause(&connection->cpu);
    connection->cpu.owed_ns = 0; // the clock has stopped
    if (SSL_is_init_finished(connection->ssl))
        SSL_shutdown(connection->ssl);
    ERR_clear_error();
}

Io connection_drain(Connection *connection) {
    Io io;
    do {
        connection->wire.in.start = connection->wire.in.end;
        io = receive(connection, READ_BYTES);
    } while (io == IO_DONE);
    return io == IO_CLOSED ? IO_DONE : io;
}

int connection_retransmits(const Connection *connection) {
    struct tcp_info info = {0};
    getsockopt(connection->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return (int)info.tcpi_total_retrans;
}

void connection_abort(const Connection *connection) {
    setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
}
