// The primitives that ngtcp2's key schedule asks of a TLS library, for our one suite: AES-128-GCM and
// SHA-256.
#pragma once

#include <stddef.h>

// Call before any other use of QUIC. Only the first call counts.
void cipher_set_up(const char *provider);
void cipher_random(void *bytes, size_t count);
