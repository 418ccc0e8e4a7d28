/* The operations that are timed, as every contender offers them. Each name gets the contender's prefix, and
 * each function returns 1 on success. They share one signature, so that timer.c can call any of them. */
#ifndef CONTENDER_H
#define CONTENDER_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t secret[32]; /* an X25519 private key, or an Ed25519 seed */
    uint8_t peer[32];
    uint8_t public_key[32];
    uint8_t signature[64];
    uint8_t output[64];
    const uint8_t *message;
    size_t length;
} job;

typedef int operation(job *work);

/* ed25519_key also keeps the key, in the contender's own form, for ed25519_sign. */
#define OPERATION(name) __attribute__((visibility("default"))) int name(job *work)

#endif
