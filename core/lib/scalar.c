/* Arithmetic modulo L = 2^252 + c, in constant time. c has 125 bits: the two low words of L. */
#include "scalar.h"

#include "constants.h"

LB_NOINLINE void lb_scalar_reduce(uint256 *out, const uint64_t wide[8]) {
    uint64_t sum[5] = {wide[0], wide[1], wide[2], wide[3]};
    LB_UNROLL
    for (int i = 0; i < 4; i++) {
        words_add_product(sum, 5, lb_word_weights[i].word, 4, wide[4 + i]);
    }
    /* sum = low + 2^252 * high, with high < 2^67. So low - c * high is in (-2^192, 2^252). */
    const uint64_t high[2] = {sum[3] >> 60 | sum[4] << 4, sum[4] >> 60};
    sum[3] &= UINT64_MAX >> 4;
    uint64_t product[4] = {0};
    words_add_product(product, 3, lb_group_order.word, 2, high[0]);
    words_add_product(product + 1, 2, lb_group_order.word, 2, high[1]);
    uint64_t borrow = 0;
    LB_UNROLL
    for (int i = 0; i < 4; i++) {
        uint128 column = (uint128)sum[i] - product[i] - borrow;
        sum[i] = (uint64_t)column;
        borrow = (uint64_t)(column >> 64) & 1;
    }
    words_add_product(sum, 4, lb_group_order.word, 4, borrow);
    memcpy(out->word, sum, sizeof *out);
}

void lb_scalar_multiply_add(uint256 *out, const uint256 *a, const uint256 *b, const uint256 *c) {
    uint64_t wide[8] = {c->word[0], c->word[1], c->word[2], c->word[3]};
    LB_UNROLL
    for (int i = 0; i < 4; i++) {
        words_add_product(wide + i, 5, a->word, 4, b->word[i]);
    }
    lb_scalar_reduce(out, wide);
}
