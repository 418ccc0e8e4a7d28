// provider-keyexch(7) for X25519, and provider-kem(7) for ML-KEM and the hybrids.
#include "key.h"
#include "operations.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/params.h>
#include <openssl/proverr.h>
#include <string.h>

// The EVP_PKEY_CTX that owns this also holds a reference to each key.
typedef struct {
    const Key *key, *peer;
    bool has_entropy; // given by the caller, for known-answer tests
    uint8_t entropy[MAX_ENTROPY_BYTES];
} Agreement;

static int fail(const Key *key, int reason) {
    ERR_raise_data(ERR_LIB_PROV, reason, "%s", key->scheme->name);
    return 0;
}

static Agreement *new_agreement(void *provider) {
    (void)provider;
    return OPENSSL_zalloc(sizeof(Agreement));
}

static Agreement *copy_agreement(const Agreement *agreement) {
    return OPENSSL_memdup(agreement, sizeof *agreement);
}

static void free_agreement(Agreement *agreement) {
    OPENSSL_clear_free(agreement, sizeof *agreement);
}

static int set_params(Agreement *agreement, const OSSL_PARAM params[]) {
    Bytes entropy = {0};
    if (!find_bytes(params, OSSL_KEM_PARAM_IKME, &entropy))
        return 0;
    if (!entropy.data)
        return 1;
    if (entropy.length != agreement->key->scheme->operation_entropy_bytes)
        return fail(agreement->key, PROV_R_INVALID_SEED_LENGTH);
    memcpy(agreement->entropy, entropy.data, entropy.length);
    agreement->has_entropy = true;
    return 1;
}

static const OSSL_PARAM *settable_params(void *agreement, void *provider) {
    (void)agreement, (void)provider;
    static const OSSL_PARAM types[] = {OSSL_PARAM_octet_string(OSSL_KEM_PARAM_IKME, NULL, 0), OSSL_PARAM_END};
    return types;
}

static int start_with_public_key(Agreement *agreement, const Key *key, const OSSL_PARAM params[]) {
    agreement->key = key;
    return key->public_key ? set_params(agreement, params) : fail(key, PROV_R_MISSING_KEY);
}

static int start_with_private_key(Agreement *agreement, const Key *key, const OSSL_PARAM params[]) {
    (void)params;
    agreement->key = key;
    return key->private_key || fail(key, PROV_R_NOT_A_PRIVATE_KEY);
}

// `length` comes in as the room in `out` and leaves as the size of the result. Either may be NULL.
static bool claim(const uint8_t *out, size_t *length, size_t needed) {
    if (!length)
        return true;
    bool fits = !out || *length >= needed;
    *length = needed;
    return fits;
}

static int encapsulate(Agreement *agreement, uint8_t *ciphertext, size_t *ciphertext_bytes, uint8_t *secret,
                       size_t *secret_bytes) {
    const Key *key = agreement->key;
    const Scheme *scheme = key->scheme;
    if (!claim(ciphertext, ciphertext_bytes, scheme->output_bytes) || (ciphertext && !secret) ||
        !claim(ciphertext ? secret : NULL, secret_bytes, scheme->secret_bytes))
        return fail(key, PROV_R_OUTPUT_BUFFER_TOO_SMALL);
    if (!ciphertext)
        return 1;
    trace(key->provider, scheme->name, "encapsulate");
    bool ok = key->public_key &&
              (agreement->has_entropy ||
               draw_entropy(key->provider, agreement->entropy, scheme->operation_entropy_bytes)) &&
              scheme->encapsulate(key, ciphertext, secret, agreement->entropy);
    OPENSSL_cleanse(agreement->entropy, sizeof agreement->entropy);
    agreement->has_entropy = false;
    if (!ok)
        OPENSSL_cleanse(secret, scheme->secret_bytes);
    return ok || fail(key, PROV_R_FAILED_DURING_DERIVATION);
}

static int agree(const Key *key, const char *operation, uint8_t *secret, size_t *secret_bytes, Bytes share) {
    const Scheme *scheme = key->scheme;
    if (!claim(secret, secret_bytes, scheme->secret_bytes))
        return fail(key, PROV_R_OUTPUT_BUFFER_TOO_SMALL);
    if (!secret)
        return 1;
    if (share.length != scheme->output_bytes)
        return fail(key, PROV_R_BAD_LENGTH);
    trace(key->provider, scheme->name, operation);
    if (key->private_key && scheme->decapsulate(key, secret, share.data))
        return 1;
    OPENSSL_cleanse(secret, scheme->secret_bytes);
    return fail(key, PROV_R_FAILED_DURING_DERIVATION);
}

static int decapsulate(const Agreement *agreement, uint8_t *secret, size_t *secret_bytes,
                       const uint8_t *ciphertext, size_t ciphertext_bytes) {
    return agree(agreement->key, "decapsulate", secret, secret_bytes, (Bytes){ciphertext, ciphertext_bytes});
}

static int set_peer(Agreement *agreement, const Key *peer) {
    if (peer->scheme != agreement->key->scheme)
        return fail(peer, PROV_R_MISMATCHING_DOMAIN_PARAMETERS);
    agreement->peer = peer;
    return 1;
}

static int derive(const Agreement *agreement, uint8_t *secret, size_t *secret_bytes, size_t room) {
    const Key *peer = agreement->peer;
    if (!peer || !peer->public_key)
        return fail(agreement->key, PROV_R_MISSING_KEY);
    *secret_bytes = room;
    return agree(agreement->key, "derive", secret, secret_bytes,
                 (Bytes){peer->public_key, peer->scheme->public_bytes});
}

static const OSSL_DISPATCH exchange_functions[] = {
    FUNCTION(KEYEXCH_NEWCTX, new_agreement),
    FUNCTION(KEYEXCH_DUPCTX, copy_agreement),
    FUNCTION(KEYEXCH_FREECTX, free_agreement),
    FUNCTION(KEYEXCH_INIT, start_with_private_key),
    FUNCTION(KEYEXCH_SET_PEER, set_peer),
    FUNCTION(KEYEXCH_DERIVE, derive),
    OSSL_DISPATCH_END,
};

static const OSSL_DISPATCH kem_functions[] = {
    FUNCTION(KEM_NEWCTX, new_agreement),
    FUNCTION(KEM_DUPCTX, copy_agreement),
    FUNCTION(KEM_FREECTX, free_agreement),
    FUNCTION(KEM_ENCAPSULATE_INIT, start_with_public_key),
    FUNCTION(KEM_ENCAPSULATE, encapsulate),
    FUNCTION(KEM_DECAPSULATE_INIT, start_with_private_key),
    FUNCTION(KEM_DECAPSULATE, decapsulate),
    FUNCTION(KEM_SET_CTX_PARAMS, set_params),
    FUNCTION(KEM_SETTABLE_CTX_PARAMS, settable_params),
    OSSL_DISPATCH_END,
};

#define EXCHANGE(scheme, names) {names, PROPERTIES, exchange_functions, NULL},
const OSSL_ALGORITHM key_exchanges[] = {EXCHANGE_SCHEMES(EXCHANGE){0}};

#define KEM(scheme, names) {names, PROPERTIES, kem_functions, NULL},
const OSSL_ALGORITHM kems[] = {KEM_SCHEMES(KEM){0}};
