// SHA-3 and SHAKE (FIPS 202) on AVX-512, for liboqs, which spends about half of its time in them.
#ifndef LASTBYTE_KECCAK_H
#define LASTBYTE_KECCAK_H

#include <stdbool.h>
#include <stdint.h>

#define KECCAK_LANES 25

// Routes liboqs's hashing here if the CPU can run it, and says whether it did.
bool keccak_install(void);

void keccak_permute(uint64_t state[KECCAK_LANES]);
// Four states, interleaved lane by lane.
void keccak_permute_four(uint64_t states[4 * KECCAK_LANES]);

#endif
