/* multiply.h, one field operation at a time. Compiled once for each scalar back end. The Edwards formulas are
 * those of RFC 8032 section 5.1.4, with its letters; they hold for every pair of points. */
#include "multiply.h"

/* RFC 7748 section 5. The differential addition is symmetric in the two points, so the swap only has to
 * choose which of them is doubled. */
LB_INLINE void ladder_step(fe *x2, fe *z2, fe *x3, fe *z3, const fe *x1, uint64_t swap) {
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

/* A clamped scalar is even, so no swap is left over at the end. */
void LB_OWN(ladder)(fe out[2], const uint256 *scalar, const fe *u) {
    fe x2 = FE_ONE, z2 = FE_ZERO, x3 = *u, z3 = FE_ONE;
    uint64_t previous_bit = 0;
    for (unsigned t = 255; t-- > 0;) {
        uint64_t bit = scalar->word[t / 64] >> t % 64 & 1;
        ladder_step(&x2, &z2, &x3, &z3, u, bit ^ previous_bit);
        previous_bit = bit;
    }
    out[0] = x2;
    out[1] = z2;
}

LB_INLINE edwards_point edwards_identity(void) {
    return (edwards_point){FE_ZERO, FE_ONE, FE_ONE, FE_ZERO};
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

/* Adds a comb entry, in which 2 z is 1. */
LB_NOINLINE void LB_OWN(edwards_add_entry)(edwards_point *sum, const fe entry[3]) {
    edwards_add(sum, entry, &sum->z);
}

LB_NOINLINE void LB_OWN(edwards_add_prepared)(edwards_point *sum, const fe prepared[4]) {
    fe z_product;
    fe_mul(&z_product, &sum->z, &prepared[3]);
    edwards_add(sum, prepared, &z_product);
}

/* A doubling does not read t, so only the last of a run needs to write it. */
LB_NOINLINE void LB_OWN(edwards_double)(edwards_point *point, bool with_t) {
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

void LB_OWN(comb)(edwards_point *out, const uint256 *digits) {
    *out = edwards_identity();
    for (unsigned i = 0; i < COMB_WINDOWS; i++) {
        fe entry[3];
        fe_lookup(entry, &lb_comb_table[i], digits->word[i / 16] >> 4 * (i % 16) & 15);
        LB_OWN(edwards_add_entry)(out, entry);
    }
}

void LB_OWN(root_powers)(fe out[2], const fe in[2]) {
    fe power[ROOT_CHAIN_STEPS][2];
    memmove(out, in, sizeof power[0]);
    for (int step = 0; step < ROOT_CHAIN_STEPS; step++) {
        memcpy(power[step], out, sizeof power[0]);
        for (int i = 0; i < lb_root_chain[step].squarings; i++) {
            fe_square(&out[0], &out[0]);
            fe_square(&out[1], &out[1]);
        }
        for (int i = 0; i < 2; i++) {
            fe_mul(&out[i], &out[i], &power[lb_root_chain[step].factor][i]);
        }
    }
}

/* multiples[n - 1] = {y + x, y - x, 2 d t, 2 z} of [n]point. */
static void prepare_multiples(fe multiples[LARGEST_DIGIT][4], const edwards_point *point) {
    fe twice_d;
    fe_from_words(&twice_d, &lb_edwards_d);
    fe_add(&twice_d, &twice_d, &twice_d);
    edwards_point multiple = *point;
    for (int i = 0; i < LARGEST_DIGIT; i++) {
        if (i > 0) {
            LB_OWN(edwards_add_prepared)(&multiple, multiples[0]);
        }
        fe_add_sub(&multiples[i][0], &multiples[i][1], &multiple.y, &multiple.x);
        fe_mul(&multiples[i][2], &multiple.t, &twice_d);
        fe_add(&multiples[i][3], &multiple.z, &multiple.z);
    }
}

static void subtract_prepared(edwards_point *sum, const fe prepared[4]) {
    fe negative[4] = {prepared[1], prepared[0], FE_ZERO, prepared[3]};
    fe_sub(&negative[2], &FE_ZERO, &prepared[2]);
    LB_OWN(edwards_add_prepared)(sum, negative);
}

void LB_OWN(sum_of_multiples_vartime)(edwards_point *out, const edwards_term terms[2], int digit_count) {
    fe multiples[2][LARGEST_DIGIT][4];
    prepare_multiples(multiples[0], &terms[0].point);
    prepare_multiples(multiples[1], &terms[1].point);
    *out = edwards_identity();
    for (int position = digit_count - 1; position >= 0; position--) {
        for (int i = 0; i < 2; i++) {
            int8_t digit = terms[i].digits[position];
            if (digit > 0) {
                LB_OWN(edwards_add_prepared)(out, multiples[i][digit - 1]);
            } else if (digit < 0) {
                subtract_prepared(out, multiples[i][-digit - 1]);
            }
        }
        for (int i = 0; position > 0 && i < 4; i++) {
            LB_OWN(edwards_double)(out, i == 3);
        }
    }
}
