/* The inversion of invert.h in C. */
#include "invert.h"

enum { ROUNDS = 10, LIMBS = 5, LIMB_BITS = 60, BATCH_STEPS = 30, PARITY_BIT = 64 - BATCH_STEPS };

static const int64_t LIMB_MASK = (INT64_C(1) << LIMB_BITS) - 1;
static const uint64_t BIAS = 0x5555555555555555;
static const uint64_t INVERSE_OF_19 = 0x86bca1af286bca1b; /* mod 2^64 */

/* Radix 2^60. The top limb has the sign, and the others are in [0, 2^60). */
typedef struct {
    int64_t limb[LIMBS];
} signed_number;

/* n steps take (f, g) to (u f + v g, q f + r g) / 2^n. Entries are in (-2^n, 2^n]. */
typedef struct {
    int64_t u, v, q, r;
} transition;

/* The proof looks for these words by their values, so the compiler must not keep them in another form. */
LB_INLINE int64_t kept(int64_t value) {
    return (int64_t)opaque((uint64_t)value);
}

/* Splits 2^32 * first + second. */
LB_INLINE void unpack_row(int64_t *first, int64_t *second, uint64_t row) {
    *first = kept((int64_t)(row + (UINT64_C(1) << 31)) >> 32);
    *second = kept((int32_t)opaque(row));
}

/* Thirty steps, on the packed words of invert.h. */
LB_INLINE transition take_batch(uint64_t *delta, uint64_t f_low, uint64_t g_low) {
    uint64_t f = opaque((f_low << PARITY_BIT) + (UINT64_C(1) << 32));
    uint64_t g = opaque((g_low << PARITY_BIT) + 1 + BIAS);
    for (int bit = PARITY_BIT; bit < 64; bit++) {
        uint64_t negative = mask_from_bit(*delta >> 63);
        uint64_t odd = mask_from_bit((opaque(g << (63 - bit)) >> 63) ^ (BIAS >> bit & 1));
        uint64_t swap = opaque(odd & ~negative);
        uint64_t next_g = g + ((negative - (f ^ negative)) & odd);
        f = opaque(2 * (f + ((g - BIAS - f) & swap)));
        g = opaque(next_g);
        *delta = opaque((*delta ^ swap) + 1);
    }
    transition t;
    unpack_row(&t.u, &t.v, f);
    unpack_row(&t.q, &t.r, g - BIAS);
    return t;
}

static transition take_round(uint64_t *delta, uint64_t f, uint64_t g) {
    transition all = {1, 0, 0, 1};
    for (int done = 0; done < LIMB_BITS; done += BATCH_STEPS) {
        transition t = take_batch(delta, f, g);
        uint64_t next_f = opaque(((uint64_t)t.u * f + (uint64_t)t.v * g) >> BATCH_STEPS);
        g = opaque(((uint64_t)t.q * f + (uint64_t)t.r * g) >> BATCH_STEPS);
        f = next_f;
        all = (transition){t.u * all.u + t.v * all.q, t.u * all.v + t.v * all.r, t.q * all.u + t.r * all.q,
                           t.q * all.v + t.r * all.r};
    }
    return all;
}

/* (a x + b y + m p) / 2^60. If modular, m in [0, 2^60) makes the division exact; otherwise it already is. */
LB_INLINE signed_number combine(int64_t a, const signed_number *x, int64_t b, const signed_number *y,
                                bool modular) {
    int128 column = (int128)a * x->limb[0] + (int128)b * y->limb[0];
    int64_t m = modular ? kept((int64_t)((uint64_t)column * INVERSE_OF_19) & LIMB_MASK) : 0;
    column = (column - (int128)m * 19) >> LIMB_BITS;
    signed_number out;
    LB_UNROLL
    for (int i = 1; i < LIMBS; i++) {
        column += (int128)a * x->limb[i] + (int128)b * y->limb[i] + (i == LIMBS - 1 ? (int128)m << 15 : 0);
        out.limb[i - 1] = kept((int64_t)column & LIMB_MASK);
        column >>= LIMB_BITS;
    }
    out.limb[LIMBS - 1] = kept((int64_t)column);
    return out;
}

LB_INLINE void apply(const transition *t, signed_number *x, signed_number *y, bool modular) {
    signed_number next_x = combine(t->u, x, t->v, y, modular);
    *y = combine(t->q, x, t->r, y, modular);
    *x = next_x;
}

void lb_invert(uint256 *out, const uint256 *x) {
    signed_number f = {{LIMB_MASK - 18, LIMB_MASK, LIMB_MASK, LIMB_MASK, (1 << 15) - 1}};
    signed_number g;
    for (int i = 0; i < LIMBS; i++) {
        uint64_t bits = (i > 0 ? x->word[i - 1] >> (64 - 4 * i) : 0) | (i < 4 ? x->word[i] << 4 * i : 0);
        g.limb[i] = kept((int64_t)bits & LIMB_MASK);
    }
    signed_number d = {{0}};
    signed_number e = {{1}};
    uint64_t delta = 0;
    for (int round = 0; round < ROUNDS; round++) {
        transition t = take_round(&delta, (uint64_t)f.limb[0], (uint64_t)g.limb[0]);
        apply(&t, &f, &g, false);
        apply(&t, &d, &e, true);
    }

    /* Each round adds less than p to the size of d, so sign(f) * d + 16p is in (0, 2^260). */
    int64_t sign = f.limb[LIMBS - 1] >> 63 | 1;
    d.limb[0] -= sign * 16 * 19;
    d.limb[LIMBS - 1] += sign * (16 << 15);
    int128 column = (int128)sign * d.limb[0];
    for (int i = 0; i < 4; i++) {
        column += (int128)(sign * d.limb[i + 1]) * (INT64_C(1) << (60 - 4 * i));
        out->word[i] = (uint64_t)column;
        column >>= 64;
    }
    uint64_t from_bit_255 = (uint64_t)column << 1 | out->word[3] >> 63;
    out->word[3] &= UINT64_MAX >> 1;
    words_add_product(out->word, 4, &from_bit_255, 1, 19);
}
