/* The compression function, FIPS 180-4 section 6.4.2. Compiled once for each back end, with its instruction
 * set. The message schedule runs two words at a time in vector registers, beside the rounds in the integer
 * ones. */
#include "backend.h"
#include "constants.h"

typedef uint64_t word_pair __attribute__((vector_size(16)));

#define ROTATE(x, n) ((x) >> (n) | (x) << (64 - (n)))

LB_INLINE word_pair load_big_endian(const uint8_t bytes[16]) {
    uint64_t words[2];
    memcpy(words, bytes, sizeof words);
    return (word_pair){__builtin_bswap64(words[0]), __builtin_bswap64(words[1])};
}

/* Replaces pair i of the last sixteen schedule words by the pair sixteen words later. */
LB_INLINE void advance_schedule(word_pair w[8], int i) {
    word_pair back15 = {w[i][1], w[(i + 1) % 8][0]};
    word_pair back7 = {w[(i + 4) % 8][1], w[(i + 5) % 8][0]};
    word_pair back2 = w[(i + 7) % 8];
    w[i] += (ROTATE(back15, 1) ^ ROTATE(back15, 8) ^ back15 >> 7) + back7 +
            (ROTATE(back2, 19) ^ ROTATE(back2, 61) ^ back2 >> 6);
}

/* Round t. The working variables stay in place, and their names move. What is ready last is added last. */
LB_INLINE void mix(uint64_t v[8], int t, uint64_t word_plus_constant) {
    uint64_t a = v[(16 - t) % 8], b = v[(17 - t) % 8], c = v[(18 - t) % 8], d = v[(19 - t) % 8];
    uint64_t e = v[(20 - t) % 8], f = v[(21 - t) % 8], g = v[(22 - t) % 8], h = v[(23 - t) % 8];
    uint64_t t1 = opaque(opaque(h + word_plus_constant) + (((f ^ g) & e) ^ g));
    uint64_t sigma1 = ROTATE(e, 14) ^ ROTATE(e, 18) ^ ROTATE(e, 41);
    t1 = opaque(t1 + sigma1);
    v[(19 - t) % 8] = d + t1;
    uint64_t sigma0 = ROTATE(a, 28) ^ ROTATE(a, 34) ^ ROTATE(a, 39);
    v[(23 - t) % 8] = opaque(t1 + (((a ^ b) & (b ^ c)) ^ b)) + sigma0;
}

LB_INLINE void sixteen_rounds(uint64_t v[8], word_pair w[8], const uint64_t constants[16], bool more_follow) {
    LB_UNROLL
    for (int t = 0; t < 16; t += 2) {
        word_pair sum;
        memcpy(&sum, constants + t, sizeof sum);
        sum += w[t / 2];
        __asm__("" : "+m"(sum));   /* memory is the cheapest way from vector to integer registers */
        if (opaque(more_follow)) { /* a second copy of the rounds would crowd the instruction caches */
            advance_schedule(w, t / 2);
        }
        mix(v, t, sum[0]);
        mix(v, t + 1, sum[1]);
    }
}

void LB_OWN(sha512_blocks)(uint64_t state[8], const uint8_t *blocks, size_t count) {
    for (; count > 0; count--, blocks += SHA512_BLOCK_BYTES) {
        word_pair w[8];
        uint64_t v[8];
        LB_UNROLL
        for (size_t i = 0; i < 8; i++) {
            w[i] = load_big_endian(blocks + 16 * i);
            v[i] = state[i];
        }
#pragma GCC unroll 1
        for (int t = 0; t < 80; t += 16) {
            sixteen_rounds(v, w, lb_sha512_round_constants + t, t < 64);
        }
        LB_UNROLL
        for (int i = 0; i < 8; i++) {
            state[i] += v[i];
        }
    }
}
