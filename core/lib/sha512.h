/* SHA-512, FIPS 180-4. */
#ifndef LB_SHA512_H
#define LB_SHA512_H

#include "words.h"

enum { SHA512_BLOCK_BYTES = 128 };

/* The compression function, over count blocks. */
typedef void lb_sha512_blocks(uint64_t state[8], const uint8_t *blocks, size_t count);

/* Hashes one or two 32-byte values, then a message. The digest's bytes are those of the array in memory. */
void lb_sha512(lb_sha512_blocks *compress, uint64_t digest[8], const uint256 *head, size_t head_count,
               const uint8_t *message, size_t length);

#endif
