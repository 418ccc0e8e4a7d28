// X25519 (RFC 7748), from liblb25519.
#include "scheme.h"

#include <endian.h>
#include <lb25519.h>
#include <string.h>

static bool complete(const Key *key) {
    lb_x25519_public_key(key->public_key, key->private_key);
    return true;
}

static bool generate(const Key *key, const uint8_t *entropy) {
    memcpy(key->private_key, entropy, 32);
    // OpenSSL stores the keys that it generates clamped.
    key->private_key[0] &= 0xf8;
    key->private_key[31] = (key->private_key[31] & 0x7f) | 0x40;
    return complete(key);
}

static bool encapsulate(const Key *key, uint8_t *ciphertext, uint8_t *secret, const uint8_t *entropy) {
    lb_x25519_public_key(ciphertext, entropy);
    return lb_x25519(secret, entropy, key->public_key);
}

static bool decapsulate(const Key *key, uint8_t *secret, const uint8_t *ciphertext) {
    return lb_x25519(secret, key->private_key, ciphertext);
}

bool x25519_has_small_order(const uint8_t public_key[32]) {
    // Every u below 2^255 that 8 multiplies to zero: 0, 1, the two of order 8, p - 1, p and p + 1.
    static const uint64_t small[][4] = {
        {0x0, 0x0, 0x0, 0x0},
        {0x1, 0x0, 0x0, 0x0},
        {0xaeb8413b7c7aebe0, 0x6ac49ff1fae35616, 0xfdb1329ceb8d09da, 0xb8495f16056286},
        {0x248c50a3bc959c5f, 0x5bef839c55b1d0b1, 0x868e1c58c45c4404, 0x57119fd0dd4e22d8},
        {0xffffffffffffffec, 0xffffffffffffffff, 0xffffffffffffffff, 0x7fffffffffffffff},
        {0xffffffffffffffed, 0xffffffffffffffff, 0xffffffffffffffff, 0x7fffffffffffffff},
        {0xffffffffffffffee, 0xffffffffffffffff, 0xffffffffffffffff, 0x7fffffffffffffff},
    };
    uint64_t u[4];
    memcpy(u, public_key, sizeof u);
    for (size_t word = 0; word < 4; word++)
        u[word] = le64toh(u[word]);
    u[3] &= INT64_MAX;
    for (size_t i = 0; i < sizeof small / sizeof *small; i++)
        if (memcmp(u, small[i], sizeof u) == 0)
            return true;
    return false;
}

const Scheme x25519 = {
    .name = "X25519",
    .bits = 253,
    .security_bits = 128,
    .public_bytes = 32,
    .private_bytes = 32,
    .output_bytes = 32,
    .secret_bytes = 32,
    .key_entropy_bytes = 32,
    .operation_entropy_bytes = 32,
    .generate = generate,
    .complete = complete,
    .encapsulate = encapsulate,
    .decapsulate = decapsulate,
};
