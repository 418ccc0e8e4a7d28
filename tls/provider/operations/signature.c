// provider-signature(7), for Ed25519, ML-DSA and Falcon.
#include "key.h"
#include "operations.h"
#include "stock.h"

#include <openssl/buffer.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/params.h>
#include <openssl/proverr.h>
#include <string.h>

#define MAX_CONTEXT_BYTES 255
#define NO_BYTES ((Bytes){(const uint8_t *)"", 0})

// How the caller started the operation.
typedef enum {
    DIGEST_SIGN, // EVP_DigestSignInit
    MESSAGE,     // EVP_PKEY_sign_message_init, with an algorithm whose name settles the variant
    PREHASHED,   // EVP_PKEY_sign_init, whose input is a digest
} Interface;

// The EVP_PKEY_CTX that owns this also holds a reference to the key.
typedef struct {
    const Key *key;
    bool signing;
    Interface interface;
    OSSL_PARAM *options; // NULL in TLS and X.509
    BUF_MEM *pieces;     // a message given in pieces, which liboqs needs whole
} Signer;

typedef struct {
    bool needs_stock;
    int deterministic;
    Bytes context, entropy;
} Variant;

static const OSSL_PARAM ed25519_options[] = {
    OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_INSTANCE, NULL, 0),
    OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_CONTEXT_STRING, NULL, 0),
    OSSL_PARAM_END,
};

static const OSSL_PARAM ml_dsa_options[] = {
    OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_CONTEXT_STRING, NULL, 0),
    OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_TEST_ENTROPY, NULL, 0),
    OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_SIGNATURE, NULL, 0),
    OSSL_PARAM_int(OSSL_SIGNATURE_PARAM_DETERMINISTIC, NULL),
    OSSL_PARAM_int(OSSL_SIGNATURE_PARAM_MU, NULL),
    OSSL_PARAM_int(OSSL_SIGNATURE_PARAM_MESSAGE_ENCODING, NULL),
    OSSL_PARAM_END,
};

// A context string is known only so as to be refused. Fixed entropy would give a Falcon key away.
static const OSSL_PARAM falcon_options[] = {
    OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_CONTEXT_STRING, NULL, 0),
    OSSL_PARAM_END,
};

static bool keep_options(Signer *signer, const OSSL_PARAM params[]) {
    const Scheme *scheme = signer->key->scheme;
    return keep_params(&signer->options, params,
                       scheme == &ed25519      ? ed25519_options
                       : scheme == &falcon_512 ? falcon_options
                                               : ml_dsa_options);
}

static int fail(const Signer *signer, int reason) {
    ERR_raise_data(ERR_LIB_PROV, reason, "%s", signer->key->scheme->name);
    return 0;
}

static bool find_int(const OSSL_PARAM params[], const char *name, int *value) {
    const OSSL_PARAM *param = OSSL_PARAM_locate_const(params, name);
    return !param || OSSL_PARAM_get_int(param, value);
}

static bool read_variant(const Signer *signer, Variant *variant) {
    const OSSL_PARAM *options = signer->options;
    *variant = (Variant){.context = NO_BYTES};
    if (signer->key->scheme == &ed25519) {
        // The core has neither Ed25519ph nor Ed25519ctx.
        variant->needs_stock = signer->interface == PREHASHED || (options && options->key);
        return signer->interface != MESSAGE ||
               !OSSL_PARAM_locate_const(options, OSSL_SIGNATURE_PARAM_INSTANCE) ||
               fail(signer, ERR_R_PASSED_INVALID_ARGUMENT);
    }
    // A pure signature of the digest would not be the HashML-DSA that the caller may expect.
    if (signer->interface == PREHASHED)
        return fail(signer, ERR_R_UNSUPPORTED);
    int encoded = 1, external_mu = 0;
    if (!find_int(options, OSSL_SIGNATURE_PARAM_MESSAGE_ENCODING, &encoded) ||
        !find_int(options, OSSL_SIGNATURE_PARAM_MU, &external_mu) ||
        !find_int(options, OSSL_SIGNATURE_PARAM_DETERMINISTIC, &variant->deterministic) ||
        !find_bytes(options, OSSL_SIGNATURE_PARAM_CONTEXT_STRING, &variant->context) ||
        !find_bytes(options, OSSL_SIGNATURE_PARAM_TEST_ENTROPY, &variant->entropy))
        return false;
    // liboqs does not offer the internal interface of FIPS 204.
    variant->needs_stock = !encoded || external_mu;
    return (variant->context.length <= MAX_CONTEXT_BYTES &&
            (!variant->entropy.data ||
             variant->entropy.length == signer->key->scheme->operation_entropy_bytes)) ||
           fail(signer, PROV_R_BAD_LENGTH);
}

// Signs into `signature` or verifies it, as the signer was started.
static int run_stock(const Signer *signer, uint8_t *signature, size_t length, Bytes input) {
    OSSL_LIB_CTX *library = signer->key->provider->library;
    EVP_PKEY *key = stock_signs_with(signer->key, signer->options) ? stock_key(signer->key) : NULL;
    int result = 0;
    if (key && signer->interface == PREHASHED) {
        EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(library, key, STOCK_PROPERTIES);
        if (context &&
            (signer->signing ? EVP_PKEY_sign_init_ex : EVP_PKEY_verify_init_ex)(context, signer->options) > 0)
            result = signer->signing ? EVP_PKEY_sign(context, signature, &length, input.data, input.length)
                                     : EVP_PKEY_verify(context, signature, length, input.data, input.length);
        EVP_PKEY_CTX_free(context);
    } else if (key) {
        EVP_MD_CTX *context = EVP_MD_CTX_new();
        if (context && (signer->signing ? EVP_DigestSignInit_ex : EVP_DigestVerifyInit_ex)(
                           context, NULL, NULL, library, STOCK_PROPERTIES, key, signer->options) > 0)
            result = signer->signing ? EVP_DigestSign(context, signature, &length, input.data, input.length)
                                     : EVP_DigestVerify(context, signature, length, input.data, input.length);
        EVP_MD_CTX_free(context);
    }
    EVP_PKEY_free(key);
    return result > 0;
}

static int sign(const Signer *signer, uint8_t *signature, size_t *signature_bytes, size_t room,
                const uint8_t *message, size_t message_bytes) {
    const Key *key = signer->key;
    const Scheme *scheme = key->scheme;
    *signature_bytes = scheme->output_bytes;
    if (!signature)
        return 1;
    if (room < scheme->output_bytes)
        return fail(signer, PROV_R_OUTPUT_BUFFER_TOO_SMALL);
    if (!key->private_key)
        return fail(signer, PROV_R_NOT_A_PRIVATE_KEY);
    Variant variant;
    if (!read_variant(signer, &variant))
        return 0;
    Bytes input = {message, message_bytes};
    if (variant.needs_stock)
        return run_stock(signer, signature, room, input);

    trace(key->provider, scheme->name, "sign");
    uint8_t entropy[MAX_ENTROPY_BYTES] = {0};
    bool ok = (variant.entropy.data || variant.deterministic ||
               draw_entropy(key->provider, entropy, scheme->operation_entropy_bytes)) &&
              scheme->sign(key, signature, input, variant.context,
                           variant.entropy.data ? variant.entropy.data : entropy);
    OPENSSL_cleanse(entropy, sizeof entropy);
    return ok || fail(signer, PROV_R_FAILED_TO_SIGN);
}

static int verify(const Signer *signer, const uint8_t *signature, size_t signature_bytes,
                  const uint8_t *message, size_t message_bytes) {
    const Key *key = signer->key;
    Variant variant;
    if (!key->public_key || signature_bytes != key->scheme->output_bytes || !read_variant(signer, &variant))
        return 0;
    Bytes input = {message, message_bytes};
    if (variant.needs_stock)
        return run_stock(signer, (uint8_t *)signature, signature_bytes, input);
    trace(key->provider, key->scheme->name, "verify");
    return key->scheme->verify(key, signature, input, variant.context);
}

static int add_piece(Signer *signer, const uint8_t *piece, size_t length) {
    if (length == 0)
        return 1;
    BUF_MEM *pieces = signer->pieces = signer->pieces ? signer->pieces : BUF_MEM_new();
    if (!pieces || !BUF_MEM_grow_clean(pieces, pieces->length + length))
        return 0;
    memcpy(pieces->data + pieces->length - length, piece, length);
    return 1;
}

static Bytes joined_pieces(const Signer *signer) {
    return signer->pieces ? (Bytes){(const uint8_t *)signer->pieces->data, signer->pieces->length} : NO_BYTES;
}

static int sign_pieces(const Signer *signer, uint8_t *signature, size_t *signature_bytes, size_t room) {
    Bytes message = joined_pieces(signer);
    return sign(signer, signature, signature_bytes, room, message.data, message.length);
}

static int verify_pieces(const Signer *signer, const uint8_t *signature, size_t signature_bytes) {
    Bytes message = joined_pieces(signer);
    return verify(signer, signature, signature_bytes, message.data, message.length);
}

static int verify_pieces_against_option(const Signer *signer) {
    Bytes signature = NO_BYTES;
    return find_bytes(signer->options, OSSL_SIGNATURE_PARAM_SIGNATURE, &signature) &&
           verify_pieces(signer, signature.data, signature.length);
}

static int set_params(Signer *signer, const OSSL_PARAM params[]) {
    Variant variant;
    return keep_options(signer, params) && read_variant(signer, &variant) &&
           (!variant.needs_stock || stock_signs_with(signer->key, signer->options));
}

static int get_params(const Signer *signer, OSSL_PARAM params[]) {
    OSSL_PARAM *param = OSSL_PARAM_locate(params, OSSL_SIGNATURE_PARAM_ALGORITHM_ID);
    Bytes id = signer->key->scheme->algorithm_id;
    return !param || OSSL_PARAM_set_octet_string(param, id.data, id.length);
}

// Without a key, this restarts the last operation and keeps its options.
static int start(Signer *signer, const Key *key, bool signing, Interface interface,
                 const OSSL_PARAM params[]) {
    if (key) {
        signer->key = key;
        forget_params(&signer->options);
    }
    BUF_MEM_free(signer->pieces);
    signer->pieces = NULL;
    signer->signing = signing;
    signer->interface = interface;
    return signer->key && set_params(signer, params);
}

static int start_signing_message(Signer *signer, const Key *key, const OSSL_PARAM params[]) {
    return start(signer, key, true, MESSAGE, params);
}

static int start_verifying_message(Signer *signer, const Key *key, const OSSL_PARAM params[]) {
    return start(signer, key, false, MESSAGE, params);
}

static int start_signing_digest(Signer *signer, const Key *key, const OSSL_PARAM params[]) {
    return start(signer, key, true, PREHASHED, params);
}

static int start_verifying_digest(Signer *signer, const Key *key, const OSSL_PARAM params[]) {
    return start(signer, key, false, PREHASHED, params);
}

static bool names_no_digest(const char *digest) {
    if (digest && *digest)
        ERR_raise_data(ERR_LIB_PROV, PROV_R_INVALID_DIGEST, "this algorithm hashes the message itself");
    return !digest || !*digest;
}

static int start_digest_sign(Signer *signer, const char *digest, const Key *key, const OSSL_PARAM params[]) {
    return names_no_digest(digest) && start(signer, key, true, DIGEST_SIGN, params);
}

static int start_digest_verify(Signer *signer, const char *digest, const Key *key,
                               const OSSL_PARAM params[]) {
    return names_no_digest(digest) && start(signer, key, false, DIGEST_SIGN, params);
}

static Signer *new_signer(void *provider, const char *properties) {
    (void)provider, (void)properties;
    return OPENSSL_zalloc(sizeof(Signer));
}

static void free_signer(Signer *signer) {
    if (!signer)
        return;
    forget_params(&signer->options);
    BUF_MEM_free(signer->pieces);
    OPENSSL_free(signer);
}

static Signer *copy_signer(const Signer *signer) {
    Signer *copy = OPENSSL_memdup(signer, sizeof *signer);
    if (!copy)
        return NULL;
    copy->options = NULL;
    copy->pieces = NULL;
    Bytes pieces = joined_pieces(signer);
    if (!signer->key || (keep_options(copy, signer->options) && add_piece(copy, pieces.data, pieces.length)))
        return copy;
    free_signer(copy);
    return NULL;
}

static const OSSL_PARAM *gettable_params(void *signer, void *provider) {
    (void)signer, (void)provider;
    static const OSSL_PARAM types[] = {OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, NULL, 0),
                                       OSSL_PARAM_END};
    return types;
}

static const OSSL_PARAM *settable_ed25519_params(void *signer, void *provider) {
    (void)signer, (void)provider;
    return ed25519_options;
}

static const OSSL_PARAM *settable_ml_dsa_params(void *signer, void *provider) {
    (void)signer, (void)provider;
    return ml_dsa_options;
}

static const OSSL_PARAM *settable_falcon_params(void *signer, void *provider) {
    (void)signer, (void)provider;
    return falcon_options;
}

#define SHARED_FUNCTIONS                                                                                     \
    FUNCTION(SIGNATURE_NEWCTX, new_signer), FUNCTION(SIGNATURE_DUPCTX, copy_signer),                         \
        FUNCTION(SIGNATURE_FREECTX, free_signer),                                                            \
        FUNCTION(SIGNATURE_SIGN_MESSAGE_INIT, start_signing_message),                                        \
        FUNCTION(SIGNATURE_VERIFY_MESSAGE_INIT, start_verifying_message),                                    \
        FUNCTION(SIGNATURE_DIGEST_SIGN_INIT, start_digest_sign), FUNCTION(SIGNATURE_DIGEST_SIGN, sign),      \
        FUNCTION(SIGNATURE_DIGEST_VERIFY_INIT, start_digest_verify),                                         \
        FUNCTION(SIGNATURE_DIGEST_VERIFY, verify), FUNCTION(SIGNATURE_SIGN_INIT, start_signing_digest),      \
        FUNCTION(SIGNATURE_SIGN, sign), FUNCTION(SIGNATURE_VERIFY_INIT, start_verifying_digest),             \
        FUNCTION(SIGNATURE_VERIFY, verify), FUNCTION(SIGNATURE_GET_CTX_PARAMS, get_params),                  \
        FUNCTION(SIGNATURE_GETTABLE_CTX_PARAMS, gettable_params),                                            \
        FUNCTION(SIGNATURE_SET_CTX_PARAMS, set_params)

static const OSSL_DISPATCH ed25519_functions[] = {
    SHARED_FUNCTIONS,
    FUNCTION(SIGNATURE_SETTABLE_CTX_PARAMS, settable_ed25519_params),
    OSSL_DISPATCH_END,
};

static const OSSL_DISPATCH falcon_functions[] = {
    SHARED_FUNCTIONS,
    FUNCTION(SIGNATURE_SETTABLE_CTX_PARAMS, settable_falcon_params),
    OSSL_DISPATCH_END,
};

static const OSSL_DISPATCH ml_dsa_functions[] = {
    SHARED_FUNCTIONS,
    FUNCTION(SIGNATURE_DIGEST_SIGN_UPDATE, add_piece),
    FUNCTION(SIGNATURE_DIGEST_SIGN_FINAL, sign_pieces),
    FUNCTION(SIGNATURE_DIGEST_VERIFY_UPDATE, add_piece),
    FUNCTION(SIGNATURE_DIGEST_VERIFY_FINAL, verify_pieces),
    FUNCTION(SIGNATURE_SIGN_MESSAGE_UPDATE, add_piece),
    FUNCTION(SIGNATURE_SIGN_MESSAGE_FINAL, sign_pieces),
    FUNCTION(SIGNATURE_VERIFY_MESSAGE_UPDATE, add_piece),
    FUNCTION(SIGNATURE_VERIFY_MESSAGE_FINAL, verify_pieces_against_option),
    FUNCTION(SIGNATURE_SETTABLE_CTX_PARAMS, settable_ml_dsa_params),
    OSSL_DISPATCH_END,
};

#define FALCON(scheme, names) {names, PROPERTIES, falcon_functions, NULL},
#define ED25519(scheme, names) {names, PROPERTIES, ed25519_functions, NULL},
#define ML_DSA(scheme, names) {names, PROPERTIES, ml_dsa_functions, NULL},
const OSSL_ALGORITHM signatures[] = {FALCON_SCHEMES(FALCON) ED25519_SCHEMES(ED25519)
                                         ML_DSA_SCHEMES(ML_DSA){0}};
