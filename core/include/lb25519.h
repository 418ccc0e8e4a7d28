/* X25519 (RFC 7748) and Ed25519 (RFC 8032).
 *
 * No function allocates, and all may be called from many threads at once. An output may overlap any input.
 * Everything but verification takes time independent of its secrets, and leaves none on the stack. */
#ifndef LB25519_H
#define LB25519_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LB25519_API __attribute__((visibility("default")))

/* An expanded signing key. Fill it only with lb_ed25519_key_from_seed, and wipe it after use:
 * signing with a public_key that does not belong to the secret gives the secret away. */
typedef struct {
    uint8_t secret[64];
    uint8_t public_key[32];
} lb_ed25519_key;

/* The back end in use: "portable", "x86-64", "adx", "ifma", "arm64" or "arm64-karatsuba". It is the fastest
 * that the CPU can run, unless the environment variable LB25519_BACKEND names another one that it can run. */
LB25519_API const char *lb25519_backend(void);

LB25519_API void lb_x25519_public_key(uint8_t public_key[32], const uint8_t private_key[32]);

/* Returns false if the shared secret is all zero, which means that the peer's key has small order. */
LB25519_API bool lb_x25519(uint8_t shared[32], const uint8_t private_key[32], const uint8_t peer[32]);

LB25519_API void lb_ed25519_key_from_seed(lb_ed25519_key *key, const uint8_t seed[32]);

/* message may be NULL if length is 0. It is read twice, and must not change during the call. */
LB25519_API void lb_ed25519_sign(uint8_t signature[64], const lb_ed25519_key *key, const uint8_t *message,
                                 size_t length);

/* Gives OpenSSL's verdict: the equation has no cofactor, S must be below the group order and R canonical,
 * while the public key may be non-canonical or of small order. */
LB25519_API bool lb_ed25519_verify(const uint8_t signature[64], const uint8_t *message, size_t length,
                                   const uint8_t public_key[32]);

#ifdef __cplusplus
}
#endif

#endif
