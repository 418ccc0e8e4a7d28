// ECDH on P-256 and P-384 for the hybrids, on libcrypto's point arithmetic.
#include "scheme.h"

#include <openssl/bn.h>
#include <string.h>

// Entropy beyond the scalar's size makes the bias of the reduction negligible (FIPS 186-5, A.2.1).
#define EXTRA_ENTROPY_BYTES 8
#define MAX_SCALAR_BYTES 48

static const EC_GROUP *group_of(const Key *key) {
    return key->scheme == &p256 ? key->provider->p256 : key->provider->p384;
}

// TLS 1.3 allows the uncompressed form alone. libcrypto checks that the point is on the curve.
static bool decode_point(const Key *key, EC_POINT *point, const uint8_t *encoded, BN_CTX *scratch) {
    return encoded[0] == POINT_CONVERSION_UNCOMPRESSED &&
           EC_POINT_oct2point(group_of(key), point, encoded, key->scheme->public_bytes, scratch);
}

static BIGNUM *secret_number(const uint8_t *bytes, size_t length) {
    BIGNUM *number = BN_secure_new();
    if (!number || !BN_bin2bn(bytes, (int)length, number)) {
        BN_clear_free(number);
        return NULL;
    }
    BN_set_flags(number, BN_FLG_CONSTTIME);
    return number;
}

// Multiplies `point`, or the generator if it is NULL, by the private key.
static bool multiply(const Key *key, uint8_t *encoded_product, const uint8_t *point) {
    const EC_GROUP *group = group_of(key);
    BN_CTX *scratch = BN_CTX_secure_new_ex(key->provider->library);
    BIGNUM *scalar = secret_number(key->private_key, key->scheme->private_bytes);
    EC_POINT *factor = EC_POINT_new(group), *product = EC_POINT_new(group);
    bool ok = scratch && scalar && factor && product && BN_cmp(scalar, EC_GROUP_get0_order(group)) < 0 &&
              (point ? decode_point(key, factor, point, scratch) &&
                           EC_POINT_mul(group, product, NULL, factor, scalar, scratch)
                     : EC_POINT_mul(group, product, scalar, NULL, NULL, scratch)) &&
              EC_POINT_point2oct(group, product, POINT_CONVERSION_UNCOMPRESSED, encoded_product,
                                 key->scheme->public_bytes, scratch) == key->scheme->public_bytes;
    EC_POINT_clear_free(product);
    EC_POINT_free(factor);
    BN_clear_free(scalar);
    BN_CTX_free(scratch);
    return ok;
}

static bool complete(const Key *key) {
    return multiply(key, key->public_key, NULL);
}

static bool generate(const Key *key, const uint8_t *entropy) {
    BN_CTX *scratch = BN_CTX_secure_new_ex(key->provider->library);
    BIGNUM *scalar = secret_number(entropy, key->scheme->key_entropy_bytes);
    bool ok = scratch && scalar && BN_nnmod(scalar, scalar, EC_GROUP_get0_order(group_of(key)), scratch) &&
              BN_bn2binpad(scalar, key->private_key, (int)key->scheme->private_bytes) > 0;
    BN_clear_free(scalar);
    BN_CTX_free(scratch);
    return ok && complete(key);
}

static bool public_key_is_valid(const Key *key) {
    EC_POINT *point = EC_POINT_new(group_of(key));
    bool valid = point && decode_point(key, point, key->public_key, NULL);
    EC_POINT_free(point);
    return valid;
}

static bool decapsulate(const Key *key, uint8_t *secret, const uint8_t *ciphertext) {
    uint8_t product[1 + 2 * MAX_SCALAR_BYTES];
    bool ok = multiply(key, product, ciphertext);
    if (ok)
        memcpy(secret, product + 1, key->scheme->secret_bytes);
    OPENSSL_cleanse(product, sizeof product);
    return ok;
}

static bool encapsulate(const Key *key, uint8_t *ciphertext, uint8_t *secret, const uint8_t *entropy) {
    uint8_t scalar[MAX_SCALAR_BYTES];
    Key fresh = {key->scheme, key->provider, .public_key = ciphertext, .private_key = scalar};
    bool ok = generate(&fresh, entropy) && decapsulate(&fresh, secret, key->public_key);
    OPENSSL_cleanse(scalar, sizeof scalar);
    return ok;
}

#define NIST_CURVE(size)                                                                                     \
    {                                                                                                        \
        .name = "P-" #size,                                                                                  \
        .public_bytes = 1 + 2 * (size) / 8,                                                                  \
        .private_bytes = (size) / 8,                                                                         \
        .output_bytes = 1 + 2 * (size) / 8,                                                                  \
        .secret_bytes = (size) / 8,                                                                          \
        .key_entropy_bytes = (size) / 8 + EXTRA_ENTROPY_BYTES,                                               \
        .operation_entropy_bytes = (size) / 8 + EXTRA_ENTROPY_BYTES,                                         \
        .generate = generate,                                                                                \
        .complete = complete,                                                                                \
        .public_key_is_valid = public_key_is_valid,                                                          \
        .encapsulate = encapsulate,                                                                          \
        .decapsulate = decapsulate,                                                                          \
    }

const Scheme p256 = NIST_CURVE(256);
const Scheme p384 = NIST_CURVE(384);
