// The sponge construction, behind liboqs's two tables of SHA-3 callbacks.
#include "forecast.h"
#include "keccak.h"

#include <oqs/sha3_ops.h>
#include <oqs/sha3x4_ops.h>
#include <stdlib.h>
#include <string.h>

// Each caller passes constants for `ways` and gets loops of its own.
#define SPECIALISED __attribute__((always_inline)) static inline

typedef struct {
    size_t position;  // in the current block
    size_t absorbed;  // in all, until squeezing starts
    size_t owed;      // permutations, for blocks that came from a forecast
    uint64_t lanes[]; // of one state, or of four interleaved
} Sponge;

static size_t sponge_bytes(size_t ways) {
    return sizeof(Sponge) + ways * KECCAK_LANES * sizeof(uint64_t);
}

static Sponge *new_sponge(size_t ways) {
    Sponge *sponge = malloc(sponge_bytes(ways));
    if (!sponge)
        abort(); // the callbacks have no way to fail
    explicit_bzero(sponge, sponge_bytes(ways));
    return sponge;
}

static void free_sponge(Sponge *sponge, size_t ways) {
    if (sponge)
        explicit_bzero(sponge, sponge_bytes(ways));
    free(sponge);
}

SPECIALISED uint8_t *byte_at(Sponge *sponge, size_t ways, size_t way, size_t position) {
    return (uint8_t *)&sponge->lanes[position / 8 * ways + way] + position % 8;
}

SPECIALISED void permute(Sponge *sponge, size_t ways) {
    if (ways == 1)
        forecast_permute(sponge->lanes);
    else
        keccak_permute_four(sponge->lanes);
    sponge->position = 0;
}

// How many whole lanes can move now: none from the middle of a lane.
static size_t whole_lanes(size_t position, size_t rate, size_t length) {
    return position % 8 ? 0 : (length < rate - position ? length : rate - position) / 8;
}

SPECIALISED void absorb(Sponge *sponge, size_t ways, size_t rate, const uint8_t *const inputs[],
                        size_t length) {
    sponge->absorbed += length;
    for (size_t done = 0; done < length;) {
        size_t position = sponge->position, count = whole_lanes(position, rate, length - done);
        uint64_t *restrict lanes = &sponge->lanes[position / 8 * ways];
        for (size_t i = 0; i < count; i++) {
            for (size_t way = 0; way < ways; way++) {
                uint64_t lane;
                memcpy(&lane, inputs[way] + done + 8 * i, sizeof lane);
                lanes[i * ways + way] ^= lane;
            }
        }
        for (size_t way = 0; count == 0 && way < ways; way++)
            *byte_at(sponge, ways, way, position) ^= inputs[way][done];
        size_t moved = count ? 8 * count : 1;
        done += moved;
        sponge->position = position + moved;
        if (sponge->position == rate)
            permute(sponge, ways);
    }
}

SPECIALISED void pad(Sponge *sponge, size_t ways, size_t rate, uint8_t suffix) {
    for (size_t way = 0; way < ways; way++) {
        *byte_at(sponge, ways, way, sponge->position) ^= suffix;
        *byte_at(sponge, ways, way, rate - 1) ^= 0x80;
    }
    sponge->position = rate;
}

SPECIALISED void squeeze(Sponge *sponge, size_t ways, size_t rate, uint8_t *const outputs[], size_t length) {
    bool at_entrys_start = rate == RATE(128) && sponge->absorbed == ENTRY_INPUT_BYTES;
    sponge->absorbed = 0;
    if (at_entrys_start && forecast_squeeze(sponge->lanes, ways, outputs, length)) {
        sponge->owed = length / rate;
        return;
    }
    for (; sponge->owed; sponge->owed--, sponge->position = rate)
        permute(sponge, ways);
    for (size_t done = 0; done < length;) {
        if (sponge->position == rate)
            permute(sponge, ways);
        size_t position = sponge->position, count = whole_lanes(position, rate, length - done);
        const uint64_t *restrict lanes = &sponge->lanes[position / 8 * ways];
        for (size_t i = 0; i < count; i++)
            for (size_t way = 0; way < ways; way++)
                memcpy(outputs[way] + done + 8 * i, &lanes[i * ways + way], sizeof *lanes);
        for (size_t way = 0; count == 0 && way < ways; way++)
            outputs[way][done] = *byte_at(sponge, ways, way, position);
        size_t moved = count ? 8 * count : 1;
        done += moved;
        sponge->position = position + moved;
    }
}

SPECIALISED void hash(size_t ways, size_t rate, uint8_t suffix, uint8_t *const outputs[], size_t output_bytes,
                      const uint8_t *const inputs[], size_t input_bytes) {
    if (ways == 1 && rate == RATE(256) &&
        forecast_recall(suffix, outputs[0], output_bytes, inputs[0], input_bytes))
        return;
    Sponge *sponge = new_sponge(ways);
    absorb(sponge, ways, rate, inputs, input_bytes);
    pad(sponge, ways, rate, suffix);
    squeeze(sponge, ways, rate, outputs, output_bytes);
    free_sponge(sponge, ways);
}

// liboqs gives every function of the family a context type of its own, so each needs its own adapters.
#define CONTEXT(name) OQS_SHA3_##name##_inc_ctx

#define DEFINE_LIFE_CYCLE(name, ways)                                                                        \
    static void name##_init(CONTEXT(name) * state) {                                                         \
        state->ctx = new_sponge(ways);                                                                       \
    }                                                                                                        \
    static void name##_release(CONTEXT(name) * state) {                                                      \
        free_sponge(state->ctx, ways);                                                                       \
    }                                                                                                        \
    static void name##_reset(CONTEXT(name) * state) {                                                        \
        memset(state->ctx, 0, sponge_bytes(ways));                                                           \
    }                                                                                                        \
    static void name##_clone(CONTEXT(name) * copy, const CONTEXT(name) * state) {                            \
        memcpy(copy->ctx, state->ctx, sponge_bytes(ways));                                                   \
    }

#define DEFINE_SINGLE(name, bits)                                                                            \
    DEFINE_LIFE_CYCLE(name, 1)                                                                               \
    static void name##_absorb(CONTEXT(name) * state, const uint8_t *in, size_t length) {                     \
        absorb(state->ctx, 1, RATE(bits), &in, length);                                                      \
    }

#define DEFINE_SHA3(name, bits)                                                                              \
    DEFINE_SINGLE(name, bits)                                                                                \
    static void name##_finalize(uint8_t *out, CONTEXT(name) * state) {                                       \
        pad(state->ctx, 1, RATE(bits), SHA3_SUFFIX);                                                         \
        squeeze(state->ctx, 1, RATE(bits), &out, (bits) / 8);                                                \
    }                                                                                                        \
    static void name(uint8_t *out, const uint8_t *in, size_t length) {                                       \
        hash(1, RATE(bits), SHA3_SUFFIX, &out, (bits) / 8, &in, length);                                     \
    }

#define DEFINE_SHAKE(name, bits)                                                                             \
    DEFINE_SINGLE(name, bits)                                                                                \
    static void name##_finalize(CONTEXT(name) * state) {                                                     \
        pad(state->ctx, 1, RATE(bits), SHAKE_SUFFIX);                                                        \
    }                                                                                                        \
    static void name##_squeeze(uint8_t *out, size_t length, CONTEXT(name) * state) {                         \
        squeeze(state->ctx, 1, RATE(bits), &out, length);                                                    \
    }                                                                                                        \
    static void name(uint8_t *out, size_t out_bytes, const uint8_t *in, size_t in_bytes) {                   \
        hash(1, RATE(bits), SHAKE_SUFFIX, &out, out_bytes, &in, in_bytes);                                   \
    }

#define FOUR_INPUTS const uint8_t *in0, const uint8_t *in1, const uint8_t *in2, const uint8_t *in3
#define FOUR_OUTPUTS uint8_t *out0, uint8_t *out1, uint8_t *out2, uint8_t *out3
#define INPUTS ((const uint8_t *const[]){in0, in1, in2, in3})
#define OUTPUTS ((uint8_t *const[]){out0, out1, out2, out3})

#define DEFINE_SHAKE_FOUR(name, bits)                                                                        \
    DEFINE_LIFE_CYCLE(name, 4)                                                                               \
    static void name##_absorb(CONTEXT(name) * state, FOUR_INPUTS, size_t length) {                           \
        absorb(state->ctx, 4, RATE(bits), INPUTS, length);                                                   \
    }                                                                                                        \
    static void name##_finalize(CONTEXT(name) * state) {                                                     \
        pad(state->ctx, 4, RATE(bits), SHAKE_SUFFIX);                                                        \
    }                                                                                                        \
    static void name##_squeeze(FOUR_OUTPUTS, size_t length, CONTEXT(name) * state) {                         \
        squeeze(state->ctx, 4, RATE(bits), OUTPUTS, length);                                                 \
    }                                                                                                        \
    static void name(FOUR_OUTPUTS, size_t out_bytes, FOUR_INPUTS, size_t in_bytes) {                         \
        hash(4, RATE(bits), SHAKE_SUFFIX, OUTPUTS, out_bytes, INPUTS, in_bytes);                             \
    }

DEFINE_SHA3(sha3_256, 256)
DEFINE_SHA3(sha3_384, 384)
DEFINE_SHA3(sha3_512, 512)
DEFINE_SHAKE(shake128, 128)
DEFINE_SHAKE(shake256, 256)
DEFINE_SHAKE_FOUR(shake128_x4, 128)
DEFINE_SHAKE_FOUR(shake256_x4, 256)

#define HASH_CALLBACKS(name)                                                                                 \
    .SHA3_##name = (name), .SHA3_##name##_inc_init = name##_init, .SHA3_##name##_inc_absorb = name##_absorb, \
    .SHA3_##name##_inc_finalize = name##_finalize, .SHA3_##name##_inc_ctx_release = name##_release,          \
    .SHA3_##name##_inc_ctx_reset = name##_reset, .SHA3_##name##_inc_ctx_clone = name##_clone
#define SHAKE_CALLBACKS(name) HASH_CALLBACKS(name), .SHA3_##name##_inc_squeeze = name##_squeeze

bool keccak_install(void) {
    static struct OQS_SHA3_callbacks single = {
        HASH_CALLBACKS(sha3_256),  HASH_CALLBACKS(sha3_384),  HASH_CALLBACKS(sha3_512),
        SHAKE_CALLBACKS(shake128), SHAKE_CALLBACKS(shake256),
    };
    static struct OQS_SHA3_x4_callbacks four = {SHAKE_CALLBACKS(shake128_x4), SHAKE_CALLBACKS(shake256_x4)};
    if (!__builtin_cpu_supports("avx512vl"))
        return false;
    OQS_SHA3_set_callbacks(&single);
    OQS_SHA3_x4_set_callbacks(&four);
    forecast_enable(shake256);
    return true;
}
