#include "fetch_tcp.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "clock.h"
#include "deadline.h"
#include "declared.h"

static int open_socket(const FetchPlan *plan, bool blocking) {
    sa_family_t family = plan->address->any.sa_family;
    int opened = socket(family, SOCK_STREAM | (blocking ? 0 : SOCK_NONBLOCK), 0);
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

static Io connect_socket(Fetch *fetch) {
    Connection *connection = &fetch->connection;
    const Address *address = fetch->plan.address;
    // Linux's connect, when called again, goes on with the same handshake and tells how it ended.
    while (connect(connection->socket, &address->any, address->size) != 0) {
        if (errno == EINPROGRESS || errno == EALREADY)
            return IO_WAIT_WRITE;
        if (errno != EINTR)
            return connection_fail_with_errno(connection, errno);
        if (deadline_passed())
            return connection_fail_with_errno(connection, ETIMEDOUT);
    }
    fetch->connected_ns = now_ns();
    return IO_DONE;
}

// What finds no room leaves before the next read.
static Io send_request(Fetch *fetch) {
    char request[HTTP_MAX_REQUEST_BYTES];
    int size = snprintf(request, sizeof request, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", fetch->plan.target,
                        fetch->plan.url->host_field);
    Io io = connection_write(&fetch->connection, request, (size_t)size);
    return io != IO_DONE || connection_flush(&fetch->connection, false) == IO_FAILED ? IO_FAILED : IO_DONE;
}

static Io ask_early(Fetch *fetch) {
    return fetch->connection.early ? send_request(fetch) : IO_DONE;
}

static Io shake_hands(Fetch *fetch) {
    return connection_handshake(&fetch->connection);
}

static Io ask(Fetch *fetch) {
    bool asked = SSL_get_early_data_status(fetch->connection.ssl) == SSL_EARLY_DATA_ACCEPTED;
    return fetch->plan.target && !asked ? send_request(fetch) : IO_DONE;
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
    while (fetch->plan.target && response->state != HTTP_COMPLETE && response->state != HTTP_MALFORMED) {
        size_t count;
        connection->promised = (size_t)response->remaining;
        Io io = connection_read(connection, record, sizeof record, &count);
        if (io == IO_WAIT_READ || io == IO_WAIT_WRITE)
            return io;
        if (io != IO_DONE)
            return check_end_of_stream(fetch, io);
        if (!fetch->first_byte_ns)
            fetch->first_byte_ns = cpu_finish_time_ns(&connection->cpu);
        http_feed_response(response, record, count);
    }
    return IO_DONE;
}

static Io stop_clock(Fetch *fetch) {
    Connection *connection = &fetch->connection;
    int64_t end_ns = fetch->plan.target ? cpu_finish_time_ns(&connection->cpu) : connection->handshake_end_ns;
    if (!fetch->plan.target || fetch_check_response(fetch) == IO_DONE)
        fetch->last_byte_ns = end_ns;
    return IO_CLOSED;
}

// Goes as far as it can. Anything but IO_WAIT_READ and IO_WAIT_WRITE means that the clock has stopped.
static Io advance(Fetch *fetch) {
    static Io (*const STAGES[])(Fetch *) = {connect_socket, ask_early, shake_hands, ask,
                                            read_response,  stop_clock};
    Io io;
    while ((io = STAGES[fetch->stage](fetch)) == IO_DONE)
        fetch->stage++;
    cpu_pause(&fetch->connection.cpu);
    return io;
}

// Returns whether it waits for more. The connections share a CPU, so the next waits for this one's work.
static bool attend(Fetch *fetch, struct pollfd *file) {
    fetch->connection.readable = file->events == POLLIN;
    Io io = advance(fetch);
    cpu_settle(&fetch->connection.cpu);
    bool waits = io == IO_WAIT_READ || io == IO_WAIT_WRITE;
    *file = (struct pollfd){waits ? fetch->connection.socket : -1, io == IO_WAIT_READ ? POLLIN : POLLOUT, 0};
    return waits;
}

static void converse_together(Fetch *fetches, size_t count) {
    struct pollfd files[MOST_CONNECTIONS] = {0};
    size_t waiting = 0;
    for (size_t i = 0; i < count; i++)
        waiting += attend(&fetches[i], &files[i]);
    while (waiting > 0 && !deadline_passed()) {
        if (poll(files, count, -1) < 0)
            continue;
        for (size_t i = 0; i < count; i++)
            if (files[i].revents)
                waiting -= !attend(&fetches[i], &files[i]);
    }
    for (size_t i = 0; i < count; i++) {
        Connection *connection = &fetches[i].connection;
        if (files[i].fd >= 0)
            connection_fail_with_errno(connection, ETIMEDOUT);
        connection->blocking = fcntl(connection->socket, F_SETFL, 0) == 0;
    }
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

static bool say_goodbye(Connection *connection) {
    if (connection_transport_failed(connection))
        return false;
    connection_notify_close(connection);
    return connection_flush(connection, false) == IO_DONE;
}

// Returns whether the close is still orderly.
static bool hear_goodbye(Fetch *fetch, Status status) {
    const ArmOptions *arm = fetch->plan.context->arm;
    if (fetch->plan.leave_idle)
        return close_to_idle(fetch);
    if (status == STATUS_OK && !fetch->plan.target && (arm->cert || arm->resume))
        await_verdict(fetch);
    return true;
}

// The clock has stopped, so trouble with the transport from here on is no failure. All connections take
// each step before any takes the next, so that many need no more round trips than one.
static void hang_up(Fetch *fetches, size_t count) {
    Status statuses[MOST_CONNECTIONS];
    bool orderly[MOST_CONNECTIONS];
    for (size_t i = 0; i < count; i++) {
        statuses[i] = fetches[i].connection.status;
        orderly[i] = say_goodbye(&fetches[i].connection);
        if (!orderly[i]) {
            connection_abort(&fetches[i].connection);
            close(fetches[i].connection.socket);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!orderly[i])
            continue;
        fetches[i].idle = hear_goodbye(&fetches[i], statuses[i]);
        if (!fetches[i].idle)
            connection_abort(&fetches[i].connection);
        else if (count > 1)
            shutdown(fetches[i].connection.socket, SHUT_WR);
    }
    for (size_t i = 0; i < count; i++) {
        Connection *connection = &fetches[i].connection;
        if (orderly[i])
            close(connection->socket);
        fetches[i].idle &= !deadline_interrupted();
        if (connection_transport_failed(connection))
            connection->status = statuses[i];
    }
}

static int local_port(int socket) {
    Address local = {.size = sizeof local.local};
    return getsockname(socket, &local.any, &local.size) == 0 ? address_port(&local) : 0;
}

void fetch_tcp_run(Fetch *fetches, size_t count, int64_t patience_ns) {
    for (Fetch *fetch = fetches; fetch < fetches + count; fetch++) {
        Connection *connection = &fetch->connection;
        connection->socket = open_socket(&fetch->plan, connection->blocking);
        hello_fill(&fetch->plan.context->hello, connection->ssl, connection->early);
    }
    deadline_start(patience_ns);
    int64_t start_ns = now_ns();
    if (count == 1)
        advance(fetches);
    else
        converse_together(fetches, count);
    for (Fetch *fetch = fetches; fetch < fetches + count; fetch++) {
        fetch->start_ns = start_ns;
        fetch_hold_to_timeout(fetch, patience_ns);
        fetch->retransmits = connection_retransmits(&fetch->connection);
        fetch->port = fetch->plan.port ? fetch->plan.port : local_port(fetch->connection.socket);
    }
    deadline_start(patience_ns);
    hang_up(fetches, count);
}
