#include "serve.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "deadline.h"
#include "process.h"
#include "report.h"

void serve_open(Exchange *exchange, const Context *context, int socket, int port, bool blocking,
                CpuSetting cpu) {
    bool early = context->arm->early_data;
    *exchange = (Exchange){.port = port, .phase = early ? SERVE_REQUEST : SERVE_HANDSHAKE};
    connection_open(&exchange->connection, context, socket, blocking, cpu);
    exchange->connection.early = early;
}

static Io shake_hands(Exchange *exchange) {
    Io io = connection_handshake(&exchange->connection);
    if (io == IO_DONE)
        exchange->phase = SERVE_REQUEST;
    return io;
}

// Returns false if no whole request is held.
static bool start_response(Exchange *exchange) {
    HttpRequest *request = &exchange->request;
    int64_t max_bytes = exchange->connection.context->options->max_bytes;
    *request = http_parse_request(exchange->requests_held, exchange->held, max_bytes);
    if (!request->status)
        return false;
    exchange->held -= request->size;
    memmove(exchange->requests_held, exchange->requests_held + request->size, exchange->held);
    exchange->requests++;
    exchange->unsent = request->head_only ? 0 : request->body_bytes;
    exchange->head_sent = false;
    exchange->phase = SERVE_RESPONSE;
    return true;
}

static Io read_request(Exchange *exchange) {
    Connection *connection = &exchange->connection;
    if (!exchange->requests_held)
        exchange->requests_held = resize(NULL, HTTP_MAX_REQUEST_BYTES);
    if (exchange->was_last_request) {
        exchange->held = 0;
        // A request that came as early data leaves the handshake to be finished.
        if (!connection->early) {
            exchange->phase = SERVE_CLOSE;
            return IO_DONE;
        }
    } else if (start_response(exchange)) {
        return IO_DONE;
    }
    size_t count = 0;
    Io io = connection_read(connection, exchange->requests_held + exchange->held,
                            HTTP_MAX_REQUEST_BYTES - exchange->held, &count);
    if (io == IO_DONE && count == 0)
        exchange->phase = SERVE_HANDSHAKE;
    else if (io == IO_DONE)
        exchange->held += count;
    return io;
}

// The head goes in the body's first record. Bodies are all one letter.
static Io write_record(Exchange *exchange) {
    static char record[MAX_RECORD_BYTES];
    if (!record[0])
        memset(record, 'x', sizeof record);
    size_t head = exchange->head_sent ? 0 : http_format_response_head(record, &exchange->request);
    int64_t room = exchange->connection.context->arm->record_size - (int64_t)head;
    int64_t body = exchange->unsent < room ? exchange->unsent : room;
    record[head] = 'x';
    Io io = connection_write(&exchange->connection, record, head + (size_t)body);
    memset(record, 'x', head);
    exchange->head_sent = true;
    exchange->unsent -= body;
    exchange->body_bytes += body;
    return io;
}

static Io end_response(Exchange *exchange) {
    const HttpRequest *request = &exchange->request;
    if (request->status != 200)
        connection_fail(&exchange->connection, STATUS_HTTP_ERROR, "the request was refused");
    exchange->was_last_request = !request->keep_alive;
    exchange->phase = SERVE_REQUEST;
    return IO_DONE;
}

static Io write_response(Exchange *exchange) {
    Connection *connection = &exchange->connection;
    const Buffer *out = &connection->wire.out;
    exchange->progressed = true;
    Io io = connection_flush(connection, exchange->head_sent && exchange->unsent > 0);
    if (io != IO_DONE)
        return io;
    if (exchange->head_sent && exchange->unsent == 0)
        return end_response(exchange);
    do
        io = write_record(exchange);
    while (io == IO_DONE && exchange->unsent > 0 && out->end < connection->batch_bytes);
    if (io == IO_DONE)
        io = connection_flush(connection, exchange->unsent > 0);
    // Other connections get their turn between batches.
    return io == IO_DONE && exchange->unsent > 0 && !connection->blocking ? IO_WAIT_WRITE : io;
}

static bool between_requests(const Exchange *exchange) {
    return exchange->phase == SERVE_REQUEST && exchange->held == 0 && exchange->connection.handshake_end_ns;
}

static void report(Exchange *exchange) {
    Connection *connection = &exchange->connection;
    if (exchange->reported)
        return;
    exchange->reported = true;
    cpu_pause(&connection->cpu);
    report_begin(connection, exchange->port, connection_retransmits(connection));
    report_count("requests", exchange->requests);
    report_count("body_bytes", exchange->body_bytes);
    if (exchange->request.status > 200)
        report_count("http_status", exchange->request.status);
    if (connection->handshake_end_ns)
        report_count("handshake_end_ns", connection->handshake_end_ns);
    report_end(connection, exchange->body_bytes);
}

// Closing a socket with unread data resets it, which could destroy our last words. So unless the client has
// said its own, the server sends its FIN and waits for the client's.
static Io say_goodbye(Exchange *exchange) {
    report(exchange);
    connection_notify_close(&exchange->connection);
    Io io = connection_flush(&exchange->connection, true);
    if (io != IO_DONE || exchange->peer_closed)
        return io == IO_DONE ? IO_CLOSED : io;
    shutdown(exchange->connection.socket, SHUT_WR);
    exchange->phase = SERVE_DRAIN;
    return IO_DONE;
}

static Io drain(Exchange *exchange) {
    Io io = connection_drain(&exchange->connection);
    return io == IO_DONE ? IO_CLOSED : io;
}

void serve_cut_off(Exchange *exchange, Status status, const char *error) {
    bool never_asked = status == STATUS_TIMEOUT && exchange->requests == 0;
    if (!between_requests(exchange) || never_asked)
        connection_fail(&exchange->connection, status, error);
    if (!between_requests(exchange) && exchange->phase != SERVE_DRAIN)
        connection_abort(&exchange->connection);
}

// Decides what follows when the client has gone, or has done wrong. IO_DONE: say goodbye.
static Io wind_up(Exchange *exchange, Io io) {
    Connection *connection = &exchange->connection;
    if (connection_transport_failed(connection)) {
        // A client may leave as it likes between requests.
        Status status = connection->status;
        connection->status = STATUS_OK;
        if (deadline_forced())
            serve_cut_off(exchange, STATUS_INTERRUPTED, "the server was stopped");
        else if (!between_requests(exchange))
            connection->status = status;
        return IO_FAILED;
    }
    exchange->peer_closed = io == IO_CLOSED;
    if (exchange->peer_closed && !between_requests(exchange))
        connection_fail(connection, STATUS_CLOSED, "the client closed before its request was complete");
    exchange->phase = SERVE_CLOSE;
    return IO_DONE;
}

Io serve_advance(Exchange *exchange) {
    static Io (*const PHASES[])(Exchange *) = {
        [SERVE_HANDSHAKE] = shake_hands, [SERVE_REQUEST] = read_request, [SERVE_RESPONSE] = write_response,
        [SERVE_CLOSE] = say_goodbye,     [SERVE_DRAIN] = drain,
    };
    Io io;
    do {
        io = PHASES[exchange->phase](exchange);
        if ((io == IO_CLOSED || io == IO_FAILED) && exchange->phase < SERVE_CLOSE)
            io = wind_up(exchange, io);
    } while (io == IO_DONE);
    cpu_pause(&exchange->connection.cpu);
    return io;
}

void serve_close(Exchange *exchange) {
    report(exchange);
    close(exchange->connection.socket);
    connection_release(&exchange->connection);
    free(exchange->requests_held);
}
