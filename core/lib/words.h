/* Integers as arrays of 64-bit words, lowest first. In memory that is also the RFCs' byte order. */
#ifndef LB_WORDS_H
#define LB_WORDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if !defined(__SIZEOF_INT128__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "lb25519 needs a little-endian 64-bit target"
#endif

__extension__ typedef unsigned __int128 uint128;
__extension__ typedef __int128 int128;

typedef struct {
    uint64_t word[4];
} uint256;

#define LB_INLINE static inline __attribute__((always_inline, unused))
/* A function that keeps its name and the calling convention, as its proof needs. */
#if __has_attribute(noipa)
#define LB_NOINLINE __attribute__((noipa))
#else
#define LB_NOINLINE __attribute__((noinline))
#endif
#define LB_UNROLL _Pragma("GCC unroll 16")

LB_INLINE uint256 uint256_load(const uint8_t bytes[32]) {
    uint256 value;
    memcpy(value.word, bytes, sizeof value);
    return value;
}

LB_INLINE void uint256_store(uint8_t bytes[32], const uint256 *value) {
    memcpy(bytes, value->word, sizeof *value);
}

LB_INLINE bool uint256_is_zero(const uint256 *value) {
    return (value->word[0] | value->word[1] | value->word[2] | value->word[3]) == 0;
}

LB_INLINE bool uint256_less_vartime(const uint256 *a, const uint256 *b) {
    int i = 3;
    while (i > 0 && a->word[i] == b->word[i]) {
        i--;
    }
    return a->word[i] < b->word[i];
}

/* The value, but the compiler can neither see how it was made nor regroup the arithmetic around it. */
LB_INLINE uint64_t opaque(uint64_t value) {
    __asm__("" : "+r"(value));
    return value;
}

/* All ones if bit is 1, and 0 if it is 0. Being opaque, the mask cannot be turned into a branch. */
LB_INLINE uint64_t mask_from_bit(uint64_t bit) {
    return opaque(0 - bit);
}

/* sum += a * factor, modulo 2^(64 * sum_words). */
LB_INLINE void words_add_product(uint64_t *sum, int sum_words, const uint64_t *a, int a_words,
                                 uint64_t factor) {
    uint64_t carry = 0;
    LB_UNROLL
    for (int i = 0; i < sum_words; i++) {
        uint128 column = (uint128)(i < a_words ? a[i] : 0) * factor + sum[i] + carry;
        sum[i] = (uint64_t)column;
        carry = (uint64_t)(column >> 64);
    }
}

#endif
