// The hybrid groups of TLS 1.3 (draft-ietf-tls-ecdhe-mlkem). Every key, ciphertext and secret is the first
// half's followed by the second's.
#include "scheme.h"

typedef struct {
    Key first, second;
} Halves;

static Halves split(const Key *key) {
    const Scheme *const *schemes = key->scheme->details;
    return (Halves){
        {schemes[0], key->provider, .public_key = key->public_key, .private_key = key->private_key},
        {schemes[1], key->provider, .public_key = key->public_key + schemes[0]->public_bytes,
         .private_key = key->private_key ? key->private_key + schemes[0]->private_bytes : NULL},
    };
}

static bool generate(const Key *key, const uint8_t *entropy) {
    Halves halves = split(key);
    const Scheme *first = halves.first.scheme, *second = halves.second.scheme;
    return first->generate(&halves.first, entropy) &&
           second->generate(&halves.second, entropy + first->key_entropy_bytes);
}

static bool complete(const Key *key) {
    Halves halves = split(key);
    return halves.first.scheme->complete(&halves.first) && halves.second.scheme->complete(&halves.second);
}

static bool half_is_valid(const Key *half) {
    return half->scheme == &x25519 ? !x25519_has_small_order(half->public_key)
                                   : half->scheme->public_key_is_valid(half);
}

static bool public_key_is_valid(const Key *key) {
    Halves halves = split(key);
    return half_is_valid(&halves.first) && half_is_valid(&halves.second);
}

static bool encapsulate(const Key *key, uint8_t *ciphertext, uint8_t *secret, const uint8_t *entropy) {
    Halves halves = split(key);
    const Scheme *first = halves.first.scheme, *second = halves.second.scheme;
    return first->encapsulate(&halves.first, ciphertext, secret, entropy) &&
           second->encapsulate(&halves.second, ciphertext + first->output_bytes, secret + first->secret_bytes,
                               entropy + first->operation_entropy_bytes);
}

static bool decapsulate(const Key *key, uint8_t *secret, const uint8_t *ciphertext) {
    Halves halves = split(key);
    const Scheme *first = halves.first.scheme, *second = halves.second.scheme;
    return first->decapsulate(&halves.first, secret, ciphertext) &&
           second->decapsulate(&halves.second, secret + first->secret_bytes,
                               ciphertext + first->output_bytes);
}

#define HYBRID_FUNCTIONS                                                                                     \
    .generate = generate, .complete = complete, .public_key_is_valid = public_key_is_valid,                  \
    .encapsulate = encapsulate, .decapsulate = decapsulate

const Scheme x25519_ml_kem_768 = {
    .name = "X25519MLKEM768",
    .details = (const Scheme *const[]){&ml_kem_768, &x25519},
    .bits = 768,
    .security_bits = 192,
    .security_category = 3,
    .public_bytes = 1184 + 32,
    .private_bytes = 2400 + 32,
    .output_bytes = 1088 + 32,
    .secret_bytes = 32 + 32,
    .key_entropy_bytes = 64 + 32,
    .operation_entropy_bytes = 32 + 32,
    HYBRID_FUNCTIONS,
};

const Scheme p256_ml_kem_768 = {
    .name = "SecP256r1MLKEM768",
    .details = (const Scheme *const[]){&p256, &ml_kem_768},
    .bits = 768,
    .security_bits = 192,
    .security_category = 3,
    .public_bytes = 65 + 1184,
    .private_bytes = 32 + 2400,
    .output_bytes = 65 + 1088,
    .secret_bytes = 32 + 32,
    .key_entropy_bytes = 40 + 64,
    .operation_entropy_bytes = 40 + 32,
    HYBRID_FUNCTIONS,
};

const Scheme p384_ml_kem_1024 = {
    .name = "SecP384r1MLKEM1024",
    .details = (const Scheme *const[]){&p384, &ml_kem_1024},
    .bits = 1024,
    .security_bits = 256,
    .security_category = 5,
    .public_bytes = 97 + 1568,
    .private_bytes = 48 + 3168,
    .output_bytes = 97 + 1568,
    .secret_bytes = 48 + 32,
    .key_entropy_bytes = 56 + 64,
    .operation_entropy_bytes = 56 + 32,
    HYBRID_FUNCTIONS,
};
