#include "hello.h"

#include <err.h>
#include <string.h>

#include "library.h"
#include "process.h"

enum {
    SHARE_HEADER_BYTES = 4,                                   // RFC 8446, 4.2.8
    NAME_OVERHEAD_BYTES = EXTENSION_HEADER_BYTES + 2 + 1 + 2, // RFC 6066, 3
    // RFC 8446, 4.2.11: a list of one identity with its age, and a list of one binder.
    TICKET_OVERHEAD_BYTES = EXTENSION_HEADER_BYTES + 2 + 2 + 4 + 2 + 1 + SHA256_DIGEST_LENGTH,
};

static unsigned char zeros[MOST_CLIENT_HELLO];

Hello hello_parse(const char *text) {
    if (!text || strcasecmp(text, "lean") == 0)
        return (Hello){.kind = HELLO_LEAN};
    if (strcasecmp(text, "browser") == 0)
        return (Hello){.kind = HELLO_BROWSER};
    char *end;
    long size = strtol(text, &end, 10);
    if (*end || size < 1 || size > MOST_CLIENT_HELLO)
        errx(EXIT_BAD_INPUT, "--client-hello %s: write lean, browser, or bytes up to %d with no unit", text,
             MOST_CLIENT_HELLO);
    return (Hello){.kind = HELLO_SIZED, .size = (size_t)size};
}

// A connection's application data points to the end of its filling, which a retry must repeat unchanged.
// NOLINTBEGIN(readability-non-const-parameter): OpenSSL's prototype
static int add_filler(SSL *ssl, unsigned type, unsigned context, const unsigned char **bytes, size_t *size,
                      X509 *certificate, size_t depth, int *alert, void *unused) {
    (void)type, (void)context, (void)certificate, (void)depth, (void)alert, (void)unused;
    *bytes = zeros;
    *size = (size_t)((unsigned char *)SSL_get_app_data(ssl) - zeros);
    return 1;
}
// NOLINTEND(readability-non-const-parameter)

static size_t measure_bare_hello(SSL_CTX *tls) {
    SSL *ssl = SSL_new(tls);
    BIO *sent = BIO_new(BIO_s_mem()), *received = BIO_new(BIO_s_mem());
    if (!ssl || !sent || !received)
        errx(EXIT_FAILURE, "cannot make a connection: %s", library_error());
    SSL_set_bio(ssl, received, sent);
    SSL_set_app_data(ssl, zeros);
    if (SSL_get_error(ssl, SSL_connect(ssl)) != SSL_ERROR_WANT_READ)
        errx(EXIT_FAILURE, "cannot make a ClientHello: %s", library_error());
    size_t size = BIO_ctrl_pending(sent);
    SSL_free(ssl);
    return size;
}

void hello_set_up(Hello *hello, SSL_CTX *tls, const Group *const *shares, int share_count) {
    if (hello->kind == HELLO_LEAN)
        return;
    if (!SSL_CTX_add_custom_ext(tls, HELLO_FILLER_TYPE, SSL_EXT_CLIENT_HELLO, add_filler, NULL, NULL, NULL,
                                NULL))
        errx(EXIT_FAILURE, "cannot fill up the ClientHello: %s", library_error());
    hello->bare_bytes = measure_bare_hello(tls);
    if (hello->kind != HELLO_BROWSER)
        return;
    hello->size = BROWSER_BYTES_WITHOUT_SHARES;
    for (int i = 0; i < share_count; i++)
        hello->size += SHARE_HEADER_BYTES + shares[i]->client_share_bytes;
}

static size_t resumption_bytes(const SSL *ssl, bool early_data) {
    const SSL_SESSION *session = SSL_get0_session(ssl);
    if (!session)
        return 0;
    size_t ticket_bytes;
    SSL_SESSION_get0_ticket(session, NULL, &ticket_bytes);
    return TICKET_OVERHEAD_BYTES + ticket_bytes + (early_data ? EXTENSION_HEADER_BYTES : 0);
}

void hello_fill(const Hello *hello, SSL *ssl, bool early_data) {
    if (hello->kind == HELLO_LEAN)
        return;
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    size_t least = hello->bare_bytes + (name ? NAME_OVERHEAD_BYTES + strlen(name) : 0);
    if (hello->kind == HELLO_SIZED)
        least += resumption_bytes(ssl, early_data);
    if (hello->size < least)
        errx(EXIT_BAD_INPUT, "--client-hello: %zu bytes cannot hold this %sClientHello: give at least %zu",
             hello->size, SSL_get0_session(ssl) ? "resumed " : "", least);
    SSL_set_app_data(ssl, zeros + (hello->size - least));
}
