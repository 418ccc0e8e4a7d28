// Keccak-f[1600] with each of the 25 lanes in a vector register of its own. AVX-512 has the 32 registers,
// the rotation and the three-input logic that bring a round down to 95 instructions, for any number of
// states. Whoever includes this first defines Lanes, the vector that holds one lane of each state.
#include "keccak.h"

#include <stddef.h>

#define ROUNDS 24
#define UNROLLED _Pragma("GCC unroll 25")

static const uint64_t round_constants[ROUNDS] = {
    0x0000000000000001, 0x0000000000008082, 0x800000000000808a, 0x8000000080008000, 0x000000000000808b,
    0x0000000080000001, 0x8000000080008081, 0x8000000000008009, 0x000000000000008a, 0x0000000000000088,
    0x0000000080008009, 0x000000008000000a, 0x000000008000808b, 0x800000000000008b, 0x8000000000008089,
    0x8000000000008003, 0x8000000000008002, 0x8000000000000080, 0x000000000000800a, 0x800000008000000a,
    0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008,
};

// Volatile keeps the order written below. The compilers' own order spills, and is a sixth slower.
#define LOGIC(table, a, b, c)                                                                                \
    __asm__ volatile("vpternlogq %3, %2, %1, %0" : "+v"(a) : "v"(b), "v"(c), "i"(table))
#define ROTATE(out, in, bits) __asm__ volatile("vprolq %2, %1, %0" : "=v"(out) : "v"(in), "i"(bits))
#define XOR(out, a, b) __asm__ volatile("vpxorq %2, %1, %0" : "=v"(out) : "v"(a), "v"(b))
#define XOR_ALL 0x96     // a ^ b ^ c
#define XOR_AND_NOT 0xd2 // a ^ (~b & c)

static inline void chi(Lanes row[5]) {
    Lanes before[7] = {row[0], row[1], row[2], row[3], row[4], row[0], row[1]};
    UNROLLED for (size_t x = 0; x < 5; x++) LOGIC(XOR_AND_NOT, row[x], before[x + 1], before[x + 2]);
}

// Lane (x, y) is lanes[x + 5 * y]. Applies theta and rho to the five lanes that pi brings to row y.
#define GATHER_ROW(y, offset0, offset1, offset2, offset3, offset4)                                           \
    do {                                                                                                     \
        Lanes *row = next + (size_t)5 * (y);                                                                 \
        UNROLLED for (size_t x = 0; x < 5; x++) {                                                            \
            size_t column = (x + (size_t)3 * (y)) % 5;                                                       \
            XOR(row[x], lanes[column + 5 * x], theta[column]);                                               \
        }                                                                                                    \
        if (offset0)                                                                                         \
            ROTATE(row[0], row[0], offset0);                                                                 \
        ROTATE(row[1], row[1], offset1);                                                                     \
        ROTATE(row[2], row[2], offset2);                                                                     \
        ROTATE(row[3], row[3], offset3);                                                                     \
        ROTATE(row[4], row[4], offset4);                                                                     \
    } while (0)

__attribute__((always_inline)) static inline void permute(Lanes lanes[KECCAK_LANES]) {
    for (size_t round = 0; round < ROUNDS; round++) {
        Lanes parity[5], theta[5], next[KECCAK_LANES];
        UNROLLED for (size_t x = 0; x < 5; x++) {
            parity[x] = lanes[x];
            LOGIC(XOR_ALL, parity[x], lanes[x + 5], lanes[x + 10]);
        }
        UNROLLED for (size_t x = 0; x < 5; x++) LOGIC(XOR_ALL, parity[x], lanes[x + 15], lanes[x + 20]);
        UNROLLED for (size_t x = 0; x < 5; x++) {
            ROTATE(theta[x], parity[(x + 1) % 5], 1);
            XOR(theta[x], theta[x], parity[(x + 4) % 5]);
        }
        // Chi trails by a row, so that logic and rotations share the pipes throughout.
        GATHER_ROW(0, 0, 44, 43, 21, 14);
        GATHER_ROW(1, 28, 20, 3, 45, 61);
        chi(&next[0]);
        next[0] ^= (long long)round_constants[round];
        GATHER_ROW(2, 1, 6, 25, 8, 18);
        chi(&next[5]);
        GATHER_ROW(3, 27, 36, 10, 15, 56);
        chi(&next[10]);
        GATHER_ROW(4, 62, 55, 39, 41, 2);
        chi(&next[15]);
        chi(&next[20]);
        UNROLLED for (size_t i = 0; i < KECCAK_LANES; i++) lanes[i] = next[i];
    }
}
