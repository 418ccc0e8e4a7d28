/* steps.h, one call of a field operation at a time. The letters are those of the RFCs. */
#include "steps.h"

/* The differential addition is symmetric in the two points, so the swap only has to choose which is doubled.
 */
void LB_OWN(ladder_step)(fe state[4], const fe *x1, uint64_t swap) {
    fe *x2 = &state[0], *z2 = &state[1], *x3 = &state[2], *z3 = &state[3];
    fe a, b, c, d, da, cb, aa, bb, e;
    fe_add_sub(&a, &b, x2, z2);
    fe_add_sub(&c, &d, x3, z3);
    fe_select(&bb, &b, &d, swap);
    fe_mul(&da, &d, &a);
    fe_select(&aa, &a, &c, swap);
    fe_mul(&cb, &c, &b);
    fe_square(&aa, &aa);
    fe_square(&bb, &bb);
    fe_add_sub(x3, z3, &da, &cb);
    fe_sub(&e, &aa, &bb);
    fe_square(z3, z3);
    fe_square(x3, x3);
    fe_mul(x2, &aa, &bb);
    fe_mul_a24_add(z2, &e, &aa);
    fe_mul(z3, z3, x1);
    fe_mul(z2, z2, &e);
}

/* Adds the point whose y + x, y - x and 2 d t are in `other`, given the product of sum->z and its 2 z. */
LB_INLINE void edwards_add(edwards_point *sum, const fe other[3], const fe *z_product) {
    fe a, b, c, e, f, g, h;
    fe_add_sub(&b, &a, &sum->y, &sum->x);
    fe_mul(&c, &sum->t, &other[2]);
    fe_mul(&a, &a, &other[1]);
    fe_mul(&b, &b, &other[0]);
    fe_add_sub(&g, &f, z_product, &c);
    fe_add_sub(&h, &e, &b, &a);
    fe_mul(&sum->z, &f, &g);
    fe_mul(&sum->x, &e, &f);
    fe_mul(&sum->y, &g, &h);
    fe_mul(&sum->t, &e, &h);
}

void LB_OWN(edwards_add_entry)(edwards_point *sum, const fe entry[3]) {
    edwards_add(sum, entry, &sum->z);
}

void LB_OWN(edwards_add_prepared)(edwards_point *sum, const fe prepared[4]) {
    fe z_product;
    fe_mul(&z_product, &sum->z, &prepared[3]);
    edwards_add(sum, prepared, &z_product);
}

void LB_OWN(edwards_double)(edwards_point *point, bool with_t) {
    fe a, b, zz, e, f, g, h;
    fe_add(&e, &point->x, &point->y);
    fe_square(&a, &point->x);
    fe_square(&b, &point->y);
    fe_square(&zz, &point->z);
    fe_square(&e, &e);
    fe_add_sub(&h, &g, &a, &b);
    fe_add(&f, &g, &zz);
    fe_add(&f, &f, &zz);
    fe_sub(&e, &h, &e);
    fe_mul(&point->y, &g, &h);
    fe_mul(&point->x, &e, &f);
    fe_mul(&point->z, &f, &g);
    if (with_t) {
        fe_mul(&point->t, &e, &h);
    }
}

void LB_OWN(square_both)(fe both[2]) {
    fe_square(&both[0], &both[0]);
    fe_square(&both[1], &both[1]);
}
