#include "fetch.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "deadline.h"
#include "library.h"
#include "quic/visit.h"
#include "report.h"

static int open_socket(const FetchPlan *plan) {
    sa_family_t family = plan->address->any.sa_family;
    int opened = socket(family, SOCK_STREAM, 0);
    if (opened < 0)
        err(EXIT_FAILURE, "cannot make a socket");
    if (!address_is_tcp(plan->address))
        return opened;
    setsockopt(opened, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    // The port is at the same place in both families' addresses.
    Address source = {.ipv6 = {.sin6_family = family, .sin6_port = htons((uint16_t)plan->port)}};
    if (plan->port && bind(opened, &source.any, plan->address->size) != 0)
        err(EXIT_FAILURE, "cannot connect from port %d", plan->port);
    return opened;
}

static void configure(Fetch *fetch) {
    SSL *ssl = fetch->connection.ssl;
    const Url *url = fetch->plan.url;
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool named = url->host_is_address
                     ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), url->host)
                     : SSL_set1_host(ssl, url->host) && SSL_set_tlsext_host_name(ssl, url->host);
    if (!named)
        errx(EXIT_FAILURE, "TLS cannot name the host %s: %s", url->host, library_error());
    if (!fetch->plan.session)
        return;
    // A copy, as OpenSSL spoils a session when its connection fails.
    SSL_SESSION *session = SSL_SESSION_dup(fetch->plan.session);
    if (!session || !SSL_set_session(ssl, session))
        errx(EXIT_FAILURE, "cannot resume the session: %s", library_error());
    fetch->connection.early = fetch->plan.context->arm->early_data && fetch->plan.target &&
                              SSL_SESSION_get_max_early_data(session) > 0;
    SSL_SESSION_free(session);
}

static Io connect_socket(Fetch *fetch) {
    Connection *connection = &fetch->connection;
    const Address *address = fetch->plan.address;
    // After a signal, Linux's connect goes on waiting for the same handshake.
    while (connect(connection->socket, &address->any, address->size) != 0) {
        if (errno != EINTR)
            return connection_fail_with_errno(connection, errno);
        if (deadline_passed())
            return connection_fail_with_errno(connection, ETIMEDOUT);
    }
    fetch->connected_ns = now_ns();
    return IO_DONE;
}

static Io send_request(Fetch *fetch) {
    char request[HTTP_MAX_REQUEST_BYTES];
    int size = snprintf(request, sizeof request, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", fetch->plan.target,
                        fetch->plan.url->host_field);
    Io io = connection_write(&fetch->connection, request, (size_t)size);
    return io == IO_DONE ? connection_flush(&fetch->connection, false) : io;
}

Io fetch_check_response(Fetch *fetch) {
    const HttpResponse *response = &fetch->response;
    int64_t asked = http_bytes_asked(fetch->plan.target, strlen(fetch->plan.target));
    if (response->state == HTTP_MALFORMED)
        return connection_fail(&fetch->connection, STATUS_BAD_HTTP, "the response is not valid HTTP/1.1");
    if (response->status > 299)
        return connection_fail(&fetch->connection, STATUS_HTTP_ERROR, "the response is not a success");
    if (asked >= 0 && response->body_bytes != asked)
        return connection_fail(&fetch->connection, STATUS_WRONG_LENGTH,
                               "the body is not of the size asked for");
    return IO_DONE;
}

// Without close_notify, a body that ends with its connection may have been cut.
static Io check_end_of_stream(Fetch *fetch, Io io) {
    Connection *connection = &fetch->connection;
    HttpState state = fetch->response.state;
    if (io == IO_CLOSED && state == HTTP_BODY_UNTIL_CLOSE)
        return IO_DONE;
    if (io == IO_FAILED && connection->status != STATUS_CLOSED)
        return io;
    connection->status = STATUS_OK;
    if (state <= HTTP_FIELDS)
        return connection_fail(connection, STATUS_CLOSED, "the server closed without a response");
    return connection_fail(connection, STATUS_SHORT_BODY, "the server closed before the body was complete");
}

static Io read_response(Fetch *fetch) {
    static char record[MAX_RECORD_BYTES];
    Connection *connection = &fetch->connection;
    HttpResponse *response = &fetch->response;
    while (response->state != HTTP_COMPLETE && response->state != HTTP_MALFORMED) {
        size_t count;
        connection->promised = (size_t)response->remaining;
        Io io = connection_read(connection, record, sizeof record, &count);
        if (io != IO_DONE)
            return check_end_of_stream(fetch, io);
        if (!fetch->first_byte_ns)
            fetch->first_byte_ns = cpu_finish_time_ns(&connection->cpu);
        http_feed_response(response, record, count);
    }
    return IO_DONE;
}

static void converse(Fetch *fetch) {
    Connection *connection = &fetch->connection;
    if (connect_socket(fetch) != IO_DONE || (connection->early && send_request(fetch) != IO_DONE) ||
        connection_handshake(connection) != IO_DONE)
        return;
    if (!fetch->plan.target) {
        fetch->last_byte_ns = connection->handshake_end_ns;
        return;
    }
    bool asked = SSL_get_early_data_status(connection->ssl) == SSL_EARLY_DATA_ACCEPTED;
    if ((!asked && send_request(fetch) != IO_DONE) || read_response(fetch) != IO_DONE)
        return;
    int64_t end_ns = cpu_finish_time_ns(&connection->cpu);
    if (fetch_check_response(fetch) == IO_DONE)
        fetch->last_byte_ns = end_ns;
}

// Without a request, only the server's close tells whether it took our certificate, and brings its tickets.
static void await_verdict(Fetch *fetch) {
    Connection *connection = &fetch->connection;
    Cpu measured = connection->cpu;
    char ignored[256];
    while (connection_read(connection, ignored, sizeof ignored, &(size_t){0}) == IO_DONE)
        continue;
    connection->cpu = measured;
}

// The server's FIN comes first, so TIME_WAIT is the server's and our port is free at once. The lingering
// close then returns when our FIN is acknowledged, which is the connection's last packet.
static bool close_to_idle(Fetch *fetch) {
    Connection *connection = &fetch->connection;
    if (connection_drain(connection) != IO_DONE)
        return false;
    // The flight with our certificate is still being timed after we have sent it.
    if (!fetch->plan.target && connection->context->arm->cert)
        fetch->retransmits = connection_retransmits(connection);
    struct linger linger = {.l_onoff = 1, .l_linger = INT_MAX};
    return setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &linger, sizeof linger) == 0;
}

// The clock has stopped, so trouble with the transport from here on is no failure.
static void hang_up(Fetch *fetch, int64_t patience_ns) {
    Connection *connection = &fetch->connection;
    const ArmOptions *arm = connection->context->arm;
    Status status = connection->status;
    bool orderly = !connection_transport_failed(connection);
    if (orderly) {
        deadline_start(patience_ns);
        connection_notify_close(connection);
        orderly = connection_flush(connection, false) == IO_DONE;
    }
    if (orderly && status == STATUS_OK && !fetch->plan.target && !fetch->plan.leave_idle &&
        (arm->cert || arm->resume))
        await_verdict(fetch);
    if (orderly && fetch->plan.leave_idle)
        orderly = close_to_idle(fetch);
    if (!orderly)
        connection_abort(connection);
    close(connection->socket);
    fetch->idle = orderly && !deadline_interrupted();
    if (connection_transport_failed(connection))
        connection->status = status;
}

static int local_port(int socket) {
    Address local = {.size = sizeof local.local};
    return getsockname(socket, &local.any, &local.size) == 0 ? address_port(&local) : 0;
}

void fetch_hold_to_timeout(Fetch *fetch, int64_t patience_ns) {
    if (fetch->last_byte_ns - fetch->start_ns > patience_ns) {
        fetch->last_byte_ns = 0;
        connection_fail_with_errno(&fetch->connection, ETIMEDOUT);
    }
}

void fetch_run(Fetch *fetch, FetchPlan plan) {
    *fetch = (Fetch){.plan = plan};
    Connection *connection = &fetch->connection;
    int64_t patience_ns = (int64_t)(plan.context->options->timeout_s * NS_PER_S);
    connection_open(connection, plan.context, plan.context->arm->quic ? -1 : open_socket(&plan), true,
                    plan.cpu);
    configure(fetch);
    if (plan.context->arm->quic) {
        visit_run(fetch);
        return;
    }
    hello_fill(&plan.context->hello, connection->ssl, connection->early);
    deadline_start(patience_ns);
    fetch->start_ns = now_ns();
    converse(fetch);
    cpu_pause(&connection->cpu);
    fetch_hold_to_timeout(fetch, patience_ns);
    fetch->retransmits = connection_retransmits(connection);
    fetch->port = plan.port ? plan.port : local_port(connection->socket);
    hang_up(fetch, patience_ns);
}

static void report_hello(const SentHello *hello) {
    report_count("hello_bytes", (int64_t)hello->bytes);
    report_count("hello_padding_bytes", (int64_t)hello->padding_bytes);
    report_count("hello_ticket_bytes", (int64_t)hello->ticket_bytes);
    report_count("key_shares", hello->key_shares);
}

void fetch_report(const Fetch *fetch) {
    const Connection *connection = &fetch->connection;
    report_begin(connection, fetch->port, fetch->retransmits);
    bool quic = connection->context->arm->quic;
    report_ms("connect_ms", quic ? -1 : fetch->connected_ns - fetch->start_ns);
    report_ms("handshake_ms", connection->handshake_end_ns - fetch->start_ns);
    report_ms("ttfb_ms", fetch->first_byte_ns - fetch->start_ns);
    report_ms("ttlb_ms", connection->status == STATUS_OK ? fetch->last_byte_ns - fetch->start_ns : -1);
    if (connection->handshake_end_ns)
        report_hello(&connection->transcript.first_hello);
    if (fetch->response.status)
        report_count("http_status", fetch->response.status);
    report_count("body_bytes", fetch->response.body_bytes);
    if (quic) {
        report_count("first_flight_bytes", fetch->first_flight_bytes);
        report_count("socket_overflows", fetch->overflows);
    } else {
        report_count("largest_record", (int64_t)connection->transcript.received.largest_record);
    }
    report_count("start_ns", fetch->start_ns);
    if (fetch->plan.leave_idle)
        report_flag("idle", fetch->idle);
    report_end(connection, fetch->response.body_bytes);
}
