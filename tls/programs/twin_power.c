// A vector holds four limbs of both numbers:   lane   0   1   2   3   4   5   6   7
//                                              holds  p0  q0  p1  q1  p2  q2  p3  q3
#include "twin_power.h"

#ifdef __x86_64__
#include <immintrin.h>

#define IFMA __attribute__((target("avx512f,avx512ifma")))
#define EACH_VECTOR _Pragma("GCC unroll 5") for (int v = 0; v < VECTORS; v++)

enum { VECTORS = TWIN_LIMBS / 4, WINDOW_BITS = 4, WINDOW_VALUES = 1 << WINDOW_BITS };
static const uint64_t LIMB_MASK = (1ULL << TWIN_LIMB_BITS) - 1;

typedef __m512i Vector;

typedef struct {
    const Twin *modulus;
    uint64_t inverse[2]; // -1 / modulus, modulo a limb
} Montgomery;

IFMA static Vector load(const Twin *twin, int vector) {
    return _mm512_load_si512(twin->limbs[4 * (size_t)vector]);
}

IFMA static void store(Twin *twin, int vector, Vector value) {
    _mm512_store_si512(twin->limbs[4 * (size_t)vector], value);
}

IFMA static Vector spread(const uint64_t pair[2]) {
    return _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)pair));
}

#define SPREAD_LIMB(vector, limb) _mm512_shuffle_i64x2(vector, vector, (limb) * 0x55)
#define ADD_LOW _mm512_madd52lo_epu64
#define ADD_HIGH _mm512_madd52hi_epu64

// A second pass is needed about once in 2^40 products.
IFMA static inline void carry(Vector sum[VECTORS]) {
    Vector mask = _mm512_set1_epi64((long long)LIMB_MASK), all_bits;
    do {
        Vector carries_below = all_bits = _mm512_setzero_si512();
        EACH_VECTOR {
            Vector carries = _mm512_srli_epi64(sum[v], TWIN_LIMB_BITS);
            sum[v] = (sum[v] & mask) + _mm512_alignr_epi64(carries, carries_below, 6);
            carries_below = carries;
            all_bits |= sum[v];
        }
    } while (_mm512_cmpgt_epu64_mask(all_bits, mask));
}

// Montgomery's product, a limb of `right` at a time. R is over four times the modulus, so factors below
// twice the modulus give such a product. Each step waits for the lowest limb of the last, which is therefore
// worked out on its own, in every lane, without waiting for the vectors to shift.
IFMA static void multiply(Twin *product, const Twin *left, const Twin *right, const Montgomery *field) {
    const Vector zero = _mm512_setzero_si512(), mask = _mm512_set1_epi64((long long)LIMB_MASK);
    const Vector inverse = spread(field->inverse);
    const Vector modulus_0 = spread(field->modulus->limbs[0]), modulus_1 = spread(field->modulus->limbs[1]);
    Vector factor[VECTORS], modulus[VECTORS], sum[VECTORS], limb = spread(right->limbs[0]);
    EACH_VECTOR {
        factor[v] = load(left, v);
        modulus[v] = load(field->modulus, v);
        sum[v] = ADD_LOW(zero, factor[v], limb);
    }
    Vector lowest = SPREAD_LIMB(sum[0], 0);
    for (int i = 1; i <= TWIN_LIMBS; i++) {
        Vector next_limb = i < TWIN_LIMBS ? spread(right->limbs[i]) : zero, row[VECTORS];
        EACH_VECTOR row[v] = ADD_LOW(ADD_HIGH(zero, factor[v], limb), factor[v], next_limb);
        limb = next_limb;

        // This multiple of the modulus rounds the lowest limb up to a carry alone.
        Vector multiple = ADD_LOW(zero, lowest, inverse);
        Vector carried = _mm512_srli_epi64(lowest + mask, TWIN_LIMB_BITS);
        lowest = ADD_LOW(carried, modulus_1, multiple) +
                 ADD_HIGH(SPREAD_LIMB(row[0], 0), modulus_0, multiple) + SPREAD_LIMB(sum[0], 1);

        EACH_VECTOR sum[v] = ADD_LOW(sum[v], modulus[v], multiple);
        EACH_VECTOR {
            Vector shifted = _mm512_alignr_epi64(v + 1 < VECTORS ? sum[v + 1] : zero, sum[v], 2);
            sum[v] = shifted + ADD_HIGH(row[v], modulus[v], multiple);
        }
    }
    sum[0] = _mm512_mask_mov_epi64(sum[0], 0x03, lowest);
    carry(sum);
    EACH_VECTOR store(product, v, sum[v]);
}

// Reads the whole table, so that the time tells nothing of the exponents.
IFMA static void look_up(Twin *entry, const Twin table[WINDOW_VALUES], const Twin *exponent, int bit) {
    Vector shifted = _mm512_srlv_epi64(spread(exponent->limbs[bit / TWIN_LIMB_BITS]),
                                       _mm512_set1_epi64(bit % TWIN_LIMB_BITS));
    Vector window = shifted & _mm512_set1_epi64(WINDOW_VALUES - 1), found[VECTORS];
    EACH_VECTOR found[v] = _mm512_setzero_si512();
    for (int i = 0; i < WINDOW_VALUES; i++) {
        __mmask8 wanted = _mm512_cmpeq_epi64_mask(window, _mm512_set1_epi64(i));
        EACH_VECTOR found[v] = _mm512_mask_mov_epi64(found[v], wanted, load(&table[i], v));
    }
    EACH_VECTOR store(entry, v, found[v]);
}

// Newton's method: each step doubles the bits that are right, from the three of any odd number.
static uint64_t negated_inverse(uint64_t odd) {
    uint64_t inverse = odd;
    for (int right_bits = 3; right_bits < TWIN_LIMB_BITS; right_bits *= 2)
        inverse *= 2 - odd * inverse;
    return -inverse & LIMB_MASK;
}

void twin_power(Twin *number, const TwinPower *power) {
    _Static_assert(TWIN_LIMB_BITS % WINDOW_BITS == 0, "no window spans two limbs");
    static const Twin ONE = {{{1, 1}}};
    const uint64_t *lowest = power->modulus.limbs[0];
    const Montgomery field = {&power->modulus, {negated_inverse(lowest[0]), negated_inverse(lowest[1])}};
    Twin table[WINDOW_VALUES], entry;
    multiply(&table[0], &ONE, &power->r_squared, &field);
    multiply(&table[1], number, &power->r_squared, &field);
    for (int i = 2; i < WINDOW_VALUES; i++)
        multiply(&table[i], &table[i - 1], &table[1], &field);
    *number = table[0];
    for (int bit = TWIN_NUMBER_BITS - WINDOW_BITS; bit >= 0; bit -= WINDOW_BITS) {
        look_up(&entry, table, &power->exponent, bit);
        for (int i = 0; i < WINDOW_BITS; i++)
            multiply(number, number, number, &field);
        multiply(number, number, &entry, &field);
    }
    multiply(number, number, &ONE, &field);
}

bool twin_power_is_supported(void) {
    return __builtin_cpu_supports("avx512ifma");
}
#else
#include <stdlib.h>

void twin_power(Twin *number, const TwinPower *power) {
    (void)number, (void)power;
    abort();
}

bool twin_power_is_supported(void) {
    return false;
}
#endif
