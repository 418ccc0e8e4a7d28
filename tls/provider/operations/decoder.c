// provider-decoder(7), for the public keys in certificates. It spares a client the stock key, and its
// export to us, for every certificate. Anything but the one canonical encoding is left to the stock decoders.
// Falcon has no stock decoder, so its private keys are read here too.
#include "key.h"
#include "key_file.h"
#include "operations.h"

#include <openssl/core_names.h>
#include <openssl/core_object.h>
#include <openssl/params.h>
#include <string.h>

static bool read_exactly(const Provider *provider, OSSL_CORE_BIO *input, uint8_t *out, size_t length) {
    size_t count = 0;
    for (size_t done = 0; done < length; done += count)
        if (!provider->read_input(input, out + done, length - done, &count))
            return false;
    return true;
}

// Returning 1 without calling `found` lets the next decoder try.
static int decode(const Key *empty, OSSL_CORE_BIO *input, bool secret, OSSL_CALLBACK *found, void *argument) {
    const Scheme *scheme = empty->scheme;
    uint8_t header[MAX_HEADER_BYTES] = {0}, encoded[MAX_HEADER_BYTES + MAX_KEY_BYTES] = {0};
    size_t header_bytes = (secret ? write_private_header : write_public_header)(header, scheme);
    Bytes part = {encoded + header_bytes, secret ? scheme->private_bytes : scheme->public_bytes};
    int ok = 1;
    if (read_exactly(empty->provider, input, encoded, header_bytes + part.length) &&
        memcmp(encoded, header, header_bytes) == 0) {
        Key *key = key_new(empty->provider, scheme);
        int type = OSSL_OBJECT_PKEY;
        OSSL_PARAM object[] = {
            OSSL_PARAM_int(OSSL_OBJECT_PARAM_TYPE, &type),
            OSSL_PARAM_construct_utf8_string(OSSL_OBJECT_PARAM_DATA_TYPE, (char *)scheme->name, 0),
            OSSL_PARAM_octet_string(OSSL_OBJECT_PARAM_REFERENCE, &key, sizeof(Key *)),
            OSSL_PARAM_END,
        };
        ok = key && (secret ? key_set_private : key_set_public)(key, part) && found(object, argument);
        key_free(key); // NULL if it was taken
    }
    if (secret)
        OPENSSL_cleanse(encoded, sizeof encoded);
    return ok;
}

// A decoder's context is an empty key.
#define DEFINE_DECODE(part, secret)                                                                          \
    static int decode_##part(const Key *empty, OSSL_CORE_BIO *input, int selection, OSSL_CALLBACK *found,    \
                             void *argument, OSSL_PASSPHRASE_CALLBACK *passphrase,                           \
                             void *passphrase_argument) {                                                    \
        (void)selection, (void)passphrase, (void)passphrase_argument;                                        \
        return decode(empty, input, secret, found, argument);                                                \
    }
DEFINE_DECODE(public, false)
DEFINE_DECODE(private, true)

static int export_object(void *decoder, Key *const *reference, size_t reference_bytes,
                         OSSL_CALLBACK *callback, void *argument) {
    (void)decoder;
    return reference_bytes == sizeof(Key *) &&
           key_export(*reference, OSSL_KEYMGMT_SELECT_PUBLIC_KEY, callback, argument);
}

#define DEFINE_FUNCTIONS(scheme, names)                                                                      \
    static Key *new_##scheme##_decoder(const Provider *provider) {                                           \
        return key_new(provider, &(scheme));                                                                 \
    }                                                                                                        \
    static const OSSL_DISPATCH scheme##_functions[] = {                                                      \
        FUNCTION(DECODER_NEWCTX, new_##scheme##_decoder),     FUNCTION(DECODER_FREECTX, key_free),           \
        FUNCTION(DECODER_DOES_SELECTION, selects_public_key), FUNCTION(DECODER_DECODE, decode_public),       \
        FUNCTION(DECODER_EXPORT_OBJECT, export_object),       OSSL_DISPATCH_END,                             \
    };
SIGNATURE_SCHEMES(DEFINE_FUNCTIONS)

static const OSSL_DISPATCH private_falcon_functions[] = {
    FUNCTION(DECODER_NEWCTX, new_falcon_512_decoder),
    FUNCTION(DECODER_FREECTX, key_free),
    FUNCTION(DECODER_DOES_SELECTION, selects_private_key),
    FUNCTION(DECODER_DECODE, decode_private),
    OSSL_DISPATCH_END,
};

#define ALGORITHM(scheme, names)                                                                             \
    {names, PROPERTIES ",input=der,structure=SubjectPublicKeyInfo", scheme##_functions, NULL},
const OSSL_ALGORITHM decoders[] = {
    {FALCON_NAMES, PROPERTIES ",input=der,structure=PrivateKeyInfo", private_falcon_functions, NULL},
    SIGNATURE_SCHEMES(ALGORITHM){0}};
