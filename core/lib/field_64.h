/* The contract of field.h with four 64-bit words, in assembly (generator/field_x86.py, field_arm64.py).
 * A tight element is below 2^255 + 2^24, and a loose one is any 256-bit value. */
#ifndef LB_FIELD_64_H
#define LB_FIELD_64_H

#include "backend.h"
#include "constants.h"

typedef uint256 fe;

/* Each architecture has one version of these. */
#define fe_to_words lb_fe_to_words
#define fe_add lb_fe_add
#define fe_sub lb_fe_sub
#define fe_add_sub lb_fe_add_sub
#define fe_select lb_fe_select

/* LB_KERNELS is x86_64, adx, arm64 or arm64_karatsuba. */
#define fe_mul LB_SYMBOL(LB_KERNELS, fe_mul)
#ifdef __aarch64__ /* a square has only ten products, and Karatsuba's method would save one */
#define fe_square lb_arm64_fe_square
#define fe_mul_a24_add lb_arm64_fe_mul_a24_add
#define fe_lookup lb_arm64_fe_lookup
#else
#define fe_square LB_SYMBOL(LB_KERNELS, fe_square)
#define fe_mul_a24_add LB_SYMBOL(LB_KERNELS, fe_mul_a24_add)
#define fe_lookup LB_SYMBOL(LB_KERNELS, fe_lookup)
#endif

#pragma GCC visibility push(hidden)
void fe_to_words(uint256 *words, const fe *a);
void fe_add(fe *out, const fe *a, const fe *b);
void fe_sub(fe *out, const fe *a, const fe *b);
void fe_add_sub(fe *sum, fe *difference, const fe *a, const fe *b);
void fe_select(fe *out, const fe *a, const fe *b, uint64_t bit);
void fe_lookup(fe out[3], const lb_comb_window *window, uint64_t digit);
void fe_mul(fe *out, const fe *a, const fe *b);
void fe_square(fe *out, const fe *a);
void fe_mul_a24_add(fe *out, const fe *a, const fe *b);
#pragma GCC visibility pop

LB_INLINE void fe_from_words(fe *out, const uint256 *words) {
    *out = *words;
}

#endif
