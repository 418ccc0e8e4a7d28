/* Constants, computed by generator/constants.py. p = 2^255 - 19, and B is the base point, of prime order L.
 */
#ifndef LB_CONSTANTS_H
#define LB_CONSTANTS_H

#include "words.h"

enum { COMB_WINDOWS = 64, COMB_ENTRIES = 8, COMB_ENTRY_WORDS = 12 };

/* Entry j of window i is the point (x, y) = [(j + 1/2) * 16^i mod L]B, as three canonical field elements of
 * four words each: (y + x) / 2, (y - x) / 2 and d * x * y. Its word w is lb_comb_table[i].word[w][j]. */
typedef struct {
    _Alignas(64) uint64_t word[COMB_ENTRY_WORDS][COMB_ENTRIES];
} lb_comb_window;

extern const lb_comb_window lb_comb_table[COMB_WINDOWS];

/* (2^256 - 1) / 2 mod L. If the hexadecimal digits of k + lb_comb_offset are n_i, then k = sum (n_i - 15/2) *
 * 16^i mod L. So digit n >= 8 stands for entry n - 8, digit n < 8 for the negative of entry 7 - n, and none
 * for zero. */
extern const uint256 lb_comb_offset;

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
