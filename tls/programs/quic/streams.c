#include "streams.h"

#include <string.h>

enum { CONTROL_STREAMS = 3, MOST_REQUESTS = 100, MOST_PIECES = 16, SMALL_WINDOW_BYTES = 1 << 16 };

static int fail(Quic *quic, int64_t fault) {
    ngtcp2_ccerr_set_application_error(&quic->farewell, nghttp3_err_infer_quic_app_error_code((int)fault),
                                       NULL, 0);
    connection_fail(quic->connection, STATUS_BAD_HTTP, nghttp3_strerror((int)fault));
    return NGTCP2_ERR_CALLBACK_FAILURE;
}

static int check(Quic *quic, int fault) {
    return fault && fault != NGHTTP3_ERR_STREAM_NOT_FOUND ? fail(quic, fault) : 0;
}

void streams_consume(Quic *quic, int64_t stream, size_t count) {
    ngtcp2_conn_extend_max_stream_offset(quic->transport, stream, count);
    ngtcp2_conn_extend_max_offset(quic->transport, count);
}

static int consume_later(nghttp3_conn *http, int64_t stream, size_t count, void *owner, void *unused) {
    streams_consume(owner, stream, count);
    return 0;
}

static int stop_reading(nghttp3_conn *http, int64_t stream, uint64_t code, void *owner, void *unused) {
    return ngtcp2_conn_shutdown_stream_read(((Quic *)owner)->transport, 0, stream, code)
               ? NGHTTP3_ERR_CALLBACK_FAILURE
               : 0;
}

static int stop_writing(nghttp3_conn *http, int64_t stream, uint64_t code, void *owner, void *unused) {
    return ngtcp2_conn_shutdown_stream_write(((Quic *)owner)->transport, 0, stream, code)
               ? NGHTTP3_ERR_CALLBACK_FAILURE
               : 0;
}

bool streams_start(Quic *quic) {
    if (quic->http)
        return true;
    nghttp3_settings settings;
    nghttp3_settings_default(&settings);
    nghttp3_callbacks *calls = &quic->http_callbacks;
    calls->deferred_consume = consume_later;
    calls->stop_sending = stop_reading;
    calls->reset_stream = stop_writing;
    bool serves = ngtcp2_conn_is_server2(quic->transport);
    int fault = serves ? nghttp3_conn_server_new(&quic->http, calls, &settings, NULL, quic)
                       : nghttp3_conn_client_new(&quic->http, calls, &settings, NULL, quic);
    if (!fault && serves)
        nghttp3_conn_set_max_client_streams_bidi(quic->http, MOST_REQUESTS);
    int64_t streams[CONTROL_STREAMS];
    for (int i = 0; !fault && i < CONTROL_STREAMS; i++)
        if (ngtcp2_conn_open_uni_stream(quic->transport, &streams[i], NULL) != 0)
            fault = NGHTTP3_ERR_H3_STREAM_CREATION_ERROR;
    if (!fault)
        fault = nghttp3_conn_bind_control_stream(quic->http, streams[0]);
    if (!fault)
        fault = nghttp3_conn_bind_qpack_streams(quic->http, streams[1], streams[2]);
    return check(quic, fault) == 0;
}

static int receive(ngtcp2_conn *transport, uint32_t flags, int64_t stream, uint64_t offset,
                   const uint8_t *bytes, size_t size, void *owner, void *unused) {
    Quic *quic = owner;
    if (!streams_start(quic))
        return NGTCP2_ERR_CALLBACK_FAILURE;
    nghttp3_ssize framing =
        nghttp3_conn_read_stream2(quic->http, stream, bytes, size, (flags & NGTCP2_STREAM_DATA_FLAG_FIN) != 0,
                                  (nghttp3_tstamp)quic->time_ns);
    if (framing < 0)
        return fail(quic, framing);
    streams_consume(quic, stream, (size_t)framing);
    return 0;
}

static int note_acknowledged(ngtcp2_conn *transport, int64_t stream, uint64_t offset, uint64_t count,
                             void *owner, void *unused) {
    Quic *quic = owner;
    return quic->http ? check(quic, nghttp3_conn_add_ack_offset(quic->http, stream, count)) : 0;
}

static int note_closed(ngtcp2_conn *transport, uint32_t flags, int64_t stream, uint64_t code, void *owner,
                       void *unused) {
    Quic *quic = owner;
    if (ngtcp2_is_bidi_stream(stream) && ngtcp2_conn_is_server2(transport))
        ngtcp2_conn_extend_max_streams_bidi(transport, 1);
    code = flags & NGTCP2_STREAM_CLOSE_FLAG_APP_ERROR_CODE_SET ? code : NGHTTP3_H3_NO_ERROR;
    return quic->http ? check(quic, nghttp3_conn_close_stream(quic->http, stream, code)) : 0;
}

static int note_reset(ngtcp2_conn *transport, int64_t stream, uint64_t size, uint64_t code, void *owner,
                      void *unused) {
    Quic *quic = owner;
    return quic->http ? check(quic, nghttp3_conn_shutdown_stream_read(quic->http, stream)) : 0;
}

static int allow_requests(ngtcp2_conn *transport, uint64_t count, void *owner) {
    Quic *quic = owner;
    if (quic->http && ngtcp2_conn_is_server2(transport))
        nghttp3_conn_set_max_client_streams_bidi(quic->http, count);
    return 0;
}

static int unblock(ngtcp2_conn *transport, int64_t stream, uint64_t limit, void *owner, void *unused) {
    Quic *quic = owner;
    return quic->http ? check(quic, nghttp3_conn_unblock_stream(quic->http, stream)) : 0;
}

void streams_prepare(QuicSetup *setup, Role role) {
    ngtcp2_callbacks *calls = &setup->callbacks;
    calls->recv_stream_data = receive;
    calls->acked_stream_data_offset = note_acknowledged;
    calls->stream_close = note_closed;
    calls->stream_reset = note_reset;
    calls->extend_max_remote_streams_bidi = allow_requests;
    calls->extend_max_stream_data = unblock;
    // As with TCP, the link and the congestion control bound a response, and no window does.
    ngtcp2_transport_params *limits = &setup->parameters;
    limits->initial_max_data =
        role == CLIENT ? 2 * (uint64_t)MOST_TRANSFER : 4 * (uint64_t)SMALL_WINDOW_BYTES;
    limits->initial_max_stream_data_bidi_local = role == CLIENT ? limits->initial_max_data : 0;
    limits->initial_max_stream_data_bidi_remote = role == CLIENT ? 0 : SMALL_WINDOW_BYTES;
    limits->initial_max_stream_data_uni = SMALL_WINDOW_BYTES;
    limits->initial_max_streams_bidi = role == CLIENT ? 0 : MOST_REQUESTS;
    limits->initial_max_streams_uni = 2 * (uint64_t)CONTROL_STREAMS; // a peer may add some of unknown types
}

ngtcp2_ssize streams_write(Quic *quic, uint8_t *datagram, size_t capacity, ngtcp2_tstamp time) {
    if (quic->can_send_data && !streams_start(quic))
        return NGTCP2_ERR_CALLBACK_FAILURE;
    for (;;) {
        nghttp3_vec pieces[MOST_PIECES];
        int64_t stream = -1;
        int ends = 0;
        nghttp3_ssize count = 0;
        if (quic->http && ngtcp2_conn_get_max_data_left2(quic->transport) > 0)
            count = nghttp3_conn_writev_stream(quic->http, &stream, &ends, pieces, MOST_PIECES);
        if (count < 0)
            return fail(quic, count);
        ngtcp2_vec offered[MOST_PIECES];
        for (nghttp3_ssize i = 0; i < count; i++)
            offered[i] = (ngtcp2_vec){pieces[i].base, pieces[i].len};
        ngtcp2_ssize taken = -1;
        uint32_t flags = NGTCP2_WRITE_STREAM_FLAG_MORE | (ends ? NGTCP2_WRITE_STREAM_FLAG_FIN : 0);
        ngtcp2_ssize result = ngtcp2_conn_writev_stream(quic->transport, NULL, NULL, datagram, capacity,
                                                        &taken, flags, stream, offered, (size_t)count, time);
        bool is_message = stream >= 0 && ngtcp2_is_bidi_stream(stream);
        if (taken >= 0 && is_message) {
            cpu_count_bytes(&quic->connection->cpu, (size_t)taken);
            quic->messages_sent += ends && (uint64_t)taken == nghttp3_vec_len(pieces, (size_t)count);
        }
        if (taken >= 0 && check(quic, nghttp3_conn_add_write_offset(quic->http, stream, (size_t)taken)))
            return NGTCP2_ERR_CALLBACK_FAILURE;
        if (result == NGTCP2_ERR_STREAM_DATA_BLOCKED)
            nghttp3_conn_block_stream(quic->http, stream);
        else if (result == NGTCP2_ERR_STREAM_SHUT_WR)
            nghttp3_conn_shutdown_stream_write(quic->http, stream);
        else if (result != NGTCP2_ERR_WRITE_MORE)
            return result;
    }
}

nghttp3_nv streams_field(const char *name, const char *value) {
    return (nghttp3_nv){(const uint8_t *)name, (const uint8_t *)value, strlen(name), strlen(value), 0};
}
