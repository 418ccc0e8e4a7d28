/* Scalars: integers modulo the base point's order L = 2^252 + 27742317777372353535851937790883648493. */
#ifndef LB_SCALAR_H
#define LB_SCALAR_H

#include "words.h"

static const uint256 lb_group_order = {{0x5812631a5cf5d3ed, 0x14def9dea2f79cd6, 0, 0x1000000000000000}};

/* RFC 7748's decodeScalar25519: a multiple of 8 in [2^254, 2^255). */
LB_INLINE uint256 scalar_clamped(const uint8_t bytes[32]) {
    uint256 scalar = uint256_load(bytes);
    scalar.word[0] &= ~UINT64_C(7);
    scalar.word[3] = (scalar.word[3] & UINT64_MAX >> 1) | UINT64_C(1) << 62;
    return scalar;
}

/* out = wide mod L, in [0, L), for any 512-bit value. */
void lb_scalar_reduce(uint256 *out, const uint64_t wide[8]);

/* out = a * b + c mod L, in [0, L), for any 256-bit values. */
void lb_scalar_multiply_add(uint256 *out, const uint256 *a, const uint256 *b, const uint256 *c);

/* The fraction (negative ? -1 : 1) * numerator / denominator. */
typedef struct {
    uint256 numerator;   /* below 2^253 */
    uint256 denominator; /* odd, and below 2^192 */
    bool negative;
} lb_short_ratio;

/* Writes k < L as a fraction modulo 8L. For nearly every k, both parts have about 128 bits. */
void lb_short_ratio_vartime(lb_short_ratio *ratio, const uint256 *k);

enum { SIGNED_DIGITS = 64, LARGEST_DIGIT = 8 };

/* Writes k < 2^254 in base 16 with digits in [-8, 7], lowest first. Returns how many are needed, at least
 * one. */
int lb_signed_digits_vartime(int8_t digits[SIGNED_DIGITS], const uint256 *k);

#endif
