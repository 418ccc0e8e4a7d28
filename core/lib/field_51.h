/* The contract of field.h in C, with five limbs in radix 2^51. Tight limbs are below 2^51 + 2^18, loose ones
 * below 2^54. */
#ifndef LB_FIELD_51_H
#define LB_FIELD_51_H

#include "constants.h"

typedef struct {
    uint64_t limb[5];
} fe;

static const uint64_t LOW_51_BITS = (UINT64_C(1) << 51) - 1;

LB_INLINE void fe_from_words(fe *out, const uint256 *words) {
    const uint64_t *w = words->word;
    *out =
        (fe){{w[0] & LOW_51_BITS, (w[0] >> 51 | w[1] << 13) & LOW_51_BITS,
              (w[1] >> 38 | w[2] << 26) & LOW_51_BITS, (w[2] >> 25 | w[3] << 39) & LOW_51_BITS, w[3] >> 12}};
}

LB_INLINE void fe_to_words(uint256 *words, const fe *a) {
    fe t = *a;
    t.limb[0] += 19 * (t.limb[4] >> 51);
    t.limb[4] &= LOW_51_BITS;
    /* t is now below 2p. It is at least p exactly if t + 19 reaches 2^255. */
    uint64_t carry = 19;
    LB_UNROLL
    for (int i = 0; i < 5; i++) {
        carry = (t.limb[i] + carry) >> 51;
    }
    carry *= 19;
    LB_UNROLL
    for (int i = 0; i < 5; i++) {
        carry += t.limb[i];
        t.limb[i] = carry & LOW_51_BITS;
        carry >>= 51;
    }
    LB_UNROLL
    for (int i = 0; i < 4; i++) {
        words->word[i] = t.limb[i] >> 13 * i | t.limb[i + 1] << (51 - 13 * i);
    }
}

LB_INLINE void fe_add(fe *out, const fe *a, const fe *b) {
    LB_UNROLL
    for (int i = 0; i < 5; i++) {
        out->limb[i] = a->limb[i] + b->limb[i];
    }
}

/* Adds 2p, whose limbs exceed any tight ones. */
LB_INLINE void fe_sub(fe *out, const fe *a, const fe *b) {
    LB_UNROLL
    for (int i = 0; i < 5; i++) {
        out->limb[i] = a->limb[i] + 2 * (LOW_51_BITS - (i == 0 ? 18 : 0)) - b->limb[i];
    }
}

LB_INLINE void fe_add_sub(fe *sum, fe *difference, const fe *a, const fe *b) {
    fe total;
    fe_add(&total, a, b);
    fe_sub(difference, a, b);
    *sum = total;
}

/* Columns are below 77 * 2^108, so every carry fits a word. The last has no factor 19 and is below 5 * 2^108,
 * so 19 times its carry fits too. */
LB_INLINE void fe_carry_columns(fe *out, const uint128 column[5]) {
    uint64_t carry = 0;
    fe t;
    LB_UNROLL
    for (int i = 0; i < 5; i++) {
        uint128 sum = column[i] + carry;
        t.limb[i] = (uint64_t)sum & LOW_51_BITS;
        carry = (uint64_t)(sum >> 51);
    }
    t.limb[0] += 19 * carry;
    t.limb[1] += t.limb[0] >> 51;
    t.limb[0] &= LOW_51_BITS;
    *out = t;
}

LB_INLINE void fe_mul(fe *out, const fe *a, const fe *b) {
    uint128 column[5] = {0};
    LB_UNROLL
    for (int k = 0; k < 5; k++) {
        LB_UNROLL
        for (int i = 0; i < 5; i++) {
            column[k] += (uint128)a->limb[i] * (i <= k ? b->limb[k - i] : 19 * b->limb[k + 5 - i]);
        }
    }
    fe_carry_columns(out, column);
}

LB_INLINE void fe_square(fe *out, const fe *a) {
    uint128 column[5] = {0};
    LB_UNROLL
    for (int k = 0; k < 5; k++) {
        LB_UNROLL
        for (int i = 0; i < 5; i++) {
            int j = (k + 5 - i) % 5;
            if (i <= j) {
                column[k] += (uint128)(a->limb[i] * (i < j ? 2 : 1)) * (a->limb[j] * (i + j < 5 ? 1 : 19));
            }
        }
    }
    fe_carry_columns(out, column);
}

LB_INLINE void fe_mul_a24_add(fe *out, const fe *a, const fe *b) {
    uint128 column[5];
    LB_UNROLL
    for (int i = 0; i < 5; i++) {
        column[i] = (uint128)a->limb[i] * 121665 + b->limb[i];
    }
    fe_carry_columns(out, column);
}

LB_INLINE void fe_select(fe *out, const fe *a, const fe *b, uint64_t bit) {
    uint64_t mask = mask_from_bit(bit);
    LB_UNROLL
    for (int i = 0; i < 5; i++) {
        out->limb[i] = a->limb[i] ^ ((a->limb[i] ^ b->limb[i]) & mask);
    }
}

LB_INLINE void fe_lookup(fe out[3], const lb_comb_window *window, uint64_t digit) {
    uint64_t negative = 1 - (digit / COMB_ENTRIES);
    uint64_t index = (digit ^ mask_from_bit(negative)) % COMB_ENTRIES;
    uint64_t masks[COMB_ENTRIES];
    for (uint64_t j = 0; j < COMB_ENTRIES; j++) {
        masks[j] = mask_from_bit(((index ^ j) - 1) >> 63);
    }
    fe entry[3];
    for (int element = 0; element < 3; element++) {
        uint256 words = {{0}};
        for (int w = 0; w < 4; w++) {
            for (int j = 0; j < COMB_ENTRIES; j++) {
                words.word[w] |= window->word[4 * element + w][j] & masks[j];
            }
        }
        fe_from_words(&entry[element], &words);
    }
    fe_select(&out[0], &entry[0], &entry[1], negative);
    fe_select(&out[1], &entry[1], &entry[0], negative);
    fe_sub(&out[2], &(fe){{0}}, &entry[2]);
    fe_select(&out[2], &entry[2], &out[2], negative);
}

#endif
