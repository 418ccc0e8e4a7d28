/* Inversion modulo p = 2^255 - 19 by half-delta divsteps (Bernstein and Yang, "Fast constant-time gcd
 * computation and modular inversion", with the start delta = 1/2).
 *
 *     divstep(delta, f, g) = (1 - delta, g, (g - f) / 2)            if delta > 0 and g is odd
 *                            (1 + delta, f, (g + (g mod 2) f) / 2)  otherwise
 *
 * From (1/2, p, x) with 0 <= x < p, 590 steps reach g = 0 and f = +-gcd(p, x). We take 600, in batches of 30.
 * The code holds delta rounded down. Beside f and g it keeps d and e, with d * x = f and e * x = g mod p.
 *
 * n steps take (f, g) to (u f + v g, q f + r g) / 2^n, and depend only on the low n bits of both. So a batch
 * works on two words, in which f doubles instead of g halving. After n steps they are, modulo 2^64,
 *
 *     2^(34 + n) f + 2^32 u + v     and     2^(34 + n) g + 2^32 q + r + 0x5555555555555555.
 *
 * The constant takes up every carry and borrow of the matrix, so bit 34 + n tells whether g is odd. */
#ifndef LB_INVERT_H
#define LB_INVERT_H

#include "words.h"

/* For x < p: out = 1 / x mod p, or 0 mod p if x is 0, with out < 2^255 + 2^10. out may be x. */
void lb_invert(uint256 *out, const uint256 *x);

/* The same steps in assembly, for the adx and ifma back ends (generator/invert_x86.py). */
void lb_adx_invert(uint256 *out, const uint256 *x);

#endif
