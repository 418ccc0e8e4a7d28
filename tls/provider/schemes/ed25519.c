// Pure Ed25519 (RFC 8032), from liblb25519.
#include "scheme.h"

#include <lb25519.h>
#include <string.h>

static lb_ed25519_key *expanded(const Key *key) {
    return (lb_ed25519_key *)(key->private_key + 32);
}

static bool complete(const Key *key) {
    lb_ed25519_key_from_seed(expanded(key), key->private_key);
    memcpy(key->public_key, expanded(key)->public_key, 32);
    return true;
}

static bool generate(const Key *key, const uint8_t *entropy) {
    memcpy(key->private_key, entropy, 32);
    return complete(key);
}

static bool sign(const Key *key, uint8_t *signature, Bytes message, Bytes context, const uint8_t *entropy) {
    (void)context, (void)entropy;
    lb_ed25519_sign(signature, expanded(key), message.data, message.length);
    return true;
}

static bool verify(const Key *key, const uint8_t *signature, Bytes message, Bytes context) {
    (void)context;
    return lb_ed25519_verify(signature, message.data, message.length, key->public_key);
}

static const uint8_t algorithm_id[] = {0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70};

const Scheme ed25519 = {
    .name = "ED25519",
    .algorithm_id = {algorithm_id, sizeof algorithm_id},
    .bits = 256,
    .security_bits = 128,
    .public_bytes = 32,
    .private_bytes = 32,
    .expanded_bytes = sizeof(lb_ed25519_key),
    .output_bytes = 64,
    .key_entropy_bytes = 32,
    .generate = generate,
    .complete = complete,
    .sign = sign,
    .verify = verify,
};
