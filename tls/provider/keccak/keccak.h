// SHA-3 and SHAKE (FIPS 202) on AVX-512, for liboqs, which spends about half of its time in them.
#ifndef LASTBYTE_KECCAK_H
#define LASTBYTE_KECCAK_H

#include <stdbool.h>
#include <stdint.h>

#define KECCAK_LANES 25
#define SHA3_SUFFIX 0x06
#define SHAKE_SUFFIX 0x1f
#define RATE(security_bits) (200 - (security_bits) / 4)

// Routes liboqs's hashing here if the CPU can run it, and says whether it did.
bool keccak_install(void);

void keccak_permute(uint64_t state[KECCAK_LANES]);
// Four states, interleaved lane by lane.
void keccak_permute_four(uint64_t states[4 * KECCAK_LANES]);

// Permutes states[0], and in about the same time the seven states that are interleaved in places 1 to 7 of
// `riders`. A rider's entry of `states` gets a copy of its first 24 lanes, and place 0 of `riders` one of
// states[0].
enum { PLACES = 8 };
void keccak_permute_with_riders(uint64_t riders[KECCAK_LANES][PLACES], uint64_t *const states[PLACES]);

#endif
