// AVX-512 versions of the inner loops that, after Keccak, take most of liboqs's time. hooks.c puts them in
// place.
#ifndef LASTBYTE_LATTICE_H
#define LASTBYTE_LATTICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { COEFFICIENTS = 256, ML_KEM_Q = 3329, ML_DSA_Q = 8380417 };

static inline bool lattice_can_run(void) {
    return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
           __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("bmi2");
}

// Routes liboqs's loops here if the CPU can run them.
void lattice_install(void);

// ML-DSA's number-theoretic transform (FIPS 204, Algorithms 41 and 42), in constant time.
void ntt_prepare(void);
// Takes coefficients within (-q, q), and leaves them within (-10q, 10q).
void ntt_forward(int32_t polynomial[COEFFICIENTS]);
// Also multiplies by 2^32. Takes coefficients within (-q, q), and leaves them within [-3q/4, 3q/4].
void ntt_inverse(int32_t polynomial[COEFFICIENTS]);

// SimpleBitUnpack and BitUnpack (FIPS 204, Algorithms 18 and 19), in constant time. `bits` is at most 24.
void unpack_simple(int32_t polynomial[COEFFICIENTS], const uint8_t *packed, unsigned bits);
void unpack_below(int32_t polynomial[COEFFICIENTS], const uint8_t *packed, unsigned bits, int32_t top);

// Rejection sampling of a matrix's entry from the first blocks of its public stream (FIPS 203, Algorithm 7,
// and FIPS 204, Algorithm 30). They return how many coefficients they found.
enum { ML_KEM_STREAM_BYTES = 3 * 168, ML_DSA_STREAM_BYTES = 5 * 168 };
unsigned sample_ml_kem(int16_t polynomial[COEFFICIENTS], const uint8_t stream[ML_KEM_STREAM_BYTES]);
unsigned sample_ml_dsa(int32_t polynomial[COEFFICIENTS], const uint8_t stream[ML_DSA_STREAM_BYTES]);

#endif
