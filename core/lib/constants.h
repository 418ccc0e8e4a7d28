/* Constants, computed by generator/constants.py. p = 2^255 - 19, and B is the base point, of prime order L.
 */
#ifndef LB_CONSTANTS_H
#define LB_CONSTANTS_H

#include "words.h"

/* The comb reads a number of 264 bits in which a 1 stands for +1/2 and a 0 for -1/2. Window i is bits 24 i to
 * 24 i + 23, and has four digits: digit s is made of its six bits s, s + 4, ..., s + 20, and counts 2^s
 * times. */
enum { COMB_WINDOWS = 11, COMB_WINDOW_BYTES = 3, COMB_SHIFTS = 4, COMB_ENTRIES = 32, COMB_ENTRY_WORDS = 12 };

typedef struct {
    uint64_t word[5]; /* the last is 0 */
} lb_comb_digits;

/* The digit with bits n_j stands for the point (x, y) = [2^(24 i) * sum (n_j - 1/2) 16^j mod L]B. A digit
 * n >= 32 is entry n - 32, and any other is the negative of entry 31 - n. An entry is three canonical field
 * elements of four words each: (y + x) / 2, (y - x) / 2 and d * x * y. Word w of entry j is word[w][j]. */
typedef struct {
    _Alignas(64) uint64_t word[COMB_ENTRY_WORDS][COMB_ENTRIES];
} lb_comb_window;

extern const lb_comb_window lb_comb_table[COMB_WINDOWS];

/* (2^264 - 1) / 2 mod L. So the bits of k + lb_comb_offset stand for k. */
extern const uint256 lb_comb_offset;

/* 2^256, 2^320, 2^384 and 2^448 mod L. */
extern const uint256 lb_word_weights[4];

extern const uint256 lb_edwards_d;
extern const uint256 lb_sqrt_minus_one;

/* x^((p - 5) / 8) in steps: power[i + 1] = power[i]^(2^squarings) * power[factor], from power[0] = x. */
typedef struct {
    uint8_t squarings, factor;
} lb_chain_step;

enum { ROOT_CHAIN_STEPS = 11 };
extern const lb_chain_step lb_root_chain[ROOT_CHAIN_STEPS];

extern const uint64_t lb_sha512_initial_state[8];
extern const uint64_t lb_sha512_round_constants[80];

#endif
