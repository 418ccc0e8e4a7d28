/* What the loops of multiply_scalar.c repeat. steps.c has them for any field; generator/steps_adx.py has the
 * same with the field operations in line, which saves adx a tenth of its time. */
#ifndef LB_STEPS_H
#define LB_STEPS_H

#include "multiply.h"

/* A turn of the loop of RFC 7748 section 5, on {x_2, z_2, x_3, z_3}. */
void LB_OWN(ladder_step)(fe state[4], const fe *x1, uint64_t swap);

/* RFC 8032 section 5.1.4, which holds for every pair of points. A prepared point is {y + x, y - x, 2 d t, 2
 * z}, and a comb entry is one in which 2 z is 1. Both are loose. */
void LB_OWN(edwards_add_entry)(edwards_point *sum, const fe entry[3]);
void LB_OWN(edwards_add_prepared)(edwards_point *sum, const fe prepared[4]);

/* A doubling does not read t, so only the last of a run needs to write it. */
void LB_OWN(edwards_double)(edwards_point *point, bool with_t);

void LB_OWN(square_both)(fe both[2]);

#endif
