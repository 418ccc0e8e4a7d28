/* Padding and framing, FIPS 180-4 section 5. */
#include "sha512.h"

#include "constants.h"

enum { LENGTH_BYTES = 16 };

void lb_sha512(lb_sha512_blocks *compress, uint64_t digest[8], const uint256 *head, size_t head_count,
               const uint8_t *message, size_t length) {
    uint64_t state[8];
    memcpy(state, lb_sha512_initial_state, sizeof state);
    uint8_t block[SHA512_BLOCK_BYTES];
    uint256_store(block, &head[0]);
    if (head_count == 2) {
        uint256_store(block + sizeof *head, &head[1]);
    }
    size_t used = head_count * sizeof *head;
    uint64_t total_bytes = used + length;

    if (length >= sizeof block - used) {
        size_t first = sizeof block - used;
        memcpy(block + used, message, first);
        compress(state, block, 1);
        size_t whole_blocks = (length - first) / sizeof block;
        compress(state, message + first, whole_blocks);
        message += first + whole_blocks * sizeof block;
        length = (length - first) % sizeof block;
        used = 0;
    }
    /* With the sizes hidden, the compiler calls libc, which beats the `rep stos` that it would inline. */
    memset(block + used, 0, opaque(sizeof block - used));
    if (length > 0) {
        memcpy(block + used, message, length);
    }
    block[used + length] = 0x80;
    if (used + length >= sizeof block - LENGTH_BYTES) {
        compress(state, block, 1);
        memset(block, 0, opaque(sizeof block));
    }
    const uint64_t total_bits[2] = {__builtin_bswap64(total_bytes >> 61),
                                    __builtin_bswap64(total_bytes << 3)};
    memcpy(block + sizeof block - LENGTH_BYTES, total_bits, LENGTH_BYTES);
    compress(state, block, 1);

    for (int i = 0; i < 8; i++) {
        digest[i] = __builtin_bswap64(state[i]);
    }
}
