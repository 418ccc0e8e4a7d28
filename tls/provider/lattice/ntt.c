// A polynomial is 16 vectors of 16 coefficients. Four layers of butterflies pair whole vectors. For the other
// four, two neighbouring vectors are zipped together, which brings the next layer's partners into the same
// lanes. The fifth zip restores the order.
#include "lattice.h"

#include <immintrin.h>

#define UNROLLED _Pragma("GCC unroll 16")
#define INLINE __attribute__((always_inline)) static inline

enum { VECTORS = 16, ZETA = 1753 };

// Shoup's form of constant factors: each is within (-q/2, q/2), and its ratio is factor * 2^32 / q, rounded.
typedef struct {
    int32_t factor[COEFFICIENTS], ratio[COEFFICIENTS];
} Factors;

// Entry m is zeta^BitRev8(m), or its inverse. Entry 0 of the inverses is the last factor, 2^32 / 256.
static _Alignas(64) Factors zetas, inverses;

static void set_factor(Factors *factors, size_t index, int64_t value) {
    value -= value > ML_DSA_Q / 2 ? ML_DSA_Q : 0;
    factors->factor[index] = (int32_t)value;
    factors->ratio[index] =
        (int32_t)((value * 0x100000000 + (value < 0 ? -ML_DSA_Q : ML_DSA_Q) / 2) / ML_DSA_Q);
}

static size_t reversed(size_t byte) {
    size_t result = 0;
    for (size_t bit = 0; bit < 8; bit++)
        result |= (byte >> bit & 1) << (7 - bit);
    return result;
}

void ntt_prepare(void) {
    int64_t power = 1;
    for (size_t exponent = 1; exponent < COEFFICIENTS; exponent++) {
        power = power * ZETA % ML_DSA_Q;
        set_factor(&zetas, reversed(exponent), power);
        set_factor(&inverses, reversed(COEFFICIENTS - exponent), ML_DSA_Q - power); // zeta^256 is -1
    }
    set_factor(&inverses, 0, (1 << 24) % ML_DSA_Q);
}

// Fills a vector with copies of `count` entries.
INLINE __m512i repeat(const int32_t *entries, size_t count) {
    return count == 1   ? _mm512_set1_epi32(*entries)
           : count == 2 ? _mm512_broadcastq_epi64(_mm_loadu_si64(entries))
           : count == 4 ? _mm512_broadcast_i32x4(_mm_loadu_epi32(entries))
           : count == 8 ? _mm512_broadcast_i64x4(_mm256_loadu_epi32(entries))
                        : _mm512_loadu_epi32(entries);
}

// The product with `count` factors from `first` on, less q times an estimate of the quotient. For a = x *
// 2^31 it is within q/4 * |x| of [0, q], or of [-q/2, q/2] if the estimate is `rounded`.
INLINE __m512i multiply(__m512i a, const Factors *factors, size_t first, size_t count, bool rounded) {
    __m512i ratio = repeat(&factors->ratio[first], count), half = _mm512_set1_epi64(rounded ? 1LL << 31 : 0);
    __m512i odd_ratio = count == 1 ? ratio : _mm512_srli_epi64(ratio, 32);
    __m512i even = _mm512_mul_epi32(a, ratio) + half;
    __m512i odd = _mm512_mul_epi32(_mm512_srli_epi64(a, 32), odd_ratio) + half;
    __m512i quotient = _mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_DDBB);
    return _mm512_sub_epi32(_mm512_mullo_epi32(a, repeat(&factors->factor[first], count)),
                            _mm512_mullo_epi32(quotient, _mm512_set1_epi32(ML_DSA_Q)));
}

INLINE void butterfly(__m512i *a, __m512i *b, size_t first, size_t count) {
    __m512i product = multiply(*b, &zetas, first, count, false);
    *b = _mm512_sub_epi32(*a, product);
    *a = _mm512_add_epi32(*a, product);
}

// Eight layers of sums stay within 256q, which is below 2^31.
INLINE void inverse_butterfly(__m512i *a, __m512i *b, size_t first, size_t count) {
    __m512i difference = _mm512_sub_epi32(*a, *b);
    *a = _mm512_add_epi32(*a, *b);
    *b = multiply(difference, &inverses, first, count, false);
}

INLINE void rearrange(__m512i pair[2], __m512i lanes, int32_t second_offset) {
    __m512i first = _mm512_permutex2var_epi32(pair[0], lanes, pair[1]);
    lanes = _mm512_add_epi32(lanes, _mm512_set1_epi32(second_offset));
    pair[1] = _mm512_permutex2var_epi32(pair[0], lanes, pair[1]);
    pair[0] = first;
}

INLINE void zip(__m512i pair[2]) {
    rearrange(pair, _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23), 8);
}

INLINE void unzip(__m512i pair[2]) {
    rearrange(pair, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30), 1);
}

void ntt_forward(int32_t polynomial[COEFFICIENTS]) {
    __m512i v[VECTORS];
    UNROLLED for (size_t i = 0; i < VECTORS; i++) v[i] = _mm512_loadu_epi32(polynomial + 16 * i);
    UNROLLED for (size_t layer = 0; layer < 4; layer++) {
        size_t distance = 8 >> layer;
        UNROLLED for (size_t i = 0; i < VECTORS; i++) {
            if (!(i & distance))
                butterfly(&v[i], &v[i + distance], (VECTORS + i) / (2 * distance), 1);
        }
    }
    UNROLLED for (size_t layer = 1; layer <= 4; layer++) {
        UNROLLED for (size_t i = 0; i < VECTORS; i += 2) {
            zip(&v[i]);
            butterfly(&v[i], &v[i + 1], (VECTORS + i) / 2 << layer, 1 << layer);
        }
    }
    UNROLLED for (size_t i = 0; i < VECTORS; i += 2) zip(&v[i]);
    UNROLLED for (size_t i = 0; i < VECTORS; i++) _mm512_storeu_epi32(polynomial + 16 * i, v[i]);
}

void ntt_inverse(int32_t polynomial[COEFFICIENTS]) {
    __m512i v[VECTORS];
    UNROLLED for (size_t i = 0; i < VECTORS; i++) v[i] = _mm512_loadu_epi32(polynomial + 16 * i);
    UNROLLED for (size_t i = 0; i < VECTORS; i += 2) unzip(&v[i]);
    UNROLLED for (size_t layer = 4; layer >= 1; layer--) {
        UNROLLED for (size_t i = 0; i < VECTORS; i += 2) {
            inverse_butterfly(&v[i], &v[i + 1], (VECTORS + i) / 2 << layer, 1 << layer);
            unzip(&v[i]);
        }
    }
    UNROLLED for (size_t layer = 0; layer < 4; layer++) {
        size_t distance = 1 << layer;
        UNROLLED for (size_t i = 0; i < VECTORS; i++) {
            if (!(i & distance))
                inverse_butterfly(&v[i], &v[i + distance], (VECTORS + i) / (2 * distance), 1);
        }
    }
    UNROLLED for (size_t i = 0; i < VECTORS; i++)
        _mm512_storeu_epi32(polynomial + 16 * i, multiply(v[i], &inverses, 0, 1, true));
}
