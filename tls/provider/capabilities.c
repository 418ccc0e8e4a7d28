// What the provider tells libssl: its TLS groups and signature algorithms (provider-base(7)).
#include "schemes/scheme.h"

#include <openssl/core_names.h>
#include <openssl/params.h>
#include <openssl/prov_ssl.h>
#include <string.h>
#include <strings.h>

// For a protocol version, 0 means no limit and -1 that the protocol is not supported.
#define ANY_VERSION 0
#define NO_VERSION (-1)

typedef struct {
    const Scheme *scheme;
    const char *tls_name;
    unsigned code_point;
    const char *oid;
} Entry;

// libssl drops a stock entry whose keys now come from us, so x25519 and ML-DSA must be announced again.
#define GROUP(scheme, name, code_point) {&(scheme), name, code_point, NULL},
static const Entry groups[] = {PROVIDER_GROUPS(GROUP){0}};

// In OpenSSL's order, which libssl keeps in the ClientHello.
#define SIGNATURE(scheme, name, code_point, oid) {&(scheme), name, code_point, oid},
static const Entry signature_algorithms[] = {PROVIDER_SIGNATURES(SIGNATURE){0}};

static OSSL_PARAM text(const char *name, const char *value) {
    return OSSL_PARAM_construct_utf8_string(name, (char *)value, 0);
}

static int announce_group(Entry group, OSSL_CALLBACK *callback, void *argument) {
    unsigned is_kem = group.scheme != &x25519, security_bits = group.scheme->security_bits;
    int min_tls = is_kem ? TLS1_3_VERSION : TLS1_VERSION, max_tls = ANY_VERSION;
    int min_dtls = is_kem ? NO_VERSION : DTLS1_VERSION, max_dtls = is_kem ? NO_VERSION : ANY_VERSION;
    OSSL_PARAM params[] = {
        text(OSSL_CAPABILITY_TLS_GROUP_NAME, group.tls_name),
        text(OSSL_CAPABILITY_TLS_GROUP_NAME_INTERNAL, group.scheme->name),
        text(OSSL_CAPABILITY_TLS_GROUP_ALG, group.scheme->name),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_ID, &group.code_point),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_SECURITY_BITS, &security_bits),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_IS_KEM, &is_kem),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MIN_TLS, &min_tls),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MAX_TLS, &max_tls),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MIN_DTLS, &min_dtls),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MAX_DTLS, &max_dtls),
        OSSL_PARAM_END,
    };
    return callback(params, argument);
}

static int announce_signature_algorithm(Entry algorithm, OSSL_CALLBACK *callback, void *argument) {
    unsigned security_bits = algorithm.scheme->security_bits;
    int min_tls = TLS1_3_VERSION, max_tls = ANY_VERSION, dtls = NO_VERSION;
    OSSL_PARAM params[] = {
        text(OSSL_CAPABILITY_TLS_SIGALG_IANA_NAME, algorithm.tls_name),
        text(OSSL_CAPABILITY_TLS_SIGALG_NAME, algorithm.scheme->name),
        text(OSSL_CAPABILITY_TLS_SIGALG_OID, algorithm.oid),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_SIGALG_CODE_POINT, &algorithm.code_point),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_SIGALG_SECURITY_BITS, &security_bits),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_SIGALG_MIN_TLS, &min_tls),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_SIGALG_MAX_TLS, &max_tls),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_SIGALG_MIN_DTLS, &dtls),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_SIGALG_MAX_DTLS, &dtls),
        OSSL_PARAM_END,
    };
    return callback(params, argument);
}

int get_capabilities(void *provider, const char *capability, OSSL_CALLBACK *callback, void *argument) {
    bool ok = true;
    if (strcasecmp(capability, "TLS-GROUP") == 0)
        for (const Entry *group = groups; ok && group->scheme; group++)
            ok = announce_group(*group, callback, argument);
    // An older libssl would offer ML-DSA and then be unable to read its key files.
    if (strcasecmp(capability, "TLS-SIGALG") == 0 && ((const Provider *)provider)->host_has_ml_dsa)
        for (const Entry *algorithm = signature_algorithms; ok && algorithm->scheme; algorithm++)
            if (algorithm->scheme != &falcon_512 || ((const Provider *)provider)->with_falcon)
                ok = announce_signature_algorithm(*algorithm, callback, argument);
    return ok;
}
