#include "steady_sizes.h"

#include <openssl/asn1.h>

enum {
    // The message's header, the algorithm and the signature's length (RFC 8446, 4.4.3), and the record's
    // type.
    BYTES_BESIDE_SIGNATURE = 4 + 2 + 2 + 1,
    AGE_TAG = 14,           // of a ticket's random offset to its age, in OpenSSL's ssl_asn1.c
    LONGEST_AGE_BYTES = 7,  // an INTEGER of 32 bits
    TICKET_BLOCK_BYTES = 16 // tickets are encrypted with AES-CBC
};

// By the record's own padding (RFC 8446, 5.4).
static size_t pad_signature(SSL *ssl, int type, size_t size, void *unused) {
    (void)unused;
    OSSL_HANDSHAKE_STATE state = SSL_get_state(ssl);
    if (type != SSL3_RT_HANDSHAKE || (state != TLS_ST_SW_CERT_VRFY && state != TLS_ST_CW_CERT_VRFY))
        return 0;
    size_t longest = BYTES_BESIDE_SIGNATURE + (size_t)EVP_PKEY_get_size(SSL_get_privatekey(ssl));
    return longest > size ? longest - size : 0;
}

static long age_bytes(const unsigned char *session, long size) {
    const unsigned char *end = session + size;
    long length = 0;
    int tag = 0, class = 0;
    ASN1_get_object(&session, &length, &tag, &class, size);
    for (; session < end; session += length) {
        ASN1_get_object(&session, &length, &tag, &class, end - session);
        if (class == V_ASN1_CONTEXT_SPECIFIC && tag == AGE_TAG)
            return length;
    }
    return LONGEST_AGE_BYTES;
}

// If a short offset would save the ticket a block, one byte of our own data brings it back.
static int pad_ticket(SSL *ssl, void *unused) {
    (void)unused;
    SSL_SESSION *session = SSL_get0_session(ssl);
    unsigned char *encoded = NULL;
    long size = SSL_SESSION_set1_ticket_appdata(session, NULL, 0) ? i2d_SSL_SESSION(session, &encoded) : 0;
    if (size <= 0)
        return 0;
    long longest = size + LONGEST_AGE_BYTES - age_bytes(encoded, size);
    OPENSSL_clear_free(encoded, (size_t)size);
    return size / TICKET_BLOCK_BYTES == longest / TICKET_BLOCK_BYTES ||
           SSL_SESSION_set1_ticket_appdata(session, "", 1);
}

void steady_sizes_attach(SSL_CTX *tls) {
    const EVP_PKEY *key = SSL_CTX_get0_privatekey(tls);
    if (key && EVP_PKEY_is_a(key, "EC"))
        SSL_CTX_set_record_padding_callback(tls, pad_signature);
    SSL_CTX_set_session_ticket_cb(tls, pad_ticket, NULL, NULL);
}
