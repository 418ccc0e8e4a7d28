// provider-encoder(7), for Falcon alone: stock OpenSSL writes the other keys' files.
#include "key.h"
#include "key_file.h"
#include "operations.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/params.h>
#include <openssl/pem.h>
#include <string.h>

static Provider *new_encoder(Provider *provider) {
    return provider;
}

static void free_encoder(void *provider) {
    (void)provider;
}

// Otherwise a key that was to be encrypted would be written in the clear.
static int refuse_cipher(void *provider, const OSSL_PARAM params[]) {
    (void)provider;
    const OSSL_PARAM *cipher = OSSL_PARAM_locate_const(params, OSSL_ENCODER_PARAM_CIPHER);
    if (!cipher || !cipher->data)
        return 1;
    ERR_raise_data(ERR_LIB_PROV, ERR_R_UNSUPPORTED, "Falcon's key files cannot be encrypted");
    return 0;
}

static const OSSL_PARAM *settable_params(void *provider) {
    (void)provider;
    static const OSSL_PARAM types[] = {OSSL_PARAM_utf8_string(OSSL_ENCODER_PARAM_CIPHER, NULL, 0),
                                       OSSL_PARAM_END};
    return types;
}

static int encode(OSSL_CORE_BIO *output, const Key *key, bool secret, bool as_pem) {
    const uint8_t *part = !key ? NULL : secret ? key->private_key : key->public_key;
    if (!part)
        return 0;
    const Scheme *scheme = key->scheme;
    uint8_t der[MAX_HEADER_BYTES + MAX_KEY_BYTES];
    uint8_t *end = der + (secret ? write_private_header : write_public_header)(der, scheme);
    end = mempcpy(end, part, secret ? scheme->private_bytes : scheme->public_bytes);
    int length = (int)(end - der);
    BIO *out = BIO_new_from_core_bio(key->provider->library, output);
    const char *label = secret ? PEM_STRING_PKCS8INF : PEM_STRING_PUBLIC;
    bool ok = out && (as_pem ? PEM_write_bio(out, label, "", der, length) > 0
                             : BIO_write(out, der, length) == length);
    BIO_free(out);
    OPENSSL_cleanse(der, sizeof der);
    return ok;
}

#define FILES(X)                                                                                             \
    X(private_der, true, false, ",output=der,structure=PrivateKeyInfo")                                      \
    X(private_pem, true, true, ",output=pem,structure=PrivateKeyInfo")                                       \
    X(public_der, false, false, ",output=der,structure=SubjectPublicKeyInfo")                                \
    X(public_pem, false, true, ",output=pem,structure=SubjectPublicKeyInfo")

#define DEFINE_FUNCTIONS(file, secret, as_pem, properties)                                                   \
    static int encode_##file(void *provider, OSSL_CORE_BIO *output, const Key *key,                          \
                             const OSSL_PARAM abstract[], int selection, OSSL_PASSPHRASE_CALLBACK *ask,      \
                             void *argument) {                                                               \
        (void)provider, (void)abstract, (void)selection, (void)ask, (void)argument;                          \
        return encode(output, key, secret, as_pem);                                                          \
    }                                                                                                        \
    static const OSSL_DISPATCH file##_functions[] = {                                                        \
        FUNCTION(ENCODER_NEWCTX, new_encoder),                                                               \
        FUNCTION(ENCODER_FREECTX, free_encoder),                                                             \
        FUNCTION(ENCODER_SET_CTX_PARAMS, refuse_cipher),                                                     \
        FUNCTION(ENCODER_SETTABLE_CTX_PARAMS, settable_params),                                              \
        FUNCTION(ENCODER_DOES_SELECTION, (secret) ? selects_private_key : selects_public_key),               \
        FUNCTION(ENCODER_ENCODE, encode_##file),                                                             \
        OSSL_DISPATCH_END,                                                                                   \
    };
FILES(DEFINE_FUNCTIONS)

#define ALGORITHM(file, secret, as_pem, properties)                                                          \
    {FALCON_NAMES, PROPERTIES properties, file##_functions, NULL},
const OSSL_ALGORITHM encoders[] = {FILES(ALGORITHM){0}};
