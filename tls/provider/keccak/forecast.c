#include "forecast.h"

#include "keccak.h"

#include <stdlib.h>
#include <string.h>

enum { SEED_LANES = 4, BLOCK_LANES = RATE(128) / 8, RIDERS = PLACES - 1, DIGEST_BYTES = 32 };

typedef struct {
    const uint8_t *input;
    size_t length;
    uint8_t digest[DIGEST_BYTES];
} Digest;

// Entries go row by row, seven to a batch. A batch takes a step for each block.
typedef struct {
    uint64_t seed[SEED_LANES];
    bool has_seed;
    uint32_t rows, columns, blocks, batches;
    uint32_t batch, block; // of the next step
    Digest sha3, shake;
    uint64_t riders[KECCAK_LANES][PLACES];
    uint64_t streams[]; // public
} Forecast;

static _Thread_local Forecast *current;
static Shake256 *run_shake256;

void forecast_enable(Shake256 *shake256) {
    run_shake256 = shake256;
}

// A step writes past its block, so streams keep their distance.
static size_t stream_lanes(size_t blocks) {
    return (blocks - 1) * BLOCK_LANES + KECCAK_LANES - 1;
}

void forecast_matrix(const uint8_t seed[32], unsigned rows, unsigned columns, unsigned blocks) {
    unsigned batches = (rows * columns + RIDERS - 1) / RIDERS;
    size_t stream_bytes = sizeof(uint64_t) * stream_lanes(blocks) * RIDERS * batches;
    Forecast *forecast = current = run_shake256 ? malloc(sizeof(Forecast) + stream_bytes) : NULL;
    if (!forecast)
        return;
    *forecast =
        (Forecast){.has_seed = seed, .rows = rows, .columns = columns, .blocks = blocks, .batches = batches};
    if (seed)
        memcpy(forecast->seed, seed, sizeof forecast->seed);
}

void forecast_known_sha3(const uint8_t *input, size_t length, const uint8_t digest[32]) {
    if (!current)
        return;
    current->sha3 = (Digest){input, length, {0}};
    memcpy(current->sha3.digest, digest, DIGEST_BYTES);
}

void forecast_early_shake(const uint8_t *input, size_t length) {
    if (!current)
        return;
    run_shake256(current->shake.digest, DIGEST_BYTES, input, length);
    current->shake.input = input;
    current->shake.length = length;
}

void forecast_end(void) {
    if (current)
        explicit_bzero(current, sizeof(Forecast));
    free(current);
    current = NULL;
}

// The next batch, as states that have absorbed their input and its padding.
static void board(Forecast *forecast) {
    memset(forecast->riders, 0, sizeof forecast->riders);
    for (uint32_t place = 1, entry = forecast->batch * RIDERS; place < PLACES; place++, entry++) {
        for (size_t i = 0; i < SEED_LANES; i++)
            forecast->riders[i][place] = forecast->seed[i];
        uint32_t row = entry / forecast->columns, column = entry % forecast->columns;
        forecast->riders[SEED_LANES][place] = column | row << 8 | SHAKE_SUFFIX << 16;
        forecast->riders[BLOCK_LANES - 1][place] = (uint64_t)1 << 63;
    }
}

static uint64_t *stream(Forecast *forecast, size_t entry) {
    return forecast->streams + entry * stream_lanes(forecast->blocks);
}

static void take_step(Forecast *forecast, uint64_t *state) {
    size_t entry = (size_t)forecast->batch * RIDERS, block = forecast->block;
    if (block == 0)
        board(forecast);
    uint64_t *states[PLACES] = {state};
    for (size_t place = 1; place < PLACES; place++)
        states[place] = stream(forecast, entry++) + block * BLOCK_LANES;
    keccak_permute_with_riders(forecast->riders, states);
    forecast->block = block + 1 < forecast->blocks ? block + 1 : 0;
    forecast->batch += forecast->block == 0;
}

void forecast_permute(uint64_t *state) {
    Forecast *forecast = current;
    if (forecast && forecast->has_seed && forecast->batch < forecast->batches)
        take_step(forecast, state);
    else
        keccak_permute(state);
}

// The state's lanes are `stride` apart.
static bool find_entry(Forecast *forecast, const uint64_t *state, size_t stride, size_t *entry) {
    for (size_t i = 0; i < SEED_LANES; i++) {
        if (!forecast->has_seed)
            forecast->seed[i] = state[i * stride];
        else if (forecast->seed[i] != state[i * stride])
            return false;
    }
    forecast->has_seed = true;
    size_t column = state[SEED_LANES * stride] & 0xff, row = state[SEED_LANES * stride] >> 8 & 0xff;
    *entry = row * forecast->columns + column;
    return row < forecast->rows && column < forecast->columns;
}

bool forecast_squeeze(const uint64_t *states, size_t ways, uint8_t *const outputs[], size_t length) {
    Forecast *forecast = current;
    if (!forecast || length != (size_t)forecast->blocks * RATE(128))
        return false;
    for (size_t way = 0, entry = 0; way < ways; way++) {
        if (!find_entry(forecast, states + way, ways, &entry))
            return false;
        while (forecast->batch <= entry / RIDERS)
            take_step(forecast, (uint64_t[KECCAK_LANES]){0});
        memcpy(outputs[way], stream(forecast, entry), length);
    }
    return true;
}

bool forecast_recall(uint8_t suffix, uint8_t *out, size_t out_bytes, const uint8_t *input, size_t length) {
    const Digest *known = !current ? NULL : suffix == SHA3_SUFFIX ? &current->sha3 : &current->shake;
    if (!known || !known->input || length != known->length || out_bytes != DIGEST_BYTES)
        return false;
    uint8_t difference = 0; // the input may be secret
    for (size_t i = 0; i < length; i++)
        difference |= input[i] ^ known->input[i];
    if (!difference)
        memcpy(out, known->digest, DIGEST_BYTES);
    return !difference;
}
