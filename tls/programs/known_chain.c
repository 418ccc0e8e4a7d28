#include "known_chain.h"

#include <stdbool.h>
#include <string.h>

#include "process.h"

typedef struct {
    X509 *parsed;
    unsigned char *der;
    long size;
} Certificate;

struct KnownChain {
    Certificate *certificates; // as the peer sent them
    int count;                 // 0 until a chain has been accepted
};

static const KnownChain *expected;

static X509 *find_parsed(const unsigned char *der, long size) {
    for (int i = 0; expected && i < expected->count; i++) {
        const Certificate *certificate = &expected->certificates[i];
        if (size > 0 && certificate->size == size && memcmp(certificate->der, der, (size_t)size) == 0)
            return certificate->parsed;
    }
    return NULL;
}

// Replaces libcrypto's, as libssl has no hook before it parses its peer's certificates.
X509 *d2i_X509(X509 **a, const unsigned char **in, long len) {
    X509 *parsed = a ? find_parsed(*in, len) : NULL;
    if (!parsed || !X509_up_ref(parsed))
        return (X509 *)ASN1_item_d2i((ASN1_VALUE **)a, in, len, ASN1_ITEM_rptr(X509));
    X509_free(*a);
    *in += len;
    return *a = parsed;
}

// Only the same bytes give the same objects.
static bool is_known(const KnownChain *known, const STACK_OF(X509) * sent) {
    if (known->count == 0 || sk_X509_num(sent) != known->count)
        return false;
    for (int i = 0; i < known->count; i++)
        if (sk_X509_value(sent, i) != known->certificates[i].parsed)
            return false;
    return true;
}

static void forget(KnownChain *known) {
    for (; known->count > 0; known->count--) {
        X509_free(known->certificates[known->count - 1].parsed);
        OPENSSL_free(known->certificates[known->count - 1].der);
    }
}

static void remember(KnownChain *known, const STACK_OF(X509) * sent) {
    forget(known);
    known->certificates = resize(known->certificates, (size_t)sk_X509_num(sent) * sizeof(Certificate));
    for (; known->count < sk_X509_num(sent); known->count++) {
        Certificate *certificate = &known->certificates[known->count];
        *certificate = (Certificate){.parsed = sk_X509_value(sent, known->count)};
        X509_up_ref(certificate->parsed);
        certificate->size = i2d_X509(certificate->parsed, &certificate->der);
    }
}

static int verify_unless_known(X509_STORE_CTX *check, void *known) {
    const STACK_OF(X509) *sent = X509_STORE_CTX_get0_untrusted(check); // with the leaf
    if (is_known(known, sent))
        return 1;
    int verdict = X509_verify_cert(check);
    if (verdict > 0)
        remember(known, sent);
    return verdict;
}

KnownChain *known_chain_attach(SSL_CTX *tls) {
    KnownChain *known = resize(NULL, sizeof *known);
    *known = (KnownChain){0};
    SSL_CTX_set_cert_verify_callback(tls, verify_unless_known, known);
    return known;
}

void known_chain_expect(const KnownChain *known) {
    expected = known;
}

void known_chain_free(KnownChain *known) {
    if (!known)
        return;
    expected = NULL;
    forget(known);
    free(known->certificates);
    free(known);
}
