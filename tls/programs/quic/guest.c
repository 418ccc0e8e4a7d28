#include "guest.h"

#include <string.h>

#include "clock.h"
#include "http.h"
#include "process.h"
#include "report.h"
#include "streams.h"
#include "tokens.h"

struct Request {
    int64_t unsent; // at first the bytes asked for, or -1
    bool is_get, is_head;
    LIST_ENTRY(Request) link;
};

static int begin_request(nghttp3_conn *http, int64_t stream, void *owner, void *unused) {
    Guest *guest = owner;
    Request *request = resize(NULL, sizeof *request);
    *request = (Request){.unsent = -1};
    LIST_INSERT_HEAD(&guest->requests, request, link);
    return nghttp3_conn_set_stream_user_data(http, stream, request);
}

static int take_field(nghttp3_conn *http, int64_t stream, int32_t token, nghttp3_rcbuf *name,
                      nghttp3_rcbuf *value, uint8_t flags, void *owner, void *of_stream) {
    Request *request = of_stream;
    const char *text = (const char *)nghttp3_rcbuf_get_buf(value).base;
    if (token == NGHTTP3_QPACK_TOKEN__PATH) {
        request->unsent = http_bytes_asked(text, strlen(text));
    } else if (token == NGHTTP3_QPACK_TOKEN__METHOD) {
        request->is_get = strcmp(text, "GET") == 0;
        request->is_head = strcmp(text, "HEAD") == 0;
    }
    return 0;
}

static int ignore_body(nghttp3_conn *http, int64_t stream, const uint8_t *bytes, size_t size, void *owner,
                       void *unused) {
    streams_consume(owner, stream, size);
    return 0;
}

// Bodies are all one letter.
static nghttp3_ssize give_body(nghttp3_conn *http, int64_t stream, nghttp3_vec *pieces, size_t capacity,
                               uint32_t *flags, void *owner, void *of_stream) {
    static uint8_t letters[MAX_RECORD_BYTES];
    if (!letters[0])
        memset(letters, 'x', sizeof letters);
    Request *request = of_stream;
    int64_t size = request->unsent < MAX_RECORD_BYTES ? request->unsent : MAX_RECORD_BYTES;
    *pieces = (nghttp3_vec){letters, (size_t)size};
    ((Guest *)owner)->body_bytes += size;
    request->unsent -= size;
    if (request->unsent == 0)
        *flags |= NGHTTP3_DATA_FLAG_EOF;
    return 1;
}

static int answer(nghttp3_conn *http, int64_t stream, void *owner, void *of_stream) {
    Guest *guest = owner;
    Request *request = of_stream;
    if (!request)
        return 0;
    int status = request->is_get || request->is_head
                     ? http_status_for(request->unsent, guest->connection.context->options->max_bytes)
                     : 405;
    if (status != 200) {
        guest->refusal = status;
        request->unsent = 0;
    }
    char code[8], length[24];
    snprintf(code, sizeof code, "%d", status);
    snprintf(length, sizeof length, "%" PRId64, request->unsent);
    nghttp3_nv fields[] = {streams_field(":status", code), streams_field("content-length", length),
                           streams_field("allow", "GET, HEAD")};
    guest->quic.requests++;
    guest->progressed = true;
    const nghttp3_data_reader body = {give_body};
    return nghttp3_conn_submit_response(http, stream, fields, status == 405 ? 3 : 2,
                                        request->is_get && request->unsent > 0 ? &body : NULL);
}

static int note_progress(nghttp3_conn *http, int64_t stream, uint64_t count, void *owner, void *unused) {
    ((Guest *)owner)->progressed = true;
    return 0;
}

static int forget_request(nghttp3_conn *http, int64_t stream, uint64_t code, void *owner, void *of_stream) {
    Request *request = of_stream;
    if (request) {
        LIST_REMOVE(request, link);
        free(request);
    }
    return 0;
}

static int give_token(ngtcp2_conn *transport, void *owner) {
    Guest *guest = owner;
    uint8_t token[NGTCP2_CRYPTO_MAX_REGULAR_TOKENLEN];
    size_t size = tokens_for_next_visit(token, &guest->address);
    return size && ngtcp2_conn_submit_new_token(transport, token, size) == 0 ? 0
                                                                             : NGTCP2_ERR_CALLBACK_FAILURE;
}

void guest_open(Guest *guest, const Admission *admission) {
    Quic *quic = &guest->quic;
    const Context *context = guest->connection.context;
    const ngtcp2_pkt_hd *header = &admission->header;
    guest->connection.early = context->arm->early_data;
    guest->token = admission->token;
    QuicSetup setup = quic_prepare(quic, &guest->connection, &guest->address, address_port(&guest->address));
    quic->peer = &guest->address;
    quic->http_callbacks = (nghttp3_callbacks){.begin_headers = begin_request,
                                               .recv_header = take_field,
                                               .recv_data = ignore_body,
                                               .end_stream = answer,
                                               .acked_stream_data = note_progress,
                                               .stream_close = forget_request};
    if (options_validate_by(context->arm, "token"))
        setup.callbacks.handshake_completed = give_token;
    if (admission->token != NGTCP2_TOKEN_TYPE_UNKNOWN) {
        setup.settings.token = header->token;
        setup.settings.tokenlen = header->tokenlen;
        setup.settings.token_type = admission->token;
    }
    setup.parameters.original_dcid = admission->original_id;
    setup.parameters.original_dcid_present = setup.parameters.disable_active_migration = true;
    setup.parameters.retry_scid = header->dcid;
    setup.parameters.retry_scid_present = admission->token == NGTCP2_TOKEN_TYPE_RETRY;
    if (!context->options->serial)
        setup.parameters.max_idle_timeout = (ngtcp2_duration)(context->options->timeout_s * NS_PER_S);
    quic_attach(quic, ngtcp2_conn_server_new(&quic->transport, &header->scid, &quic->id, &quic->path.path,
                                             header->version, &setup.callbacks, &setup.settings,
                                             &setup.parameters, NULL, guest));
}

static void report(const Guest *guest) {
    const Quic *quic = &guest->quic;
    int64_t still_limited_ns = quic->limited_since_ns ? now_ns() - quic->limited_since_ns : 0;
    report_begin(&guest->connection, address_port(&guest->address), quic_lost_packets(quic));
    report_count("requests", quic->requests);
    report_count("body_bytes", guest->body_bytes);
    if (guest->refusal)
        report_count("http_status", guest->refusal);
    if (guest->connection.handshake_end_ns)
        report_count("handshake_end_ns", guest->connection.handshake_end_ns);
    report_text("address_validation", guest->token == NGTCP2_TOKEN_TYPE_RETRY       ? "retry"
                                      : guest->token == NGTCP2_TOKEN_TYPE_NEW_TOKEN ? "token"
                                                                                    : "handshake");
    report_ms("amplification_wait_ms", quic->limited_ns + still_limited_ns);
    report_end(&guest->connection, guest->body_bytes);
}

void guest_close(Guest *guest, Status status, const char *error) {
    Connection *connection = &guest->connection;
    cpu_pause(&connection->cpu);
    if (guest->refusal)
        connection_fail(connection, STATUS_HTTP_ERROR, "the request was refused");
    if (!connection->handshake_end_ns || guest->quic.requests > guest->quic.messages_sent)
        connection_fail(connection, status, error);
    // A datagram that only looked like an Initial packet was no connection.
    if (!guest->unreported && guest->quic.handshake.received_bytes > 0)
        report(guest);
    quic_release(&guest->quic);
    connection_release(connection);
    for (Request *request = LIST_FIRST(&guest->requests), *next; request; request = next) {
        next = LIST_NEXT(request, link);
        free(request);
    }
}
