/* multiply.h, as loops over steps.h. Compiled once for each scalar back end. */
#include "steps.h"

/* A clamped scalar is even, so no swap is left over at the end. */
void LB_OWN(ladder)(fe out[2], const uint256 *scalar, const fe *u) {
    fe state[4] = {FE_ONE, FE_ZERO, *u, FE_ONE};
    uint64_t previous_bit = 0;
    for (unsigned t = 255; t-- > 0;) {
        uint64_t bit = scalar->word[t / 64] >> t % 64 & 1;
        LB_OWN(ladder_step)(state, u, bit ^ previous_bit);
        previous_bit = bit;
    }
    out[0] = state[0];
    out[1] = state[1];
}

LB_INLINE edwards_point edwards_identity(void) {
    return (edwards_point){FE_ZERO, FE_ONE, FE_ONE, FE_ZERO};
}

LB_INLINE uint64_t comb_digit(const lb_comb_digits *digits, size_t window, unsigned shift) {
    uint32_t bytes = 0;
    memcpy(&bytes, (const uint8_t *)digits + COMB_WINDOW_BYTES * window, sizeof bytes);
    uint64_t ones = bytes >> shift & 0x111111;
    uint64_t twos = (ones | ones >> 3) & 0x030303;
    return (twos | twos >> 6 | twos >> 12) & 63;
}

/* Each look-up starts one addition early, so that the two overlap. */
void LB_OWN(comb)(edwards_point *out, const lb_comb_digits *digits) {
    *out = edwards_identity();
    for (unsigned shift = COMB_SHIFTS; shift-- > 0;) {
        fe entries[2][3];
        fe_lookup(entries[0], &lb_comb_table[0], comb_digit(digits, 0, shift));
        if (shift < COMB_SHIFTS - 1) {
            LB_OWN(edwards_double)(out, true);
        }
        for (size_t next = 1; next <= COMB_WINDOWS; next++) {
            if (next < COMB_WINDOWS) {
                fe_lookup(entries[next % 2], &lb_comb_table[next], comb_digit(digits, next, shift));
            }
            LB_OWN(edwards_add_entry)(out, entries[(next - 1) % 2]);
        }
    }
}

void LB_OWN(root_powers)(fe out[2], const fe in[2]) {
    fe power[ROOT_CHAIN_STEPS][2];
    memmove(out, in, sizeof power[0]);
    for (int step = 0; step < ROOT_CHAIN_STEPS; step++) {
        memcpy(power[step], out, sizeof power[0]);
        for (int i = 0; i < lb_root_chain[step].squarings; i++) {
            LB_OWN(square_both)(out);
        }
        for (int i = 0; i < 2; i++) {
            fe_mul(&out[i], &out[i], &power[lb_root_chain[step].factor][i]);
        }
    }
}

/* multiples[n - 1] is [n]point, prepared. */
LB_NOINLINE void LB_OWN(prepare_multiples)(fe multiples[LARGEST_DIGIT][4], const edwards_point *point) {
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

LB_NOINLINE void LB_OWN(add_multiple_vartime)(edwards_point *sum, fe multiples[LARGEST_DIGIT][4], int digit) {
    if (digit > 0) {
        LB_OWN(edwards_add_prepared)(sum, multiples[digit - 1]);
    } else if (digit < 0) {
        const fe *positive = multiples[-digit - 1];
        fe negative[4] = {positive[1], positive[0], FE_ZERO, positive[3]};
        fe_sub(&negative[2], &FE_ZERO, &positive[2]);
        LB_OWN(edwards_add_prepared)(sum, negative);
    }
}

void LB_OWN(sum_of_multiples_vartime)(edwards_point *out, const edwards_term terms[2], int digit_count) {
    fe multiples[2][LARGEST_DIGIT][4];
    LB_OWN(prepare_multiples)(multiples[0], &terms[0].point);
    LB_OWN(prepare_multiples)(multiples[1], &terms[1].point);
    *out = edwards_identity();
    for (int position = digit_count - 1; position >= 0; position--) {
        for (int i = 0; i < 2; i++) {
            LB_OWN(add_multiple_vartime)(out, multiples[i], terms[i].digits[position]);
        }
        for (int i = 0; position > 0 && i < 4; i++) {
            LB_OWN(edwards_double)(out, i == 3);
        }
    }
}
