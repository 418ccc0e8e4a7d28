#include "handshake.h"

#include <err.h>
#include <openssl/core_dispatch.h>
#include <openssl/err.h>
#include <shared.h>
#include <string.h>

#include "library.h"
#include "process.h"

enum { MESSAGE_HEADER_BYTES = 4, LEGACY_SESSION_ID_BYTES = 32 };
static const unsigned char PROTOCOLS[] = {2, 'h', '3'};

// OpenSSL reads in place, perhaps after ngtcp2 has taken its own buffer back.
struct Chunk {
    Chunk *next;
    ngtcp2_encryption_level level;
    size_t size;
    uint8_t bytes[];
};

// Marks an SSL that has outlived its Quic. As it is freed, it may still release a chunk.
static char detached;

// OpenSSL starts a write for each message.
static void log_message(Quic *quic, const unsigned char *bytes, size_t size) {
    Handshake *handshake = &quic->handshake;
    if (handshake->rest_of_message == 0 && size >= MESSAGE_HEADER_BYTES) {
        handshake->rest_of_message =
            MESSAGE_HEADER_BYTES + (size_t)(bytes[1] << 16 | bytes[2] << 8 | bytes[3]);
        char data[64];
        snprintf(data, sizeof data, "\"type\":%d,\"length\":%zu", bytes[0], handshake->rest_of_message);
        quic_log(quic, "tls_message_sent", data);
    }
    handshake->rest_of_message -= size;
}

static int send_bytes(SSL *ssl, const unsigned char *bytes, size_t size, size_t *taken, void *owner) {
    Quic *quic = owner;
    if (quic->logged)
        log_message(quic, bytes, size);
    quic->handshake.sent_bytes += *taken = size;
    return ngtcp2_conn_submit_crypto_data(quic->transport, quic->handshake.write_level, bytes, size) == 0;
}

static int lend_chunk(SSL *ssl, const unsigned char **bytes, size_t *size, void *owner) {
    const Handshake *handshake = &((Quic *)owner)->handshake;
    const Chunk *chunk = handshake->first;
    *bytes = chunk ? chunk->bytes : NULL;
    *size = chunk ? chunk->size : 0;
    return !chunk || chunk->level == handshake->read_level; // RFC 9001, 4.1.3
}

static void drop_chunk(Handshake *handshake) {
    Chunk *chunk = handshake->first;
    handshake->first = chunk->next;
    free(chunk);
}

static int release_chunk(SSL *ssl, size_t size, void *owner) {
    if (SSL_get_app_data(ssl) != &detached)
        drop_chunk(&((Quic *)owner)->handshake);
    return 1;
}

static int install_secret(SSL *ssl, uint32_t protection, int writes, const unsigned char *secret, size_t size,
                          void *owner) {
    Quic *quic = owner;
    ngtcp2_encryption_level level =
        protection == OSSL_RECORD_PROTECTION_LEVEL_EARLY       ? NGTCP2_ENCRYPTION_LEVEL_0RTT
        : protection == OSSL_RECORD_PROTECTION_LEVEL_HANDSHAKE ? NGTCP2_ENCRYPTION_LEVEL_HANDSHAKE
                                                               : NGTCP2_ENCRYPTION_LEVEL_1RTT;
    if (level != NGTCP2_ENCRYPTION_LEVEL_0RTT) // which carries no handshake messages
        *(writes ? &quic->handshake.write_level : &quic->handshake.read_level) = level;
    if (writes && level == NGTCP2_ENCRYPTION_LEVEL_1RTT && SSL_is_server(ssl))
        quic->can_send_data = true;
    return (writes ? ngtcp2_crypto_derive_and_install_tx_key : ngtcp2_crypto_derive_and_install_rx_key)(
               quic->transport, NULL, NULL, NULL, level, secret, size) == 0;
}

static int take_parameters(SSL *ssl, const unsigned char *bytes, size_t size, void *owner) {
    Quic *quic = owner;
    int fault = ngtcp2_conn_decode_and_set_remote_transport_params(quic->transport, bytes, size);
    if (fault)
        ngtcp2_conn_set_tls_error(quic->transport, fault);
    return !fault;
}

static int note_alert(SSL *ssl, unsigned char alert, void *owner) {
    ((Quic *)owner)->connection->transcript.sent.alert = alert;
    return 1;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *size,
                           const unsigned char *offered, unsigned offered_size, void *unused) {
    int result = SSL_select_next_proto((unsigned char **)chosen, size, PROTOCOLS, sizeof PROTOCOLS, offered,
                                       offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

void handshake_attach(Quic *quic) {
    static const OSSL_DISPATCH CALLS[] = {
        {OSSL_FUNC_SSL_QUIC_TLS_CRYPTO_SEND, (void (*)(void))send_bytes},
        {OSSL_FUNC_SSL_QUIC_TLS_CRYPTO_RECV_RCD, (void (*)(void))lend_chunk},
        {OSSL_FUNC_SSL_QUIC_TLS_CRYPTO_RELEASE_RCD, (void (*)(void))release_chunk},
        {OSSL_FUNC_SSL_QUIC_TLS_YIELD_SECRET, (void (*)(void))install_secret},
        {OSSL_FUNC_SSL_QUIC_TLS_GOT_TRANSPORT_PARAMS, (void (*)(void))take_parameters},
        {OSSL_FUNC_SSL_QUIC_TLS_ALERT, (void (*)(void))note_alert},
        OSSL_DISPATCH_END,
    };
    SSL *ssl = quic->connection->ssl;
    ngtcp2_conn_set_tls_native_handle(quic->transport, quic);
    SSL_CTX_set_alpn_select_cb(SSL_get_SSL_CTX(ssl), choose_protocol, NULL);
    if (!SSL_set_quic_tls_cbs(ssl, CALLS, quic) ||
        SSL_set_alpn_protos(ssl, PROTOCOLS, sizeof PROTOCOLS) != 0 ||
        (quic->connection->early && !SSL_set_quic_tls_early_data_enabled(ssl, 1)))
        errx(EXIT_FAILURE, "cannot set up TLS for QUIC: %s", library_error());
}

void handshake_release(Quic *quic) {
    SSL_set_app_data(quic->connection->ssl, &detached);
    while (quic->handshake.first)
        drop_chunk(&quic->handshake);
}

// QUIC's ClientHello has no session ID, and names the protocol and the transport parameters.
static void fill_hello(const Connection *connection, size_t parameter_bytes) {
    Hello hello = connection->context->hello;
    hello.bare_bytes +=
        EXTENSION_HEADER_BYTES + 2 + sizeof PROTOCOLS + EXTENSION_HEADER_BYTES + parameter_bytes;
    hello.bare_bytes -= LEGACY_SESSION_ID_BYTES;
    hello_fill(&hello, connection->ssl, connection->early);
}

int ngtcp2_crypto_set_local_transport_params(void *tls, const uint8_t *buf, size_t len) {
    Quic *quic = tls;
    if (len > sizeof quic->handshake.parameters)
        return -1;
    memcpy(quic->handshake.parameters, buf, len);
    if (!SSL_is_server(quic->connection->ssl))
        fill_hello(quic->connection, len);
    return SSL_set_quic_tls_transport_params(quic->connection->ssl, quic->handshake.parameters, len) ? 0 : -1;
}

int ngtcp2_crypto_set_remote_transport_params(ngtcp2_conn *conn, void *tls) {
    return ngtcp2_conn_get_remote_transport_params2(conn) ? 0 : -1; // take_parameters has set them
}

static bool finish(Quic *quic) {
    Connection *connection = quic->connection;
    const unsigned char *protocol;
    unsigned protocol_size;
    SSL_get0_alpn_selected(connection->ssl, &protocol, &protocol_size);
    if (protocol_size == 0) {
        connection->transcript.sent.alert = SSL_AD_NO_APPLICATION_PROTOCOL;
        connection_fail(connection, STATUS_TLS_ERROR, "the peer did not choose HTTP/3");
        return false;
    }
    if (connection->early && !SSL_is_server(connection->ssl) &&
        SSL_get_early_data_status(connection->ssl) != SSL_EARLY_DATA_ACCEPTED) {
        // The streams are gone, and the request is made afresh.
        nghttp3_conn_del(quic->http);
        quic->http = NULL;
        if (ngtcp2_conn_tls_early_data_rejected(quic->transport) != 0)
            return false;
    }
    connection->handshake_end_ns = cpu_finish_time_ns(&connection->cpu);
    quic->can_send_data = true;
    ngtcp2_conn_tls_handshake_completed(quic->transport);
    return true;
}

static bool only_waits(Connection *connection) {
    if (SSL_get_error(connection->ssl, 0) == SSL_ERROR_WANT_READ)
        return true;
    connection_fail_in_tls(connection);
    return false;
}

static bool advance(Quic *quic) {
    Connection *connection = quic->connection;
    ERR_clear_error(); // a packet that failed to decrypt is no failure of TLS
    if (!connection->handshake_end_ns) {
        do {
            if (SSL_do_handshake(connection->ssl) != 1)
                return only_waits(connection);
        } while (!SSL_is_init_finished(connection->ssl));
        if (!finish(quic))
            return false;
    }
    // Tickets come this way. Application data never does.
    return !SSL_read_ex(connection->ssl, &(char){0}, 1, &(size_t){0}) && only_waits(connection);
}

int ngtcp2_crypto_read_write_crypto_data(ngtcp2_conn *conn, ngtcp2_encryption_level encryption_level,
                                         const uint8_t *data, size_t datalen) {
    Quic *quic = ngtcp2_conn_get_tls_native_handle2(conn);
    Handshake *handshake = &quic->handshake;
    if (datalen > 0) {
        Chunk *chunk = resize(NULL, sizeof *chunk + datalen);
        *chunk = (Chunk){.level = encryption_level, .size = datalen};
        memcpy(chunk->bytes, data, datalen);
        *(handshake->first ? &handshake->last->next : &handshake->first) = chunk;
        handshake->last = chunk;
        handshake->received_bytes += datalen;
    }
    bool advanced = advance(quic);
    // The transcript has counted records, which OpenSSL only makes up here.
    quic->connection->transcript.sent.handshake_bytes = handshake->sent_bytes;
    quic->connection->transcript.received.handshake_bytes = handshake->received_bytes;
    return advanced ? 0 : -1;
}
