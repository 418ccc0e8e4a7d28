// Up to four states, in half-width registers, of which Intel's CPUs and Zen 4 work through more in a cycle.
#include <immintrin.h>

typedef __m256i Lanes;
#include "rounds.h"

void keccak_permute(uint64_t state[KECCAK_LANES]) {
    __m256i lanes[KECCAK_LANES];
    UNROLLED for (size_t i = 0; i < KECCAK_LANES; i++) lanes[i] = _mm256_set1_epi64x((long long)state[i]);
    permute(lanes);
    UNROLLED for (size_t i = 0; i < KECCAK_LANES; i++)
        _mm_storeu_si64(&state[i], _mm256_castsi256_si128(lanes[i]));
}

void keccak_permute_four(uint64_t states[4 * KECCAK_LANES]) {
    __m256i lanes[KECCAK_LANES];
    UNROLLED for (size_t i = 0; i < KECCAK_LANES; i++) lanes[i] = _mm256_loadu_epi64(&states[4 * i]);
    permute(lanes);
    UNROLLED for (size_t i = 0; i < KECCAK_LANES; i++) _mm256_storeu_epi64(&states[4 * i], lanes[i]);
}
