// provider-decoder(7), for the public keys in certificates. It spares a client the stock key, and its
// export to us, for every certificate. Anything but the one canonical encoding is left to the stock decoders.
#include "key.h"
#include "operations.h"

#include <openssl/asn1.h>
#include <openssl/core_names.h>
#include <openssl/core_object.h>
#include <openssl/params.h>
#include <string.h>

#define MAX_HEADER_BYTES 32
#define MAX_PUBLIC_KEY_BYTES 2592

// All of a SubjectPublicKeyInfo that comes before the key's bytes. Returns its length.
static size_t write_header(uint8_t header[MAX_HEADER_BYTES], const Scheme *scheme) {
    int bit_string_bytes = 1 + (int)scheme->public_bytes;
    int content_bytes =
        (int)scheme->algorithm_id.length + ASN1_object_size(0, bit_string_bytes, V_ASN1_BIT_STRING);
    uint8_t *next = header;
    ASN1_put_object(&next, 1, content_bytes, V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL);
    next = mempcpy(next, scheme->algorithm_id.data, scheme->algorithm_id.length);
    ASN1_put_object(&next, 0, bit_string_bytes, V_ASN1_BIT_STRING, V_ASN1_UNIVERSAL);
    *next++ = 0; // unused bits
    return next - header;
}

static bool read_exactly(const Provider *provider, OSSL_CORE_BIO *input, uint8_t *out, size_t length) {
    size_t count = 0;
    for (size_t done = 0; done < length; done += count)
        if (!provider->read_input(input, out + done, length - done, &count))
            return false;
    return true;
}

static int does_selection(void *provider, int selection) {
    (void)provider;
    return !(selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) && (selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY);
}

// A decoder's context is an empty key. Returning 1 without calling `found` lets the next decoder try.
static int decode(const Key *empty, OSSL_CORE_BIO *input, int selection, OSSL_CALLBACK *found, void *argument,
                  OSSL_PASSPHRASE_CALLBACK *passphrase, void *passphrase_argument) {
    (void)selection, (void)passphrase, (void)passphrase_argument;
    const Scheme *scheme = empty->scheme;
    uint8_t header[MAX_HEADER_BYTES] = {0}, encoded[MAX_HEADER_BYTES + MAX_PUBLIC_KEY_BYTES] = {0};
    size_t header_bytes = write_header(header, scheme);
    if (!read_exactly(empty->provider, input, encoded, header_bytes + scheme->public_bytes) ||
        memcmp(encoded, header, header_bytes) != 0)
        return 1;

    Key *key = key_new(empty->provider, scheme);
    int type = OSSL_OBJECT_PKEY;
    OSSL_PARAM object[] = {
        OSSL_PARAM_int(OSSL_OBJECT_PARAM_TYPE, &type),
        OSSL_PARAM_construct_utf8_string(OSSL_OBJECT_PARAM_DATA_TYPE, (char *)scheme->name, 0),
        OSSL_PARAM_octet_string(OSSL_OBJECT_PARAM_REFERENCE, &key, sizeof(Key *)),
        OSSL_PARAM_END,
    };
    int ok = key && key_set_public(key, (Bytes){encoded + header_bytes, scheme->public_bytes}) &&
             found(object, argument);
    key_free(key); // NULL if it was taken
    return ok;
}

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
        FUNCTION(DECODER_NEWCTX, new_##scheme##_decoder), FUNCTION(DECODER_FREECTX, key_free),               \
        FUNCTION(DECODER_DOES_SELECTION, does_selection), FUNCTION(DECODER_DECODE, decode),                  \
        FUNCTION(DECODER_EXPORT_OBJECT, export_object),   OSSL_DISPATCH_END,                                 \
    };
SIGNATURE_SCHEMES(DEFINE_FUNCTIONS)

#define ALGORITHM(scheme, names)                                                                             \
    {names, PROPERTIES ",input=der,structure=SubjectPublicKeyInfo", scheme##_functions, NULL},
const OSSL_ALGORITHM decoders[] = {SIGNATURE_SCHEMES(ALGORITHM){0}};
