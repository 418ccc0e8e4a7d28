// HMAC-SHA-256 on x86's SHA instructions. A key schedule's HMAC is four blocks, and with all of it in
// registers the two for the key run side by side.
#include "hmac.h"

#include <immintrin.h>
#include <string.h>

#define UNROLLED _Pragma("GCC unroll 16")
#define INLINE __attribute__((always_inline)) static inline

enum { BLOCK_BYTES = 64, DIGEST_BYTES = 32, LENGTH_BYTES = 8 };

// FIPS 180-4, section 4.2.2.
static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

// The working variables as the instructions hold them, from the highest lane down.
typedef struct {
    __m128i abef, cdgh;
} State;

typedef struct {
    __m128i words[4];
} Block;

INLINE __m128i swap_bytes(__m128i words) {
    return _mm_shuffle_epi8(words, _mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12));
}

INLINE Block load(const uint8_t bytes[BLOCK_BYTES], char pad) {
    Block block;
    UNROLLED for (size_t i = 0; i < 4; i++) block.words[i] =
        swap_bytes(_mm_loadu_si128((const __m128i *)bytes + i) ^ _mm_set1_epi8(pad));
    return block;
}

INLINE State compress(State before, Block block) {
    State state = before;
    __m128i *w = block.words;
    UNROLLED for (size_t i = 0; i < 16; i++) {
        __m128i sum = _mm_add_epi32(w[i % 4], _mm_loadu_si128((const __m128i *)round_constants + i));
        state.cdgh = _mm_sha256rnds2_epu32(state.cdgh, state.abef, sum);
        state.abef = _mm_sha256rnds2_epu32(state.abef, state.cdgh, _mm_unpackhi_epi64(sum, sum));
        __m128i seven_back = _mm_alignr_epi8(w[(i + 3) % 4], w[(i + 2) % 4], 4);
        __m128i partial = _mm_add_epi32(_mm_sha256msg1_epu32(w[i % 4], w[(i + 1) % 4]), seven_back);
        w[i % 4] = _mm_sha256msg2_epu32(partial, w[(i + 3) % 4]);
    }
    return (State){_mm_add_epi32(state.abef, before.abef), _mm_add_epi32(state.cdgh, before.cdgh)};
}

INLINE State start(const uint8_t key[BLOCK_BYTES], char pad) {
    const __v4su abef = {0x9b05688c, 0x510e527f, 0xbb67ae85, 0x6a09e667},
                 cdgh = {0x5be0cd19, 0x1f83d9ab, 0xa54ff53a, 0x3c6ef372};
    return compress((State){(__m128i)abef, (__m128i)cdgh}, load(key, pad));
}

// The digest, padded as the message that follows a block of key.
INLINE Block digest_of(State state) {
    return (Block){{
        _mm_shuffle_epi32(_mm_unpackhi_epi64(state.cdgh, state.abef), _MM_SHUFFLE(0, 1, 2, 3)),
        _mm_shuffle_epi32(_mm_unpacklo_epi64(state.cdgh, state.abef), _MM_SHUFFLE(0, 1, 2, 3)),
        _mm_setr_epi32(INT32_MIN, 0, 0, 0),
        _mm_setr_epi32(0, 0, 0, 8 * (BLOCK_BYTES + DIGEST_BYTES)),
    }};
}

bool hmac_sha_ni(uint8_t *out, Bytes key, Bytes message) {
    struct {
        uint8_t key[BLOCK_BYTES], message[2 * BLOCK_BYTES];
    } padded = {0};
    if (key.length > sizeof padded.key || message.length >= sizeof padded.message - LENGTH_BYTES)
        return false;
    memcpy(padded.key, key.data, key.length);
    memcpy(padded.message, message.data, message.length);
    padded.message[message.length] = 0x80;
    size_t end = message.length < BLOCK_BYTES - LENGTH_BYTES ? BLOCK_BYTES : 2 * BLOCK_BYTES;
    uint64_t bits = __builtin_bswap64(8 * (BLOCK_BYTES + message.length));
    memcpy(padded.message + end - LENGTH_BYTES, &bits, LENGTH_BYTES);

    State inner = start(padded.key, INNER_PAD), outer = start(padded.key, OUTER_PAD);
    for (size_t done = 0; done < end; done += BLOCK_BYTES)
        inner = compress(inner, load(padded.message + done, 0));
    Block result = digest_of(compress(outer, digest_of(inner)));
    _mm_storeu_si128((__m128i *)out, swap_bytes(result.words[0]));
    _mm_storeu_si128((__m128i *)out + 1, swap_bytes(result.words[1]));
    explicit_bzero(&padded, sizeof padded);
    return true;
}
