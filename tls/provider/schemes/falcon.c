// Falcon-padded-512, from liboqs. A private key ends with its public key, as in oqs-provider's files.
#include "liboqs.h"
#include "scheme.h"

#include <string.h>

enum {
    PUBLIC_BYTES = OQS_SIG_falcon_padded_512_length_public_key,
    SECRET_BYTES = OQS_SIG_falcon_padded_512_length_secret_key,
    SIGNATURE_BYTES = OQS_SIG_falcon_padded_512_length_signature,
    SEED_BYTES = 48,
    NONCE_BYTES = 40,
    STACK_BYTES = 64 * 1024,
};

static bool generate(const Key *key, const uint8_t *entropy) {
    liboqs_lend_entropy(entropy, SEED_BYTES);
    OQS_STATUS status = OQS_SIG_falcon_padded_512_keypair(key->public_key, key->private_key);
    liboqs_wipe_stack(STACK_BYTES);
    memcpy(key->private_key + SECRET_BYTES, key->public_key, PUBLIC_BYTES);
    return liboqs_succeeded(status);
}

// Falcon has no context string.
static bool sign(const Key *key, uint8_t *signature, Bytes message, Bytes context, const uint8_t *entropy) {
    if (context.length)
        return false;
    size_t written;
    liboqs_lend_entropy(entropy, NONCE_BYTES + SEED_BYTES);
    OQS_STATUS status =
        OQS_SIG_falcon_padded_512_sign(signature, &written, message.data, message.length, key->private_key);
    liboqs_wipe_stack(STACK_BYTES);
    return liboqs_succeeded(status);
}

static bool verify(const Key *key, const uint8_t *signature, Bytes message, Bytes context) {
    return !context.length &&
           OQS_SIG_falcon_padded_512_verify(message.data, message.length, signature, SIGNATURE_BYTES,
                                            key->public_key) == OQS_SUCCESS;
}

// liboqs cannot derive the public key, so a signature that is then wiped shows that the two belong together.
static bool complete(const Key *key) {
    static const uint8_t entropy[NONCE_BYTES + SEED_BYTES];
    uint8_t signature[SIGNATURE_BYTES];
    Bytes nothing = {entropy, 0};
    memcpy(key->public_key, key->private_key + SECRET_BYTES, PUBLIC_BYTES);
    bool paired = sign(key, signature, nothing, nothing, entropy) && verify(key, signature, nothing, nothing);
    explicit_bzero(signature, sizeof signature);
    return paired;
}

const Scheme falcon_512 = {
    .name = "Falcon-512",
    .algorithm_id = {(const uint8_t[]){0x30, 7, 0x06, 5, 0x2b, 0xce, 0x0f, 3, 16}, 9},
    .bits = 8 * PUBLIC_BYTES,
    .security_bits = 128,
    .security_category = 1,
    .public_bytes = PUBLIC_BYTES,
    .private_bytes = SECRET_BYTES + PUBLIC_BYTES,
    .output_bytes = SIGNATURE_BYTES,
    .key_entropy_bytes = SEED_BYTES,
    .operation_entropy_bytes = NONCE_BYTES + SEED_BYTES,
    .generate = generate,
    .complete = complete,
    .sign = sign,
    .verify = verify,
};
