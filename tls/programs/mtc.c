#include "mtc.h"

#include <err.h>
#include <inttypes.h>
#include <string.h>

#include "mtc_trust.h"
#include "pem.h"
#include "process.h"

// draft-ietf-tls-trust-anchor-ids. The code point is provisional.
enum {
    TRUST_ANCHORS = 0xca34,
    PLACES = SSL_EXT_TLS1_3_ONLY | SSL_EXT_CLIENT_HELLO | SSL_EXT_TLS1_3_ENCRYPTED_EXTENSIONS |
        SSL_EXT_TLS1_3_CERTIFICATE,
    MAX_LIST_BYTES = 4096,
};
// Below a CA's ID: one landmark, or the group of a landmark, those before it and the CA itself.
typedef enum { CA_ITSELF, ONE_LANDMARK, LANDMARK_GROUP } Branch;

typedef struct {
    uint8_t list[MAX_LIST_BYTES]; // the IDs that a client trusts, or that a server has
    size_t list_bytes;
    MtcTrust trust; // the client's; the rest is the server's
    char ca[MTC_ID_TEXT_BYTES];
    X509 *landmark_form;
    Landmark landmark;
} Anchors;

// A connection's slot holds the client's reason for refusing, or is set if the server has a listed anchor.
static int anchors_slot = -1, connection_slot = -1;
static int (*stock_security)(const SSL *, const SSL_CTX *, int, int, int, void *, void *);

static bool has_proof(const X509 *certificate) {
    const X509_ALGOR *algorithm;
    char oid[32];
    X509_get0_signature(NULL, &algorithm, certificate);
    return OBJ_obj2txt(oid, sizeof oid, algorithm->algorithm, 1) > 0 && !strcmp(oid, "1.3.6.1.5.5.7.6.67");
}

// The caller frees `*der`, into which `mtc` points.
static const char *parse(const X509 *certificate, unsigned char **der, Mtc *mtc) {
    *der = NULL;
    int size = i2d_X509(certificate, der);
    return mtc_parse((Span){*der, size > 0 ? (size_t)size : 0}, mtc);
}

static void list_id(Anchors *anchors, Span ca, Branch branch, const Landmark *landmark) {
    if (anchors->list_bytes + 1 + MTC_MAX_ID_BYTES > MAX_LIST_BYTES)
        errx(EXIT_BAD_INPUT, "--ca holds too many Merkle Tree CAs to list in a ClientHello: give fewer");
    uint8_t *length = anchors->list + anchors->list_bytes, *end = mempcpy(length + 1, ca.bytes, ca.size);
    if (branch != CA_ITSELF)
        end = mtc_put_id_number(mtc_put_id_number(mtc_put_id_number(end, branch), landmark->log),
                                landmark->number);
    *length = (uint8_t)(end - length - 1);
    anchors->list_bytes = (size_t)(end - anchors->list);
    anchors->list[0] = (uint8_t)((anchors->list_bytes - 2) >> 8);
    anchors->list[1] = (uint8_t)(anchors->list_bytes - 2);
}

// The rest of `id` after `prefix`, or NULL.
static const char *after(const char *id, const char *prefix) {
    return id && !strncmp(id, prefix, strlen(prefix)) ? id + strlen(prefix) : NULL;
}

static bool covers_landmark(const char *below_ca, const Landmark *landmark) {
    char one[64], group[64], *end;
    snprintf(one, sizeof one, ".%d.%" PRIu64 ".%" PRIu64, ONE_LANDMARK, landmark->log, landmark->number);
    snprintf(group, sizeof group, ".%d.%" PRIu64 ".", LANDMARK_GROUP, landmark->log);
    const char *newest = after(below_ca, group);
    return !strcmp(below_ca, one) || (newest && strtoull(newest, &end, 10) >= landmark->number && !*end);
}

static bool choose_form(SSL *ssl, Anchors *anchors, Span extension) {
    Span list, id;
    if (!span_take_vector(&extension, 2, &list) || extension.size)
        return false;
    while (list.size) {
        char text[MTC_ID_TEXT_BYTES];
        if (!span_take_vector(&list, 1, &id) || !id.size)
            return false;
        const char *below_ca = mtc_id_text(id, text) ? after(text, anchors->ca) : NULL;
        bool fresh = below_ca && anchors->landmark_form && covers_landmark(below_ca, &anchors->landmark);
        if (fresh && !SSL_use_certificate(ssl, anchors->landmark_form))
            return false;
        if (fresh || (below_ca && (!*below_ca || after(below_ca, ".2."))))
            SSL_set_ex_data(ssl, connection_slot, anchors);
    }
    return true;
}

static int read_extension(SSL *ssl, unsigned type, unsigned place, const unsigned char *bytes, size_t size,
                          X509 *certificate, size_t depth, int *alert, void *anchors) {
    (void)type, (void)certificate;
    *alert = SSL_AD_DECODE_ERROR;
    if (place == SSL_EXT_CLIENT_HELLO)
        return choose_form(ssl, anchors, (Span){bytes, size});
    // The server's own list is for a second try, which we never make.
    return place != SSL_EXT_TLS1_3_CERTIFICATE || (!size && !depth);
}

// NOLINTBEGIN(readability-non-const-parameter): OpenSSL's prototype
static int add_extension(SSL *ssl, unsigned type, unsigned place, const unsigned char **bytes, size_t *size,
                         X509 *certificate, size_t depth, int *alert, void *argument) {
    (void)type, (void)certificate, (void)alert;
    const Anchors *anchors = argument;
    *bytes = anchors->list;
    *size = place == SSL_EXT_TLS1_3_CERTIFICATE ? 0 : anchors->list_bytes;
    if (!SSL_is_server(ssl))
        return place == SSL_EXT_CLIENT_HELLO;
    if (place == SSL_EXT_TLS1_3_CERTIFICATE) // says that the certificate is one that was asked for
        return !depth && SSL_get_ex_data(ssl, connection_slot);
    return !SSL_session_reused(ssl);
}
// NOLINTEND(readability-non-const-parameter)

static void free_anchors(void *tls, void *held, CRYPTO_EX_DATA *all, int slot, long number, void *pointer) {
    (void)tls, (void)all, (void)slot, (void)number, (void)pointer;
    Anchors *anchors = held;
    if (!anchors)
        return;
    mtc_trust_release(&anchors->trust);
    X509_free(anchors->landmark_form);
    free(anchors);
}

static Anchors *attach(SSL_CTX *tls) {
    if (anchors_slot < 0) {
        anchors_slot = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, free_anchors);
        connection_slot = SSL_get_ex_new_index(0, NULL, NULL, NULL, NULL);
    }
    Anchors *anchors = resize(NULL, sizeof *anchors);
    *anchors = (Anchors){.list_bytes = 2};
    if (!SSL_CTX_set_ex_data(tls, anchors_slot, anchors) ||
        !SSL_CTX_add_custom_ext(tls, TRUST_ANCHORS, PLACES, add_extension, NULL, anchors, read_extension,
                                anchors))
        errx(EXIT_FAILURE, "cannot add the trust_anchors extension: %s", library_error());
    return anchors;
}

// OpenSSL takes a signature algorithm that it does not know for a weak one.
static int allow_proofs(const SSL *ssl, const SSL_CTX *tls, int question, int bits, int nid, void *subject,
                        void *argument) {
    return (question == SSL_SECOP_CA_MD && has_proof(subject)) ||
           stock_security(ssl, tls, question, bits, nid, subject, argument);
}

static void add_landmark_form(Anchors *anchors, const Library *library, const ArmOptions *arm, X509 *leaf) {
    STACK_OF(X509) *certificates = pem_read_certificates(library, "--landmark-cert", arm->landmark_cert);
    anchors->landmark_form = sk_X509_shift(certificates);
    sk_X509_pop_free(certificates, X509_free);
    Landmarks landmarks = landmarks_read(arm->landmarks);
    unsigned char *der;
    Mtc mtc;
    const char *fault = parse(anchors->landmark_form, &der, &mtc);
    const Landmark *landmark = fault ? NULL : landmarks_find(&landmarks, &mtc);
    if (!landmark)
        errx(EXIT_BAD_INPUT, "--landmark-cert %s: %s", arm->landmark_cert,
             fault ? fault : "its subtree is not in --landmarks: name the file that numbers it");
    if (strcmp(landmark->ca, anchors->ca) != 0 ||
        X509_PUBKEY_eq(X509_get_X509_PUBKEY(leaf), X509_get_X509_PUBKEY(anchors->landmark_form)) != 1)
        errx(EXIT_BAD_INPUT, "--landmark-cert %s: give one with the key and the CA of --cert",
             arm->landmark_cert);
    anchors->landmark = *landmark;
    list_id(anchors, mtc.ca_id, ONE_LANDMARK, landmark);
    free(landmarks.each);
    OPENSSL_free(der);
}

void mtc_serve(SSL_CTX *tls, const Library *library, const ArmOptions *arm, X509 *leaf) {
    if (arm->landmark_cert ? !has_proof(leaf) : arm->landmarks != NULL)
        errx(EXIT_BAD_INPUT,
             "--landmark-cert and --landmarks go together, with the standalone form in --cert");
    if (!has_proof(leaf))
        return;
    stock_security = SSL_CTX_get_security_callback(tls);
    SSL_CTX_set_security_callback(tls, allow_proofs);
    unsigned char *der;
    Mtc mtc;
    const char *fault = parse(leaf, &der, &mtc);
    if (fault)
        errx(EXIT_BAD_INPUT, "--cert %s: %s", arm->cert, fault);
    Anchors *anchors = attach(tls);
    mtc_id_text(mtc.ca_id, anchors->ca);
    if (arm->landmark_cert)
        add_landmark_form(anchors, library, arm, leaf);
    list_id(anchors, mtc.ca_id, CA_ITSELF, NULL);
    OPENSSL_free(der);
}

// Once its proof holds, the leaf is its own anchor, and OpenSSL checks its name, dates, purpose and key.
static int verify_as_anchor(X509_STORE_CTX *check, X509 *leaf) {
    STACK_OF(X509) *proven = sk_X509_new_null();
    X509_STORE_CTX_set0_trusted_stack(check, proven);
    int verdict = sk_X509_push(proven, leaf) > 0 && X509_verify_cert(check) > 0;
    X509_STORE_CTX_set0_trusted_stack(check, NULL);
    sk_X509_free(proven);
    return verdict;
}

static int verify(X509_STORE_CTX *check, void *trust) {
    X509 *leaf = X509_STORE_CTX_get0_cert(check);
    if (!has_proof(leaf))
        return X509_verify_cert(check);
    unsigned char *der;
    Mtc mtc;
    const char *fault = parse(leaf, &der, &mtc);
    if (!fault)
        fault = mtc_trust_check(trust, &mtc, X509_STORE_CTX_get0_param(check));
    OPENSSL_free(der);
    if (!fault)
        return verify_as_anchor(check, leaf);
    SSL *ssl = X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx());
    SSL_set_ex_data(ssl, connection_slot, (void *)fault);
    X509_STORE_CTX_set_error(check, X509_V_ERR_CERT_UNTRUSTED);
    return 0;
}

// A CA is listed by its newest landmark, or else by its own ID.
static void list_ca(Anchors *anchors, Span id) {
    const Landmarks *landmarks = &anchors->trust.landmarks;
    const Landmark *newest = NULL;
    char ca[MTC_ID_TEXT_BYTES];
    mtc_id_text(id, ca);
    for (size_t i = 0; i < landmarks->count; i++) {
        const Landmark *each = &landmarks->each[i];
        if (!strcmp(each->ca, ca) && (!newest || each->log > newest->log ||
                                      (each->log == newest->log && each->number > newest->number)))
            newest = each;
    }
    list_id(anchors, id, newest ? LANDMARK_GROUP : CA_ITSELF, newest);
}

void mtc_ask(SSL_CTX *tls, const Library *library, const ArmOptions *arm, STACK_OF(X509) * trusted) {
    MtcTrust trust = mtc_trust_take(library, trusted, arm->landmarks);
    if (!trust.count) {
        mtc_trust_release(&trust);
        return;
    }
    Anchors *anchors = attach(tls);
    anchors->trust = trust;
    for (size_t i = 0; i < trust.count; i++)
        if (trust.cosigners[i].is_ca)
            list_ca(anchors, trust.cosigners[i].id);
    SSL_CTX_set_cert_verify_callback(tls, verify, &anchors->trust);
}

bool mtc_is_asked(const SSL_CTX *tls) {
    const Anchors *anchors = anchors_slot < 0 ? NULL : SSL_CTX_get_ex_data(tls, anchors_slot);
    return anchors && anchors->trust.count;
}

const char *mtc_refusal(const SSL *ssl) {
    return connection_slot < 0 || SSL_is_server(ssl) ? NULL : SSL_get_ex_data(ssl, connection_slot);
}

const char *mtc_peer_form(const SSL *ssl) {
    const X509 *leaf = SSL_session_reused(ssl) ? NULL : SSL_get0_peer_certificate(ssl);
    if (!leaf || !has_proof(leaf))
        return leaf ? "x509" : NULL;
    unsigned char *der;
    Mtc mtc;
    bool parsed = !parse(leaf, &der, &mtc);
    OPENSSL_free(der);
    return !parsed ? NULL : mtc.cosignatures.size ? "mtc-standalone" : "mtc-landmark";
}
