// ML-KEM (FIPS 203), from liboqs.
#include "keccak/forecast.h"
#include "liboqs.h"
#include "scheme.h"

#include <endian.h>
#include <string.h>

#define MODULUS 3329
#define HASH_BYTES ((size_t)32)

#define MATRIX_BLOCKS 3 // of SHAKE128, that liboqs first takes for an entry

typedef struct {
    unsigned rank;
    OQS_STATUS (*generate)(uint8_t *public_key, uint8_t *private_key, const uint8_t *seed);
    OQS_STATUS (*encapsulate)(uint8_t *ciphertext, uint8_t *secret, const uint8_t *public_key);
    OQS_STATUS (*decapsulate)(uint8_t *secret, const uint8_t *ciphertext, const uint8_t *private_key);
} Functions;

static const Functions *liboqs(const Key *key) {
    return key->scheme->details;
}

// A public key ends with the matrix's seed.
static const uint8_t *matrix_seed(const Key *key) {
    return key->public_key + key->scheme->public_bytes - HASH_BYTES;
}

// A private key ends with the public key, its hash and the rejection secret.
static const uint8_t *stored_hash(const Key *key) {
    return key->private_key + key->scheme->private_bytes - 2 * HASH_BYTES;
}

static void forecast(const Key *key, const uint8_t *seed) {
    forecast_matrix(seed, liboqs(key)->rank, liboqs(key)->rank, MATRIX_BLOCKS);
}

static bool generate(const Key *key, const uint8_t *entropy) {
    forecast(key, NULL);
    OQS_STATUS status = liboqs(key)->generate(key->public_key, key->private_key, entropy);
    forecast_end();
    return status == OQS_SUCCESS;
}

static bool encapsulate(const Key *key, uint8_t *ciphertext, uint8_t *secret, const uint8_t *entropy) {
    liboqs_lend_entropy(entropy, key->scheme->operation_entropy_bytes);
    forecast(key, matrix_seed(key));
    OQS_STATUS status = liboqs(key)->encapsulate(ciphertext, secret, key->public_key);
    forecast_end();
    return liboqs_succeeded(status);
}

static bool decapsulate(const Key *key, uint8_t *secret, const uint8_t *ciphertext) {
    const Scheme *scheme = key->scheme;
    uint8_t rejection[HASH_BYTES + OQS_KEM_ml_kem_1024_length_ciphertext];
    memcpy(mempcpy(rejection, stored_hash(key) + HASH_BYTES, HASH_BYTES), ciphertext, scheme->output_bytes);

    forecast(key, matrix_seed(key));
    // The hash check of section 7.3 was made when the key was imported, and the standard asks for it once.
    forecast_known_sha3(key->public_key, scheme->public_bytes, stored_hash(key));
    // liboqs makes this hash last, too late for the matrix to ride with it.
    forecast_early_shake(rejection, HASH_BYTES + scheme->output_bytes);
    OQS_STATUS status = liboqs(key)->decapsulate(secret, ciphertext, key->private_key);
    forecast_end();
    explicit_bzero(rejection, HASH_BYTES);
    return status == OQS_SUCCESS;
}

// Both parts of a key start with a vector of 12-bit coefficients. This takes the same time for any.
static bool vector_is_reduced(const Scheme *scheme, const uint8_t *vector) {
    const uint8_t *end = vector + scheme->public_bytes - HASH_BYTES;
    int negative_if_invalid = 0;
    for (const uint8_t *pair = vector; pair < end; pair += 3) {
        uint32_t packed;
        memcpy(&packed, pair, sizeof packed);
        packed = le32toh(packed);
        negative_if_invalid |=
            (MODULUS - 1 - (int)(packed & 0xfff)) | (MODULUS - 1 - (int)(packed >> 12 & 0xfff));
    }
    return negative_if_invalid >= 0;
}

// The modulus check of section 7.2. Encapsulation repeats it, too late for OpenSSL 3.0 to blame the peer.
static bool public_key_is_valid(const Key *key) {
    return vector_is_reduced(key->scheme, key->public_key);
}

// One exchange checks the key, if it is made without a forecast that vouches for the stored hash.
static bool complete(const Key *key) {
    const Scheme *scheme = key->scheme;
    const uint8_t *hash = stored_hash(key);
    memcpy(key->public_key, hash - scheme->public_bytes, scheme->public_bytes);

    uint8_t ciphertext[OQS_KEM_ml_kem_1024_length_ciphertext], sent[HASH_BYTES], received[HASH_BYTES];
    bool ok = vector_is_reduced(scheme, key->private_key) && encapsulate(key, ciphertext, sent, hash) &&
              liboqs(key)->decapsulate(received, ciphertext, key->private_key) == OQS_SUCCESS &&
              CRYPTO_memcmp(sent, received, sizeof sent) == 0;
    OPENSSL_cleanse(received, sizeof received);
    return ok;
}

#define ML_KEM(size, strength, category)                                                                     \
    {                                                                                                        \
        .name = "ML-KEM-" #size,                                                                             \
        .bits = (size),                                                                                      \
        .security_bits = (strength),                                                                         \
        .security_category = (category),                                                                     \
        .public_bytes = OQS_KEM_ml_kem_##size##_length_public_key,                                           \
        .private_bytes = OQS_KEM_ml_kem_##size##_length_secret_key,                                          \
        .output_bytes = OQS_KEM_ml_kem_##size##_length_ciphertext,                                           \
        .secret_bytes = 32,                                                                                  \
        .key_entropy_bytes = 64,                                                                             \
        .operation_entropy_bytes = 32,                                                                       \
        .entropy_is_seed = true,                                                                             \
        .generate = generate,                                                                                \
        .complete = complete,                                                                                \
        .public_key_is_valid = public_key_is_valid,                                                          \
        .encapsulate = encapsulate,                                                                          \
        .decapsulate = decapsulate,                                                                          \
        .details = &(const Functions){(size) / 256, OQS_KEM_ml_kem_##size##_keypair_derand,                  \
                                      OQS_KEM_ml_kem_##size##_encaps, OQS_KEM_ml_kem_##size##_decaps},       \
    }

const Scheme ml_kem_512 = ML_KEM(512, 128, 1);
const Scheme ml_kem_768 = ML_KEM(768, 192, 3);
const Scheme ml_kem_1024 = ML_KEM(1024, 256, 5);
