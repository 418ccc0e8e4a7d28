#include "report.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <openssl/provider.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "deadline.h"
#include "groups.h"
#include "mtc.h"

static const char *const STATUS_NAMES[STATUS_COUNT] = {
    [STATUS_OK] = "ok",
    [STATUS_TIMEOUT] = "timeout",
    [STATUS_REFUSED] = "refused",
    [STATUS_RESET] = "reset",
    [STATUS_NETWORK_ERROR] = "network_error",
    [STATUS_CLOSED] = "closed",
    [STATUS_INTERRUPTED] = "interrupted",
    [STATUS_UNTRUSTED_CERTIFICATE] = "untrusted_certificate",
    [STATUS_EXPIRED_CERTIFICATE] = "expired_certificate",
    [STATUS_WRONG_NAME] = "wrong_name",
    [STATUS_ALERT] = "alert",
    [STATUS_TLS_ERROR] = "tls_error",
    [STATUS_BAD_HTTP] = "bad_http",
    [STATUS_HTTP_ERROR] = "http_error",
    [STATUS_SHORT_BODY] = "short_body",
    [STATUS_WRONG_LENGTH] = "wrong_length",
};

// How long a stopped server waits for a reader that takes nothing. The signal comes every 10 ms.
enum { MAX_INTERRUPTIONS = 200 };
enum { SMALL_BODY_BYTES = 1024 * 1024 };

// stdio would drop its buffer when the deadline's signal interrupts a write to a full pipe.
static ssize_t write_patiently(void *unused, const char *bytes, size_t size) {
    (void)unused;
    size_t written = 0;
    for (int interruptions = 0; written < size;) {
        ssize_t count = write(STDOUT_FILENO, bytes + written, size - written);
        if (count >= 0)
            written += (size_t)count;
        else if (errno != EINTR || (deadline_forced() && ++interruptions > MAX_INTERRUPTIONS))
            break;
    }
    if (written < size) {
        warn("cannot write to standard output");
        _exit(EXIT_FAILURE); // exit would flush again
    }
    return (ssize_t)size;
}

void report_set_up(void) {
    stdout = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_patiently});
    if (!stdout)
        err(EXIT_FAILURE, "cannot write to standard output");
}

void report_string(const char *text) {
    putchar('"');
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            printf("\\u%04x", *text);
        else
            putchar(*text);
    }
    putchar('"');
}

void report_text(const char *name, const char *text) {
    printf(",\"%s\":%s", name, text ? "" : "null");
    if (text)
        report_string(text);
}

void report_count(const char *name, int64_t count) {
    printf(",\"%s\":%" PRId64, name, count);
}

void report_flag(const char *name, bool flag) {
    printf(",\"%s\":%s", name, flag ? "true" : "false");
}

void report_ms(const char *name, int64_t duration_ns) {
    if (duration_ns < 0)
        report_text(name, NULL);
    else
        printf(",\"%s\":%" PRId64 ".%06" PRId64, name, duration_ns / NS_PER_MS, duration_ns % NS_PER_MS);
}

static void report_peer_key(const SSL *ssl) {
    const X509 *leaf = SSL_get0_peer_certificate(ssl);
    const EVP_PKEY *key = leaf ? X509_get0_pubkey(leaf) : NULL;
    const char *name = key ? EVP_PKEY_get0_type_name(key) : NULL;
    char sized[32];
    if (key && EVP_PKEY_is_a(key, "ED25519")) {
        name = "Ed25519";
    } else if (key && EVP_PKEY_is_a(key, "RSA-PSS")) {
        snprintf(sized, sizeof sized, "RSA-PSS-%d", EVP_PKEY_get_bits(key));
        name = sized;
    } else if (key && (EVP_PKEY_is_a(key, "RSA") || EVP_PKEY_is_a(key, "EC"))) {
        snprintf(sized, sizeof sized, EVP_PKEY_is_a(key, "RSA") ? "RSA-%d" : "ECDSA-P%d",
                 EVP_PKEY_get_bits(key));
        name = sized;
    }
    report_text("signature", name);
}

// The provider that holds the client's key share did the key exchange.
static void report_key_exchange(SSL *ssl) {
    EVP_PKEY *share = NULL;
    if (SSL_is_server(ssl))
        SSL_get_peer_tmp_key(ssl, &share);
    else
        SSL_get_tmp_key(ssl, &share);
    const OSSL_PROVIDER *provider = share ? EVP_PKEY_get0_provider(share) : NULL;
    const char *name = provider ? OSSL_PROVIDER_get0_name(provider) : NULL;
    const Group *group = share && SSL_get0_group_name(ssl) ? group_find(SSL_get0_group_name(ssl)) : NULL;
    report_text("group", group ? group->name : NULL);
    report_text("provider", name && strcmp(name, "default") == 0 ? "openssl" : name);
    EVP_PKEY_free(share);
}

static void report_handshake(const Connection *connection) {
    const Transcript *transcript = &connection->transcript;
    SSL *ssl = connection->ssl;
    const Direction *up = SSL_is_server(ssl) ? &transcript->received : &transcript->sent;
    const Direction *down = SSL_is_server(ssl) ? &transcript->sent : &transcript->received;
    report_key_exchange(ssl);
    report_peer_key(ssl);
    report_text("certificate_form", mtc_peer_form(ssl));
    report_count("chain_bytes", (int64_t)transcript->received.chain_bytes);
    report_flag("hello_retry", transcript->client_hellos > 1);
    report_flag("resumed", SSL_session_reused(ssl));
    report_flag("early_data_accepted", SSL_get_early_data_status(ssl) == SSL_EARLY_DATA_ACCEPTED);
    report_count("tickets", transcript->tickets);
    report_count("handshake_bytes_up", (int64_t)up->handshake_bytes);
    report_count("handshake_bytes_down", (int64_t)down->handshake_bytes);
}

void report_begin(const Connection *connection, int port, int retransmits) {
    const Transcript *transcript = &connection->transcript;
    printf("{\"status\":\"%s\"", STATUS_NAMES[connection->status]);
    if (connection->status != STATUS_OK) {
        report_text("error", connection->error);
        report_flag("transport_failed", connection_transport_failed(connection));
    }
    if (transcript->sent.alert)
        report_text("alert_sent", SSL_alert_desc_string_long(transcript->sent.alert));
    if (transcript->received.alert)
        report_text("alert_received", SSL_alert_desc_string_long(transcript->received.alert));
    report_count("port", port);
    if (connection->context->arm->quic)
        report_text("transport", "quic");
    // A server has made its choices once it has answered, even if the client's last flight never comes.
    if (SSL_is_server(connection->ssl) ? transcript->sent.handshake_bytes > 0
                                       : connection->handshake_end_ns > 0)
        report_handshake(connection);
    report_count("retransmits", retransmits);
    report_ms("cpu_ms", (int64_t)cpu_total_ns(&connection->cpu));
    if (!connection->context->options->steps)
        return;
    printf(",\"steps_ns\":");
    for (Step step = STEP_START; step < STEP_COUNT; step++)
        printf("%c\"%s\":%.0f", step ? ',' : '{', STEP_NAMES[step], connection->cpu.spent_ns[step]);
    putchar('}');
}

void report_end(const Connection *connection, int64_t body_bytes) {
    puts("}");
    if (!connection->context->arm->shortcuts || body_bytes > SMALL_BODY_BYTES)
        fflush(stdout);
}
