// Bit fields, 16 at a time: unpacking and rejection sampling.
#include "lattice.h"

#include <immintrin.h>

#define UNROLLED _Pragma("GCC unroll 18")

enum { LANES = 16, STEP_BYTES = 3 * LANES };

// The fields that start every `bits` in `length` bytes, each cut to `kept_bits`. Those past the end are zero.
static inline __m512i read_fields(const uint8_t *packed, size_t length, unsigned bits, unsigned kept_bits) {
    const __v16su lane = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, start = lane * bits;
    __m512i bytes = _mm512_maskz_loadu_epi8(((uint64_t)1 << length) - 1, packed);
    __v16su words = (__v16su)_mm512_permutexvar_epi8((__m512i)(start / 8 * 0x01010101 + 0x03020100), bytes);
    return (__m512i)(words >> start % 8 & ((1U << kept_bits) - 1));
}

void unpack_simple(int32_t polynomial[COEFFICIENTS], const uint8_t *packed, unsigned bits) {
    size_t step = (size_t)LANES * bits / 8;
    for (size_t i = 0; i < COEFFICIENTS; i += LANES, packed += step)
        _mm512_storeu_epi32(polynomial + i, read_fields(packed, step, bits, bits));
}

void unpack_below(int32_t polynomial[COEFFICIENTS], const uint8_t *packed, unsigned bits, int32_t top) {
    unpack_simple(polynomial, packed, bits);
    for (size_t i = 0; i < COEFFICIENTS; i++)
        polynomial[i] = top - polynomial[i];
}

static inline size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline uint32_t first_lanes(size_t count) {
    return (uint32_t)(((uint64_t)1 << smaller(count, 32)) - 1);
}

// Both read the whole stream, since leaving the loop at a random point costs more than the rest of it.
unsigned sample_ml_kem(int16_t polynomial[COEFFICIENTS], const uint8_t stream[ML_KEM_STREAM_BYTES]) {
    size_t found = 0;
    UNROLLED for (size_t done = 0; done < ML_KEM_STREAM_BYTES; done += STEP_BYTES) {
        size_t length = smaller(STEP_BYTES, ML_KEM_STREAM_BYTES - done);
        __v16su pairs = (__v16su)read_fields(stream + done, length, 24, 24);
        __m512i candidates = (__m512i)((pairs & 0xfff) | (pairs >> 12 << 16));
        __mmask32 good = _mm512_mask_cmplt_epi16_mask(first_lanes(length / 3 * 2), candidates,
                                                      _mm512_set1_epi16(ML_KEM_Q));
        __mmask32 room =
            (done + STEP_BYTES) / 3 * 2 <= COEFFICIENTS ? UINT32_MAX : first_lanes(COEFFICIENTS - found);
        _mm512_mask_storeu_epi16(polynomial + found, room, _mm512_maskz_compress_epi16(good, candidates));
        found = smaller(found + __builtin_popcount(good), COEFFICIENTS);
    }
    return found;
}

unsigned sample_ml_dsa(int32_t polynomial[COEFFICIENTS], const uint8_t stream[ML_DSA_STREAM_BYTES]) {
    size_t found = 0;
    UNROLLED for (size_t done = 0; done < ML_DSA_STREAM_BYTES; done += STEP_BYTES) {
        size_t length = smaller(STEP_BYTES, ML_DSA_STREAM_BYTES - done);
        __m512i candidates = read_fields(stream + done, length, 24, 23);
        __mmask16 good =
            _mm512_mask_cmplt_epi32_mask(first_lanes(length / 3), candidates, _mm512_set1_epi32(ML_DSA_Q));
        __mmask16 room =
            (done + STEP_BYTES) / 3 <= COEFFICIENTS ? UINT16_MAX : first_lanes(COEFFICIENTS - found);
        _mm512_mask_storeu_epi32(polynomial + found, room, _mm512_maskz_compress_epi32(good, candidates));
        found = smaller(found + __builtin_popcount(good), COEFFICIENTS);
    }
    return found;
}
