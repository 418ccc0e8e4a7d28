/* The long computations. multiply_scalar.c does them with the field contract, and the ifma back end with the
 * vector assembly of generator/. Field elements here are tight, unless said otherwise.
 *
 * The vector code is made of blocks that start at local symbols, where element i is in five registers from
 * zmm(5i) up. field_ifma.py defines raw and carried limbs, and pair_ifma.py the layouts of pairs.
 *
 *     lb_ifma_ladder
 *         _step, _finish          raw x2, z2, x3, z3, x1 x3, x1 z3 in lanes 0 to 5;
 *                                 the bit's index in ecx, and the previous bit in r8
 *     lb_ifma_comb
 *         _round, _eight_points   raw X, Y, Z, T, a point in each lane; Y and Z include the bias 2^9 p
 *         _added, _doubled        an EXTENDED pair
 *     lb_ifma_root_powers
 *         _step, _square          one carried element, in lanes 0 and 1
 *     lb_ifma_sum_of_multiples_vartime
 *         _double, _last_double   a pair FOR_DOUBLING
 *         the others              an EXTENDED pair, and from _looked_up to an addition a prepared one
 */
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

#ifdef LB_KERNELS
_Static_assert(sizeof(edwards_term) == 192 && offsetof(edwards_term, digits) == 128,
               "verify_ifma.py relies on this");
#endif

/* RFC 7748's ladder for a clamped scalar: out = {x_2, z_2}. */
void LB_OWN(ladder)(fe out[2], const uint256 *scalar, const fe *u);

/* The multiple of B that the digits stand for (constants.h). */
void LB_OWN(comb)(edwards_point *out, const lb_comb_digits *digits);

/* Raises two elements to the power (p - 5) / 8. out may be in. */
void LB_OWN(root_powers)(fe out[2], const fe in[2]);

/* Adds up both terms, of which the lowest 1 to 64 digits count. */
void LB_OWN(sum_of_multiples_vartime)(edwards_point *out, const edwards_term terms[2], int digit_count);

#endif
