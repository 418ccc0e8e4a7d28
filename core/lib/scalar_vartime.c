/* Prepares the public scalars of a verification. */
#include "scalar.h"

/* Half a run of Euclid's algorithm on 8L and k. Row i says remainder[i] = +-cofactor[i] * k mod 8L, with
 * opposite signs in the two rows. Throughout, remainder[0] * cofactor[1] + remainder[1] * cofactor[0] = 8L,
 * which bounds the cofactors, and the cofactors are coprime. */
typedef struct {
    uint256 remainder[2]; /* the first is not the smaller */
    uint256 cofactor[2];
    bool second_negative;
} euclid;

static int bit_length(const uint256 *x) {
    for (int i = 3; i >= 0; i--) {
        if (x->word[i] != 0) {
            return 64 * i + 64 - __builtin_clzll(x->word[i]);
        }
    }
    return 0;
}

/* The 64 bits of x from bit `first` up, for first <= 192. */
static uint64_t bits_from(const uint256 *x, int first) {
    int i = first / 64;
    uint128 pair = (uint128)(i < 3 ? x->word[i + 1] : 0) << 64 | x->word[i];
    return (uint64_t)(pair >> first % 64);
}

/* a * x + b * y mod 2^256, for factors below 2^62 in size. */
LB_INLINE uint256 combine(int64_t a, const uint256 *x, int64_t b, const uint256 *y) {
    uint256 out;
    int128 column = 0;
    LB_UNROLL
    for (int i = 0; i < 4; i++) {
        column += (int128)a * x->word[i] + (int128)b * y->word[i];
        out.word[i] = (uint64_t)column;
        column >>= 64;
    }
    return out;
}

/* Lehmer's method: takes the steps that the leading 64 bits decide. Returns false if they decide none. */
static bool take_word_steps(euclid *state) {
    int shift = bit_length(&state->remainder[0]) - 64;
    uint64_t larger = bits_from(&state->remainder[0], shift);
    uint64_t smaller = bits_from(&state->remainder[1], shift);
    /* Stop at a remainder below 2^128, and before the factors can pass 2^32. */
    uint64_t floor = UINT64_C(1) << (shift < 96 ? 128 - shift : 32);

    /* Up to sign, larger = a * first - b * second and smaller = d * second - c * first. */
    uint64_t a = 1, b = 0, c = 0, d = 1;
    bool odd = false;
    while (smaller > floor) {
        uint64_t quotient = larger / smaller;
        uint64_t rest = larger % smaller;
        uint64_t next_c = a + quotient * c;
        uint64_t next_d = b + quotient * d;
        /* The bits cut off move a remainder by less than its larger factor. They must not change its sign or
         * rank. */
        if (rest < next_d || smaller - rest < next_d + d) {
            break;
        }
        larger = smaller, smaller = rest;
        a = c, b = d, c = next_c, d = next_d;
        odd = !odd;
    }
    if (b == 0) {
        return false;
    }
    int64_t sign = odd ? -1 : 1;
    const uint256 *r = state->remainder;
    const uint256 *t = state->cofactor;
    *state = (euclid){
        .remainder = {combine(sign * (int64_t)a, &r[0], -sign * (int64_t)b, &r[1]),
                      combine(-sign * (int64_t)c, &r[0], sign * (int64_t)d, &r[1])},
        .cofactor = {combine((int64_t)a, &t[0], (int64_t)b, &t[1]),
                     combine((int64_t)c, &t[0], (int64_t)d, &t[1])},
        .second_negative = state->second_negative != odd,
    };
    return true;
}

/* Takes at least a quarter off the first remainder, whatever the quotient. */
static void take_shifted_step(euclid *state) {
    uint256 remainder = state->remainder[1];
    uint256 cofactor = state->cofactor[1];
    for (int gap = bit_length(&state->remainder[0]) - bit_length(&remainder); gap > 1; gap--) {
        remainder = combine(1, &remainder, 1, &remainder);
        cofactor = combine(1, &cofactor, 1, &cofactor);
    }
    remainder = combine(1, &state->remainder[0], -1, &remainder);
    cofactor = combine(1, &state->cofactor[0], 1, &cofactor);
    if (uint256_less_vartime(&remainder, &state->remainder[1])) {
        *state = (euclid){
            {state->remainder[1], remainder}, {state->cofactor[1], cofactor}, !state->second_negative};
    } else {
        state->remainder[0] = remainder;
        state->cofactor[0] = cofactor;
    }
}

void lb_short_ratio_vartime(lb_short_ratio *ratio, const uint256 *k) {
    euclid state = {.remainder = {combine(8, &lb_group_order, 0, k), *k}, .cofactor = {{{0}}, {{1}}}};
    while (bit_length(&state.remainder[1]) > 128) {
        if (!take_word_steps(&state)) {
            take_shifted_step(&state);
        }
    }
    /* The cofactors are coprime, so if the second is even the first is odd. Its remainder is then at most k.
     */
    bool second = (state.cofactor[1].word[0] & 1) != 0;
    *ratio =
        (lb_short_ratio){state.remainder[second], state.cofactor[second], state.second_negative == second};
}

int lb_signed_digits_vartime(int8_t digits[SIGNED_DIGITS], const uint256 *k) {
    const uint64_t eights = 0x8888888888888888;
    uint256 biased = {{eights, eights, eights, eights}};
    words_add_product(biased.word, 4, k->word, 4, 1);
    uint8_t bytes[32];
    uint256_store(bytes, &biased);
    for (size_t i = 0; i < sizeof bytes; i++) {
        digits[2 * i] = (int8_t)((bytes[i] & 15) - 8);
        digits[2 * i + 1] = (int8_t)((bytes[i] >> 4) - 8);
    }
    for (int i = 0; i < 4; i++) {
        biased.word[i] ^= eights;
    }
    biased.word[0] |= 1;
    return (bit_length(&biased) + 3) / 4;
}
