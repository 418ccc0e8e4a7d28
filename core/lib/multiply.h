/* The long computations, which multiply_scalar.c does with the field contract and multiply_ifma.c in vectors.
 * All field elements here are tight, unless said otherwise. */
#ifndef LB_MULTIPLY_H
#define LB_MULTIPLY_H

#include "backend.h"
#include "field.h"

/* A point of -x^2 + y^2 = 1 + d x^2 y^2 in extended coordinates: (x / z, y / z), with x y = z t. */
typedef struct {
    fe x, y, z, t;
} edwards_point;

/* One term of a sum of multiples: the point, and its factor from lb_signed_digits_vartime. */
typedef struct {
    edwards_point point;
    int8_t digits[SIGNED_DIGITS];
} edwards_term;

/* RFC 7748's ladder for a clamped scalar: out = {x_2, z_2}. */
void LB_OWN(ladder)(fe out[2], const uint256 *scalar, const fe *u);

/* The sum of the comb entries that the 64 hexadecimal digits stand for (constants.h). */
void LB_OWN(comb)(edwards_point *out, const uint256 *digits);

/* Raises two elements to the power (p - 5) / 8. */
void LB_OWN(root_powers)(fe out[2], const fe in[2]);

/* Adds up both terms, whose digits are zero from digit_count on. */
void LB_OWN(sum_of_multiples_vartime)(edwards_point *out, const edwards_term terms[2], int digit_count);

#ifndef LB_VECTOR
/* The steps of multiply_scalar.c, named so that they can be proved. Entries and prepared points are loose. */
void LB_OWN(edwards_add_entry)(edwards_point *sum, const fe entry[3]);
void LB_OWN(edwards_add_prepared)(edwards_point *sum, const fe prepared[4]);
void LB_OWN(edwards_double)(edwards_point *point, bool with_t);
#endif

/* (p - 5) / 8 = 2^252 - 3 as an addition chain: power[i + 1] = power[i]^(2^squarings) * power[factor], from
 * power[0] = x. The comments give each exponent. */
static const struct {
    uint8_t squarings, factor;
} ROOT_CHAIN[] = {
    {1, 0},   /* 2^2 - 1 */
    {2, 1},   /* 2^4 - 1 */
    {1, 0},   /* 2^5 - 1 */
    {5, 3},   /* 2^10 - 1 */
    {10, 4},  /* 2^20 - 1 */
    {5, 3},   /* 2^25 - 1 */
    {25, 6},  /* 2^50 - 1 */
    {50, 7},  /* 2^100 - 1 */
    {25, 6},  /* 2^125 - 1 */
    {125, 9}, /* 2^250 - 1 */
    {2, 0},   /* 2^252 - 3 */
};
enum { ROOT_CHAIN_STEPS = sizeof ROOT_CHAIN / sizeof *ROOT_CHAIN };

#endif
