/* Arithmetic modulo L = 2^252 + c, in constant time. c has 125 bits: the two low words of L. */
#include "scalar.h"

static const uint64_t LOW_60_BITS = UINT64_MAX >> 4;

/* Splits x as low + 2^252 * high, and writes low - c * high + multiple * 2^(64 * (out_words - 5)) * L. That
 * is x mod L, and the multiple of L keeps it positive. x has x_words words, of which high takes all but
 * three. */
LB_INLINE void fold(uint64_t *out, int out_words, const uint64_t *x, int x_words, uint64_t multiple) {
    int high_words = x_words - 3;
    uint64_t high[5];
    LB_UNROLL
    for (int i = 0; i < high_words; i++) {
        high[i] = x[i + 3] >> 60 | (i + 1 < high_words ? x[i + 4] << 4 : 0);
    }
    uint64_t product[7] = {0};
    words_add_product(product, high_words + 1, high, high_words, lb_group_order.word[0]);
    words_add_product(product + 1, high_words + 1, high, high_words, lb_group_order.word[1]);

    uint64_t sum[7] = {x[0], x[1], x[2], x[3] & LOW_60_BITS};
    words_add_product(sum + out_words - 5, 5, lb_group_order.word, 4, multiple);
    uint64_t borrow = 0;
    LB_UNROLL
    for (int i = 0; i < out_words; i++) {
        uint128 column = (uint128)sum[i] - product[i] - borrow;
        out[i] = (uint64_t)column;
        borrow = (uint64_t)(column >> 64) & 1;
    }
}

LB_NOINLINE void lb_scalar_reduce(uint256 *out, const uint64_t wide[8]) {
    uint64_t below_2_386[7];
    uint64_t below_2_260[5];
    uint64_t last[5];
    fold(below_2_386, 7, wide, 8, 32);         /* c * high < 2^385 < 2^133 * L */
    fold(below_2_260, 5, below_2_386, 7, 128); /* c * high < 2^259 < 2^7 * L */
    fold(last, 5, below_2_260, 5, 0);          /* in (-2^133, 2^252), so the top word is the sign */
    words_add_product(last, 4, lb_group_order.word, 4, last[4] & 1);
    memcpy(out->word, last, sizeof *out);
}

void lb_scalar_multiply_add(uint256 *out, const uint256 *a, const uint256 *b, const uint256 *c) {
    uint64_t wide[8] = {c->word[0], c->word[1], c->word[2], c->word[3]};
    LB_UNROLL
    for (int i = 0; i < 4; i++) {
        words_add_product(wide + i, 5, a->word, 4, b->word[i]);
    }
    lb_scalar_reduce(out, wide);
}
