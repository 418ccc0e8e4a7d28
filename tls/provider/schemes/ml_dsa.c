// Pure ML-DSA (FIPS 204), from liboqs.
#include "keccak/forecast.h"
#include "liboqs.h"
#include "scheme.h"
#include "stock.h"

#define MATRIX_BLOCKS 5 // of SHAKE128, that liboqs first takes for an entry

typedef struct {
    unsigned rows, columns;
    OQS_STATUS (*generate)(uint8_t *public_key, uint8_t *private_key);
    OQS_STATUS (*sign)(uint8_t *signature, size_t *signature_bytes, const uint8_t *message,
                       size_t message_bytes, const uint8_t *context, size_t context_bytes,
                       const uint8_t *private_key);
    OQS_STATUS (*verify)(const uint8_t *message, size_t message_bytes, const uint8_t *signature,
                         size_t signature_bytes, const uint8_t *context, size_t context_bytes,
                         const uint8_t *public_key);
    size_t stack_bytes; // the deepest that generating or signing goes
} Functions;

static const Functions *liboqs(const Key *key) {
    return key->scheme->details;
}

// A public key starts with the matrix's seed.
static void forecast(const Key *key) {
    forecast_matrix(key->public_key, liboqs(key)->rows, liboqs(key)->columns, MATRIX_BLOCKS);
}

static bool generate(const Key *key, const uint8_t *entropy) {
    liboqs_lend_entropy(entropy, key->scheme->key_entropy_bytes);
    OQS_STATUS status = liboqs(key)->generate(key->public_key, key->private_key);
    liboqs_wipe_stack(liboqs(key)->stack_bytes);
    return liboqs_succeeded(status);
}

// liboqs has no way from a private key without its seed to the public key.
static bool complete(const Key *key) {
    return stock_derive_public_key(key);
}

static bool sign(const Key *key, uint8_t *signature, Bytes message, Bytes context, const uint8_t *entropy) {
    size_t written;
    liboqs_lend_entropy(entropy, key->scheme->operation_entropy_bytes);
    forecast(key);
    OQS_STATUS status = liboqs(key)->sign(signature, &written, message.data, message.length, context.data,
                                          context.length, key->private_key);
    forecast_end();
    liboqs_wipe_stack(liboqs(key)->stack_bytes);
    return liboqs_succeeded(status);
}

static bool verify(const Key *key, const uint8_t *signature, Bytes message, Bytes context) {
    forecast(key);
    OQS_STATUS status =
        liboqs(key)->verify(message.data, message.length, signature, key->scheme->output_bytes, context.data,
                            context.length, key->public_key);
    forecast_end();
    return status == OQS_SUCCESS;
}

#define ML_DSA(level, rows, columns, last_arc, strength, category, stack_kib)                                \
    {                                                                                                        \
        .name = "ML-DSA-" #level,                                                                            \
        .algorithm_id = {(const uint8_t[]){0x30, 11, 0x06, 9, 0x60, 0x86, 0x48, 1, 0x65, 3, 4, 3, last_arc}, \
                         13},                                                                                \
        .bits = 8 * OQS_SIG_ml_dsa_##level##_length_public_key,                                              \
        .security_bits = (strength),                                                                         \
        .security_category = (category),                                                                     \
        .public_bytes = OQS_SIG_ml_dsa_##level##_length_public_key,                                          \
        .private_bytes = OQS_SIG_ml_dsa_##level##_length_secret_key,                                         \
        .output_bytes = OQS_SIG_ml_dsa_##level##_length_signature,                                           \
        .key_entropy_bytes = 32,                                                                             \
        .operation_entropy_bytes = 32,                                                                       \
        .entropy_is_seed = true,                                                                             \
        .generate = generate,                                                                                \
        .complete = complete,                                                                                \
        .sign = sign,                                                                                        \
        .verify = verify,                                                                                    \
        .details =                                                                                           \
            &(const Functions){rows, columns, OQS_SIG_ml_dsa_##level##_keypair,                              \
                               OQS_SIG_ml_dsa_##level##_sign_with_ctx_str,                                   \
                               OQS_SIG_ml_dsa_##level##_verify_with_ctx_str, (size_t)(stack_kib) * 1024},    \
    }

const Scheme ml_dsa_44 = ML_DSA(44, 4, 4, 17, 128, 2, 56);
const Scheme ml_dsa_65 = ML_DSA(65, 6, 5, 18, 192, 3, 84);
const Scheme ml_dsa_87 = ML_DSA(87, 8, 7, 19, 256, 5, 128);
