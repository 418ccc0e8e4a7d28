#include "quic.h"

#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cipher.h"
#include "clock.h"
#include "handshake.h"
#include "process.h"
#include "streams.h"

enum { FIRST_DRAW = 1000 }; // past the numbers with which the CPU model splits the same seed

static int qlog = -1;
static Batch outgoing;

// Connections may overlap, so each record names its own. ngtcp2 hands over whole records.
#define RECORD_START "\x1e{\"client_port\":%d,"

static void write_qlog(void *owner, uint32_t flags, const void *bytes, size_t size) {
    const Quic *quic = owner;
    if (size > 2 &&
        dprintf(qlog, RECORD_START "%.*s", quic->client_port, (int)size - 2, (const char *)bytes + 2) < 0)
        err(EXIT_FAILURE, "cannot write the qlog");
}

void quic_log(const Quic *quic, const char *name, const char *data) {
    if (quic->logged)
        dprintf(qlog, RECORD_START "\"time\":%" PRId64 ",\"name\":\"lastbyte:%s\",\"data\":{%s}}\n",
                quic->client_port, (quic->time_ns - quic->start_ns) / NS_PER_MS, name, data);
}

// ngtcp2 draws the packet numbers to skip, and BBR's waits. A scheduled connection's seed must repeat them.
static void draw(uint8_t *bytes, size_t count, const ngtcp2_rand_ctx *source) {
    Quic *quic = source->native_handle;
    if (!quic->connection->context->options->schedule) {
        cipher_random(bytes, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)split_seed(quic->connection->cpu.seed, FIRST_DRAW + quic->draws++);
}

static int make_id(ngtcp2_conn *transport, ngtcp2_cid *id, ngtcp2_stateless_reset_token *token, size_t size,
                   void *owner) {
    Quic *quic = owner;
    *id = quic->id;
    quic->id_count++;
    memcpy(id->data + ID_START_BYTES, &quic->id_count, sizeof quic->id_count);
    cipher_random(token->data, sizeof token->data);
    return 0;
}

// When the work so far is complete, as a CPU model may not have slept it off yet.
static ngtcp2_tstamp time_after_work(Quic *quic) {
    int64_t time_ns = quic->clock_ns + (int64_t)quic->connection->cpu.owed_ns;
    if (time_ns > quic->time_ns)
        quic->time_ns = time_ns;
    return (ngtcp2_tstamp)quic->time_ns;
}

// Once for a batch, whose datagrams leave together. In a guest that keeps real time it is a system call.
static ngtcp2_tstamp read_clock(Quic *quic) {
    quic->clock_ns = now_ns();
    return time_after_work(quic);
}

const Address *quic_address(const Address *address) {
    static const Address NOWHERE = {.ipv4.sin_family = AF_INET, .size = sizeof NOWHERE.ipv4};
    return address && address->any.sa_family != AF_UNIX ? address : &NOWHERE;
}

static void choose_settings(ngtcp2_settings *settings, Quic *quic) {
    const ArmOptions *arm = quic->connection->context->arm;
    ngtcp2_settings_default(settings);
    settings->initial_ts = (ngtcp2_tstamp)quic->start_ns;
    settings->cc_algo = strcmp(arm->congestion, "bbr") == 0    ? NGTCP2_CC_ALGO_BBR
                        : strcmp(arm->congestion, "reno") == 0 ? NGTCP2_CC_ALGO_RENO
                                                               : NGTCP2_CC_ALGO_CUBIC;
    settings->initial_datagrams = (uint64_t)arm->initcwnd;
    settings->amplification_factor = (uint64_t)arm->amplification_factor;
    settings->max_tx_udp_payload_size = (size_t)arm->datagram_size;
    settings->no_tx_udp_payload_size_shaping = settings->no_pmtud = true;
    settings->rand_ctx.native_handle = quic;
    settings->qlog_write = quic->logged ? write_qlog : NULL;
}

QuicSetup quic_prepare(Quic *quic, Connection *connection, const Address *remote, int client_port) {
    const Options *options = connection->context->options;
    *quic = (Quic){.connection = connection,
                   .id.datalen = ID_BYTES,
                   .client_port = client_port,
                   .pacer.from_initial_rtt = connection->context->arm->initial_pacing,
                   .logged = options->qlog && remote->any.sa_family != AF_UNIX,
                   .start_ns = now_ns()};
    if (quic->logged && qlog < 0)
        qlog = open(options->qlog, O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (quic->logged && qlog < 0)
        err(EXIT_BAD_INPUT, "--qlog %s", options->qlog);
    connection_resume(connection);
    cipher_random(quic->id.data, ID_START_BYTES);
    ngtcp2_ccerr_set_application_error(&quic->farewell, NGHTTP3_H3_NO_ERROR, NULL, 0);
    const Address *local = quic_address(NULL), *far = quic_address(remote);
    ngtcp2_path_storage_init(&quic->path, &local->any, local->size, &far->any, far->size, NULL);

    QuicSetup setup = {.callbacks = {
                           .client_initial = ngtcp2_crypto_client_initial_cb,
                           .recv_client_initial = ngtcp2_crypto_recv_client_initial_cb,
                           .recv_crypto_data = ngtcp2_crypto_recv_crypto_data_cb,
                           .recv_retry = ngtcp2_crypto_recv_retry_cb,
                           .version_negotiation = ngtcp2_crypto_version_negotiation_cb,
                           .encrypt = ngtcp2_crypto_encrypt_cb,
                           .decrypt = ngtcp2_crypto_decrypt_cb,
                           .hp_mask = ngtcp2_crypto_hp_mask_cb,
                           .update_key = ngtcp2_crypto_update_key_cb,
                           .delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb,
                           .delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb,
                           .get_path_challenge_data2 = ngtcp2_crypto_get_path_challenge_data2_cb,
                           .get_new_connection_id2 = make_id,
                           .rand = draw,
                       }};
    choose_settings(&setup.settings, quic);
    ngtcp2_transport_params_default(&setup.parameters);
    setup.parameters.max_udp_payload_size = MOST_DATAGRAM_SIZE;
    streams_prepare(&setup, options->role);
    return setup;
}

void quic_attach(Quic *quic, int result) {
    if (result != 0)
        errx(EXIT_FAILURE, "cannot make a connection: %s", ngtcp2_strerror(result));
    handshake_attach(quic);
}

void quic_release(Quic *quic) {
    nghttp3_conn_del(quic->http);
    ngtcp2_conn_del(quic->transport);
    handshake_release(quic);
}

static void flush(Quic *quic) {
    if (outgoing.count == 0)
        return;
    cpu_settle(&quic->connection->cpu);
    int fault = datagrams_send(quic->connection->socket, &outgoing);
    // A server learns that its client has gone from a close or from silence.
    if (fault && !quic->peer && !quic->is_over) {
        connection_fail_with_errno(quic->connection, fault);
        quic->is_over = true;
    }
}

void quic_close(Quic *quic) {
    if (quic->is_over)
        return;
    quic->is_over = true;
    ngtcp2_ssize size = ngtcp2_conn_write_connection_close(
        quic->transport, NULL, NULL, *outgoing.bytes, MOST_DATAGRAM_SIZE, &quic->farewell, read_clock(quic));
    if (size > 0)
        datagrams_add(&outgoing, (size_t)size, quic->peer);
    flush(quic);
}

// A close without an error is for the caller to judge.
static void note_peers_close(Quic *quic) {
    const ngtcp2_ccerr *reason = ngtcp2_conn_get_ccerr2(quic->transport);
    bool of_transport = reason->type == NGTCP2_CCERR_TYPE_TRANSPORT;
    if (of_transport && (reason->error_code & ~UINT64_C(0xff)) == NGTCP2_CRYPTO_ERROR) {
        int alert = quic->connection->transcript.received.alert = (uint8_t)reason->error_code;
        connection_fail(quic->connection, STATUS_ALERT, SSL_alert_desc_string_long(alert));
    } else if (reason->error_code != NGTCP2_NO_ERROR &&
               reason->error_code != (of_transport ? NGTCP2_APPLICATION_ERROR : NGHTTP3_H3_NO_ERROR)) {
        connection_fail(quic->connection, STATUS_RESET, "the peer closed with an error");
    }
}

static void end(Quic *quic, int fault) {
    Connection *connection = quic->connection;
    if (fault == NGTCP2_ERR_DRAINING)
        note_peers_close(quic);
    else if (fault != NGTCP2_ERR_IDLE_CLOSE)
        connection_fail(connection, STATUS_NETWORK_ERROR, ngtcp2_strerror(fault));
    if (fault == NGTCP2_ERR_DRAINING || fault == NGTCP2_ERR_IDLE_CLOSE || fault == NGTCP2_ERR_DROP_CONN)
        quic->is_over = true;
    else if (connection->transcript.sent.alert)
        ngtcp2_ccerr_set_tls_alert(&quic->farewell, (uint8_t)connection->transcript.sent.alert, NULL, 0);
    else if (quic->farewell.error_code == NGHTTP3_H3_NO_ERROR)
        ngtcp2_ccerr_set_liberr(&quic->farewell, fault, NULL, 0);
    quic_close(quic);
}

void quic_read(Quic *quic, const uint8_t *datagram, size_t size) {
    if (quic->is_over || size == 0)
        return;
    quic->heard = true;
    connection_resume(quic->connection);
    int fault =
        ngtcp2_conn_read_pkt(quic->transport, &quic->path.path, NULL, datagram, size, read_clock(quic));
    if (fault)
        end(quic, fault);
}

static ngtcp2_ssize write_datagram(Quic *quic, uint8_t *datagram) {
    const ArmOptions *arm = quic->connection->context->arm;
    ngtcp2_tstamp time = time_after_work(quic);
    ngtcp2_conn_pace(quic->transport, &quic->pacer, time);
    ngtcp2_ssize size = streams_write(quic, datagram, (size_t)arm->datagram_size, time);
    if (quic->heard || size < 0)
        return size;
    if (size == 0 && quic->first_flight_bytes < arm->initial_padding)
        size = ngtcp2_conn_write_padding(quic->transport, datagram, (size_t)arm->datagram_size, time);
    quic->first_flight_bytes += size;
    return size;
}

static void time_amplification_limit(Quic *quic) {
    if (quic->limited_since_ns)
        quic->limited_ns += quic->time_ns - quic->limited_since_ns;
    bool limited =
        ngtcp2_conn_is_amplification_limited(quic->transport, quic->requests > quic->messages_sent);
    quic->limited_since_ns = limited ? quic->time_ns : 0;
    if (limited)
        quic_log(quic, "amplification_limited", "");
}

void quic_send(Quic *quic) {
    if (quic->is_over)
        return;
    connection_resume(quic->connection);
    ngtcp2_tstamp time = read_clock(quic);
    ngtcp2_ssize result = 0;
    if (quic_expiry_ns(quic) <= quic->time_ns)
        result = ngtcp2_conn_handle_expiry(quic->transport, time);
    while (result >= 0 && !quic->is_over &&
           (result = write_datagram(quic, outgoing.bytes[outgoing.count])) > 0) {
        datagrams_add(&outgoing, (size_t)result, quic->peer);
        // A batch's encryption does not overlap its transmission, so a slower CPU gets smaller batches.
        if (outgoing.count == BATCH_DATAGRAMS ||
            outgoing.count * quic->connection->cpu.slowdown >= BATCH_DATAGRAMS) {
            flush(quic);
            connection_resume(quic->connection);
            read_clock(quic);
        }
    }
    time_amplification_limit(quic);
    flush(quic);
    if (result < 0)
        end(quic, (int)result);
    cpu_settle(&quic->connection->cpu);
}

int64_t quic_expiry_ns(const Quic *quic) {
    ngtcp2_tstamp expiry = ngtcp2_conn_get_expiry2(quic->transport);
    return expiry > INT64_MAX ? INT64_MAX : (int64_t)expiry;
}

int quic_lost_packets(const Quic *quic) {
    ngtcp2_conn_info info;
    ngtcp2_conn_get_conn_info2(quic->transport, &info);
    return (int)info.pkt_lost;
}
