// Tells our Keccak what this thread's next call of liboqs will hash.
//
// ML-KEM and ML-DSA hash long inputs one block after another, which fills one of a register's eight places.
// Then they expand a public matrix, with a SHAKE128 stream for each entry. Given a forecast, those streams
// ride in the other seven places, and are ready when liboqs asks.
//
// An answer is given only to a request that matches in full, so a wrong forecast costs time and nothing else.
#ifndef LASTBYTE_FORECAST_H
#define LASTBYTE_FORECAST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __x86_64__
// Starts a forecast, with the first `blocks` of SHAKE128(seed || column || row), for each entry. Without a
// seed, the first that liboqs asks for is taken.
void forecast_matrix(const uint8_t seed[32], unsigned rows, unsigned columns, unsigned blocks);
// The caller vouches for this SHA3-256. Here and below, the input must last until the forecast ends.
void forecast_known_sha3(const uint8_t *input, size_t length, const uint8_t digest[32]);
// Computes 32 bytes of SHAKE256 now.
void forecast_early_shake(const uint8_t *input, size_t length);
void forecast_end(void);

// The rest is for sponge.c. Until it enables them, forecasts do nothing.
typedef void Shake256(uint8_t *out, size_t out_bytes, const uint8_t *in, size_t in_bytes);
void forecast_enable(Shake256 *shake256);
// Permutes one state, with riders if any are waiting.
void forecast_permute(uint64_t *state);
// These return false if the request was not forecast. The states have absorbed an entry's input and its
// padding.
enum { ENTRY_INPUT_BYTES = 34 };
bool forecast_squeeze(const uint64_t *states, size_t ways, uint8_t *const outputs[], size_t length);
bool forecast_recall(uint8_t suffix, uint8_t *out, size_t out_bytes, const uint8_t *input, size_t length);
#else
#define forecast_matrix(seed, rows, columns, blocks) ((void)(seed), (void)(rows), (void)(columns))
#define forecast_known_sha3(...) ((void)0)
#define forecast_early_shake(...) ((void)0)
#define forecast_end() ((void)0)
#endif

#endif
