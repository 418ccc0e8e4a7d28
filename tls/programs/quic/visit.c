#include "visit.h"

#include <err.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cipher.h"
#include "clock.h"
#include "process.h"
#include "streams.h"

typedef struct {
    Quic quic;
    Fetch *fetch;
    bool asked, answered, confirmed;
    Cpu measured;   // as it was when the clock stopped
    Status status;  // likewise
    int64_t due_ns; // when to send, if nothing comes before; 0: at once
} Visit;

static int take_field(nghttp3_conn *http, int64_t stream, int32_t token, nghttp3_rcbuf *name,
                      nghttp3_rcbuf *value, uint8_t flags, void *owner, void *unused) {
    Fetch *fetch = ((Visit *)owner)->fetch;
    if (!fetch->first_byte_ns)
        fetch->first_byte_ns = cpu_finish_time_ns(&fetch->connection.cpu);
    if (token == NGHTTP3_QPACK_TOKEN__STATUS) // nghttp3 has checked it, and ends it with a zero
        fetch->response.status = (int)strtol((const char *)nghttp3_rcbuf_get_buf(value).base, NULL, 10);
    return 0;
}

static int take_body(nghttp3_conn *http, int64_t stream, const uint8_t *bytes, size_t size, void *owner,
                     void *unused) {
    Visit *visit = owner;
    visit->fetch->response.body_bytes += (int64_t)size;
    cpu_count_bytes(&visit->fetch->connection.cpu, size);
    streams_consume(&visit->quic, stream, size);
    return 0;
}

static int end_response(nghttp3_conn *http, int64_t stream, void *owner, void *unused) {
    Visit *visit = owner;
    Fetch *fetch = visit->fetch;
    int64_t end_ns = cpu_finish_time_ns(&fetch->connection.cpu);
    if (fetch_check_response(fetch) == IO_DONE)
        fetch->last_byte_ns = end_ns;
    visit->measured = fetch->connection.cpu;
    visit->answered = true;
    return 0;
}

static int end_stream(nghttp3_conn *http, int64_t stream, uint64_t code, void *owner, void *unused) {
    Visit *visit = owner;
    if (ngtcp2_is_bidi_stream(stream) && !visit->answered)
        connection_fail(&visit->fetch->connection, STATUS_SHORT_BODY, "the server gave up on the request");
    return 0;
}

static int end_handshake(ngtcp2_conn *transport, void *owner) {
    Visit *visit = owner;
    Fetch *fetch = visit->fetch;
    if (!fetch->plan.target) {
        fetch->last_byte_ns = fetch->connection.handshake_end_ns;
        visit->measured = fetch->connection.cpu;
        visit->answered = true;
    }
    visit->asked &= !ngtcp2_conn_get_tls_early_data_rejected2(transport);
    return 0;
}

static int confirm(ngtcp2_conn *transport, void *owner) {
    ((Visit *)owner)->confirmed = true;
    return 0;
}

static int keep_token(ngtcp2_conn *transport, const uint8_t *token, size_t size, void *owner) {
    QuicMemory *learned = &((Visit *)owner)->fetch->learned;
    if (size <= sizeof learned->token)
        memcpy(learned->token, token, learned->token_size = size);
    return 0;
}

static void ask(Visit *visit) {
    Quic *quic = &visit->quic;
    const FetchPlan *plan = &visit->fetch->plan;
    if (visit->asked || !plan->target || !quic->can_send_data || quic->is_over || !streams_start(quic))
        return;
    nghttp3_nv fields[] = {streams_field(":method", "GET"), streams_field(":scheme", "https"),
                           streams_field(":authority", plan->url->host_field),
                           streams_field(":path", plan->target)};
    int64_t stream;
    if (ngtcp2_conn_open_bidi_stream(quic->transport, &stream, NULL) != 0)
        return; // until the server allows one
    visit->asked = true;
    if (nghttp3_conn_submit_request(quic->http, stream, fields, sizeof fields / sizeof *fields, NULL, NULL) !=
        0)
        connection_fail(quic->connection, STATUS_BAD_HTTP, "the request cannot be made");
}

static void begin(Visit *visit) {
    Quic *quic = &visit->quic;
    Connection *connection = &visit->fetch->connection;
    const QuicMemory *memory = visit->fetch->plan.memory;
    QuicSetup setup = quic_prepare(quic, connection, visit->fetch->plan.address, visit->fetch->port);
    quic->http_callbacks = (nghttp3_callbacks){.recv_header = take_field,
                                               .recv_data = take_body,
                                               .end_stream = end_response,
                                               .stream_close = end_stream};
    setup.callbacks.handshake_completed = end_handshake;
    setup.callbacks.handshake_confirmed = confirm;
    setup.callbacks.recv_new_token = keep_token;
    if (options_validate_by(connection->context->arm, "token") && memory->token_size) {
        setup.settings.token = memory->token;
        setup.settings.tokenlen = memory->token_size;
        setup.settings.token_type = NGTCP2_TOKEN_TYPE_NEW_TOKEN;
    }
    ngtcp2_cid server_id = {.datalen = ID_BYTES};
    cipher_random(server_id.data, ID_BYTES);
    quic_attach(quic, ngtcp2_conn_client_new(&quic->transport, &server_id, &quic->id, &quic->path.path,
                                             NGTCP2_PROTO_VER_V1, &setup.callbacks, &setup.settings,
                                             &setup.parameters, NULL, visit));
    ngtcp2_conn_keep_hello_whole(quic->transport);
    quic->can_send_data = connection->early && ngtcp2_conn_decode_and_set_0rtt_transport_params(
                                                   quic->transport, memory->limits, memory->limits_size) == 0;
    cpu_pause(&connection->cpu);
}

// Returns whether anything came.
static bool receive(Quic *quic, bool waits) {
    static Batch incoming;
    int fault = datagrams_receive(quic->connection->socket, &incoming, waits);
    if (fault) {
        connection_fail_with_errno(quic->connection, fault);
        quic->is_over = true;
    }
    for (unsigned i = 0; i < incoming.count; i++)
        quic_read(quic, incoming.bytes[i], incoming.headers[i].msg_len);
    return fault || incoming.count > 0;
}

typedef bool Goal(const Visit *visit);

static bool is_answered(const Visit *visit) {
    return visit->answered;
}

static bool is_confirmed(const Visit *visit) {
    return visit->confirmed;
}

static bool all_have_ended(const Visit *visits, size_t count, Goal *reached) {
    for (size_t i = 0; i < count; i++)
        if (!reached(&visits[i]) && visits[i].quic.connection->status == STATUS_OK)
            return false;
    return true;
}

static void speak(Visit *visit, Goal *reached, int64_t deadline_ns) {
    Quic *quic = &visit->quic;
    ask(visit);
    quic_send(quic);
    int64_t expiry_ns = quic_expiry_ns(quic);
    visit->due_ns = expiry_ns < deadline_ns ? expiry_ns : deadline_ns;
    if (reached(visit))
        return;
    if (quic->is_over)
        connection_fail(quic->connection, STATUS_CLOSED, "the server closed before it had answered");
    else if (now_ns() >= deadline_ns)
        connection_fail_with_errno(quic->connection, ETIMEDOUT);
}

// Those that have reached the goal go on acknowledging meanwhile. All share a CPU, and take it in turn.
static void converse_until(Visit *visits, size_t count, Goal *reached, int64_t deadline_ns) {
    struct pollfd files[MOST_CONNECTIONS + 1];
    for (size_t i = 0; i < count; i++) {
        files[i] = (struct pollfd){visits[i].quic.connection->socket, POLLIN, 0};
        visits[i].due_ns = 0;
    }
    for (;;) {
        int64_t next_ns = deadline_ns;
        for (size_t i = 0; i < count; i++) {
            Visit *visit = &visits[i];
            Connection *connection = visit->quic.connection;
            if (files[i].revents)
                receive(&visit->quic, false);
            bool due = files[i].revents || !visit->due_ns || visit->due_ns <= now_ns();
            if (due && connection->status == STATUS_OK && !all_have_ended(visits, count, reached))
                speak(visit, reached, deadline_ns);
            cpu_pause(&connection->cpu);
            if (connection->status != STATUS_OK || visit->quic.is_over)
                files[i].fd = -1;
            else if (visit->due_ns < next_ns)
                next_ns = visit->due_ns;
        }
        if (all_have_ended(visits, count, reached))
            return;
        // Waiting in the read itself saves a system call.
        if (count == 1 && next_ns - now_ns() > LONGEST_RECEIVE_NS && receive(&visits->quic, true))
            visits->due_ns = files->revents = 0;
        else
            datagrams_await(files, count, next_ns);
    }
}

// On a Unix socket, the answers need a name to come to.
static Address own_address(const FetchPlan *plan, size_t number) {
    Address own = *plan->address;
    if (own.any.sa_family != AF_UNIX)
        return (Address){.ipv6 = {.sin6_family = own.any.sa_family, .sin6_port = htons((uint16_t)plan->port)},
                         .size = own.size};
    size_t used = strlen(own.local.sun_path);
    snprintf(own.local.sun_path + used, sizeof own.local.sun_path - used, ".%d.%zu", getpid(), number);
    return own;
}

static void open_socket(Fetch *fetch, Address own) {
    int opened = fetch->connection.socket = datagrams_socket(own.any.sa_family);
    if (bind(opened, &own.any, own.size) != 0 ||
        (!fetch->plan.port && getsockname(opened, &own.any, &own.size) != 0))
        err(EXIT_FAILURE, "cannot connect from port %d", fetch->plan.port);
    fetch->port = address_port(&own);
    datagrams_allow_waiting(opened);
    if (connect(opened, &fetch->plan.address->any, fetch->plan.address->size) != 0)
        connection_fail_with_errno(&fetch->connection, errno);
}

// The last connections' sockets stay open until now, or their late packets would be answered over the link.
static void open_sockets(Fetch *fetches, size_t count) {
    static int sockets[MOST_CONNECTIONS];
    static size_t open_count;
    while (open_count > 0)
        close(sockets[--open_count]);
    for (; open_count < count; open_count++) {
        Fetch *fetch = &fetches[open_count];
        open_socket(fetch, own_address(&fetch->plan, open_count));
        sockets[open_count] = fetch->connection.socket;
    }
}

// A CONNECTION_CLOSE can be lost, and the server would then go on sending into the next connection's turn.
// So it is also told off the path, by a datagram that holds our port.
static bool tell_server(const Fetch *fetch) {
    static int messenger = -1;
    const char *path = fetch->plan.context->arm->warm_up;
    if (!path)
        return false;
    if (messenger < 0)
        messenger = datagrams_socket(AF_UNIX);
    Address server = address_choose(path);
    uint16_t port = (uint16_t)fetch->port;
    return sendto(messenger, &port, sizeof port, 0, &server.any, server.size) > 0;
}

static void stop_clock(Visit *visit, int64_t patience_ns) {
    Fetch *fetch = visit->fetch;
    if (!visit->answered)
        visit->measured = fetch->connection.cpu;
    fetch_hold_to_timeout(fetch, patience_ns);
    fetch->connected_ns = visit->quic.heard ? fetch->start_ns : 0;
    fetch->first_flight_bytes = visit->quic.first_flight_bytes;
    fetch->overflows = datagrams_overflows(fetch->connection.socket);
    visit->status = fetch->connection.status;
}

static void hang_up(Visit *visit, size_t number) {
    Fetch *fetch = visit->fetch;
    Connection *connection = &fetch->connection;
    if (connection_transport_failed(connection))
        connection->status = visit->status;
    if (connection->status == STATUS_OK) {
        ngtcp2_ssize size = ngtcp2_conn_encode_0rtt_transport_params2(
            visit->quic.transport, fetch->learned.limits, sizeof fetch->learned.limits);
        fetch->learned.limits_size = size > 0 ? (size_t)size : 0;
    }
    quic_close(&visit->quic);
    bool on_path = fetch->plan.address->any.sa_family != AF_UNIX;
    fetch->idle = !on_path || (fetch->plan.leave_idle && tell_server(fetch) &&
                               (visit->confirmed || connection->status != STATUS_OK));
    fetch->retransmits = quic_lost_packets(&visit->quic);
    connection->cpu = visit->measured;
    if (!on_path)
        unlink(own_address(&fetch->plan, number).local.sun_path);
    quic_release(&visit->quic);
}

void visit_run(Fetch *fetches, size_t count, int64_t patience_ns) {
    cipher_set_up(fetches->plan.context->arm->provider);
    open_sockets(fetches, count);
    Visit *visits = resize(NULL, count * sizeof *visits);
    int64_t start_ns = now_ns();
    for (size_t i = 0; i < count; i++) {
        visits[i] = (Visit){.fetch = &fetches[i]};
        fetches[i].start_ns = start_ns;
        begin(&visits[i]);
    }
    converse_until(visits, count, is_answered, start_ns + patience_ns);
    for (size_t i = 0; i < count; i++)
        stop_clock(&visits[i], patience_ns);
    // Only the server's confirmation tells that it took our last flight, and brings its ticket and its token.
    converse_until(visits, count, is_confirmed, now_ns() + patience_ns);
    for (size_t i = 0; i < count; i++)
        hang_up(&visits[i], i);
    free(visits);
}
