// Eight states, in full-width registers.
#include <immintrin.h>

typedef __m512i Lanes;
#include "rounds.h"

// Three times over, zipping each vector with the one four further on turns eight rows into eight columns.
__attribute__((always_inline)) static inline void transpose(__m512i rows[PLACES]) {
    const __m512i low = {0, 8, 1, 9, 2, 10, 3, 11}, high = low + 4;
    UNROLLED for (size_t turn = 0; turn < 3; turn++) {
        __m512i zipped[PLACES];
        UNROLLED for (size_t i = 0; i < PLACES; i++) zipped[i] =
            _mm512_permutex2var_epi64(rows[i / 2], i % 2 ? high : low, rows[i / 2 + 4]);
        UNROLLED for (size_t i = 0; i < PLACES; i++) rows[i] = zipped[i];
    }
}

void keccak_permute_with_riders(uint64_t riders[KECCAK_LANES][PLACES], uint64_t *const states[PLACES]) {
    __m512i lanes[KECCAK_LANES];
    UNROLLED for (size_t i = 0; i < KECCAK_LANES; i++) lanes[i] =
        _mm512_mask_set1_epi64(_mm512_loadu_epi64(riders[i]), 1, (long long)states[0][i]);
    permute(lanes);
    UNROLLED for (size_t i = 0; i < KECCAK_LANES; i++) _mm512_storeu_epi64(riders[i], lanes[i]);
    UNROLLED for (size_t i = 0; i + PLACES < KECCAK_LANES; i += PLACES) {
        transpose(&lanes[i]);
        UNROLLED for (size_t place = 0; place < PLACES; place++)
            _mm512_storeu_epi64(&states[place][i], lanes[i + place]);
    }
    states[0][KECCAK_LANES - 1] = riders[KECCAK_LANES - 1][0];
}
