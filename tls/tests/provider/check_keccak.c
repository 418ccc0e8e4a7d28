// Our SHA-3 callbacks against libcrypto's SHA-3, with input and output cut at seeded places.
#include "harness.h"
#include "keccak/forecast.h"
#include "keccak/keccak.h"

#include <oqs/sha3_ops.h>
#include <oqs/sha3x4_ops.h>

#define SKIPPED 77

static const struct OQS_SHA3_callbacks *single;
static const struct OQS_SHA3_x4_callbacks *four;

// These stand in for liboqs, to catch the tables.
void OQS_SHA3_set_callbacks(struct OQS_SHA3_callbacks *new_callbacks) {
    single = new_callbacks;
}

void OQS_SHA3_x4_set_callbacks(struct OQS_SHA3_x4_callbacks *new_callbacks) {
    four = new_callbacks;
}

static size_t permutations_of_four;
void original_permute_four(uint64_t *states) __asm__("__real_keccak_permute_four");
void counting_permute_four(uint64_t *states) __asm__("__wrap_keccak_permute_four");
void counting_permute_four(uint64_t *states) {
    permutations_of_four++;
    original_permute_four(states);
}

static void expect(const char *name, const Blob *in, Blob *out) {
    Blob expected = {.length = out->length};
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    CHECK(EVP_DigestInit(context, EVP_get_digestbyname(name)) &&
          EVP_DigestUpdate(context, in->data, in->length));
    CHECK(strncmp(name, "SHAKE", 5) == 0 ? EVP_DigestFinalXOF(context, expected.data, expected.length)
                                         : EVP_DigestFinal(context, expected.data, NULL));
    EVP_MD_CTX_free(context);
    CHECK(same(out, &expected) && out->data[out->length] == 0);
    memset(out->data, 0, out->length);
}

#define CHECK_SHA3(bits)                                                                                     \
    do {                                                                                                     \
        Blob out = {.length = (bits) / 8};                                                                   \
        single->SHA3_sha3_##bits(out.data, in[0].data, length);                                              \
        expect("SHA3-" #bits, in, &out);                                                                     \
        OQS_SHA3_sha3_##bits##_inc_ctx state, copy;                                                          \
        single->SHA3_sha3_##bits##_inc_init(&state);                                                         \
        single->SHA3_sha3_##bits##_inc_init(&copy);                                                          \
        single->SHA3_sha3_##bits##_inc_absorb(&state, in[0].data, cut);                                      \
        single->SHA3_sha3_##bits##_inc_ctx_clone(&copy, &state);                                             \
        single->SHA3_sha3_##bits##_inc_absorb(&copy, in[0].data + cut, length - cut);                        \
        single->SHA3_sha3_##bits##_inc_finalize(out.data, &copy);                                            \
        expect("SHA3-" #bits, in, &out);                                                                     \
        single->SHA3_sha3_##bits##_inc_ctx_release(&state);                                                  \
        single->SHA3_sha3_##bits##_inc_ctx_release(&copy);                                                   \
    } while (0)

#define ONE(blobs, offset) ((blobs)[0].data + (offset))
#define FOUR(blobs, offset)                                                                                  \
    ONE(blobs, offset), ONE((blobs) + 1, offset), ONE((blobs) + 2, offset), ONE((blobs) + 3, offset)

#define CHECK_SHAKE(table, name, digest, ways, EACH)                                                         \
    do {                                                                                                     \
        Blob out[4] = {{.length = length}, {.length = length}, {.length = length}, {.length = length}};      \
        (table)->SHA3_##name(EACH(out, 0), length, EACH(in, 0), length);                                     \
        for (size_t way = 0; way < (ways); way++)                                                            \
            expect(digest, &in[way], &out[way]);                                                             \
        OQS_SHA3_##name##_inc_ctx state;                                                                     \
        (table)->SHA3_##name##_inc_init(&state);                                                             \
        (table)->SHA3_##name##_inc_absorb(&state, EACH(in, 0), cut);                                         \
        (table)->SHA3_##name##_inc_ctx_reset(&state);                                                        \
        (table)->SHA3_##name##_inc_absorb(&state, EACH(in, 0), cut);                                         \
        (table)->SHA3_##name##_inc_absorb(&state, EACH(in, cut), length - cut);                              \
        (table)->SHA3_##name##_inc_finalize(&state);                                                         \
        (table)->SHA3_##name##_inc_squeeze(EACH(out, 0), cut, &state);                                       \
        (table)->SHA3_##name##_inc_squeeze(EACH(out, cut), length - cut, &state);                            \
        (table)->SHA3_##name##_inc_ctx_release(&state);                                                      \
        for (size_t way = 0; way < (ways); way++)                                                            \
            expect(digest, &in[way], &out[way]);                                                             \
    } while (0)

// Asks for four entries, of which one may be slightly off, then reads on past what was forecast.
static void check_entries(const Blob *seed, unsigned rows, unsigned columns, size_t first_bytes) {
    Blob in[4], out[4];
    size_t more_bytes = seeded_below(400), flaw = seeded_below(10);
    for (size_t way = 0; way < 4; way++) {
        in[way] = *seed;
        in[way].data[32] = seeded_below(columns);
        in[way].data[33] = seeded_below(rows);
        in[way].length = flaw == 0 ? 35 : 34;
        out[way] = (Blob){.length = first_bytes + more_bytes};
    }
    in[2].data[seeded_below(32)] ^= flaw == 1;
    in[2].data[32] = flaw == 2 ? columns : in[2].data[32];
    in[2].data[33] = flaw == 3 ? rows : in[2].data[33];

    OQS_SHA3_shake128_x4_inc_ctx state;
    four->SHA3_shake128_x4_inc_init(&state);
    four->SHA3_shake128_x4_inc_absorb(&state, FOUR(in, 0), in->length);
    four->SHA3_shake128_x4_inc_finalize(&state);
    permutations_of_four = 0;
    four->SHA3_shake128_x4_inc_squeeze(FOUR(out, 0), first_bytes, &state);
    CHECK((permutations_of_four == 0) == (flaw > 3));
    four->SHA3_shake128_x4_inc_squeeze(FOUR(out, first_bytes), more_bytes, &state);
    four->SHA3_shake128_x4_inc_ctx_release(&state);
    for (size_t way = 0; way < 4; way++)
        expect("SHAKE128", &in[way], &out[way]);
}

// The riders have come any distance by the time that they are asked for.
static void check_matrix_forecast(void) {
    Blob seed = seeded_blob(32), carrier = seeded_blob(seeded_below(3000)), digest = {.length = 32};
    unsigned rows = 1 + seeded_below(8), columns = 1 + seeded_below(7), blocks = 1 + seeded_below(5);
    forecast_matrix(seed.data, rows, columns, blocks);
    for (int request = 0; request < 3; request++) {
        single->SHA3_sha3_256(digest.data, carrier.data, carrier.length);
        expect("SHA3-256", &carrier, &digest);
        check_entries(&seed, rows, columns, (size_t)blocks * RATE(128));
    }
    forecast_end();
}

static void check_digest_forecasts(void) {
    Blob in = seeded_blob(300), other = in, claimed = seeded_blob(32), out = {.length = 32};
    other.data[299] ^= 1;
    forecast_matrix(NULL, 1, 1, 1);
    forecast_known_sha3(in.data, in.length, claimed.data);
    forecast_early_shake(in.data, in.length);
    single->SHA3_sha3_256(out.data, in.data, in.length);
    CHECK(same(&out, &claimed));
    single->SHA3_sha3_256(out.data, other.data, other.length);
    expect("SHA3-256", &other, &out);
    for (out.length = 31; out.length <= 33; out.length++) {
        single->SHA3_shake256(out.data, out.length, other.data, other.length);
        expect("SHAKE256", &other, &out);
        single->SHA3_shake256(out.data, out.length, in.data, in.length);
        expect("SHAKE256", &in, &out);
    }
    forecast_end();
    out.length = 32;
    single->SHA3_sha3_256(out.data, in.data, in.length);
    expect("SHA3-256", &in, &out);
}

int main(void) {
    if (!keccak_install())
        return SKIPPED;
    check_digest_forecasts();
    for (int repeat = 0; repeat < 200; repeat++)
        check_matrix_forecast();
    for (size_t length = 0; length < 700; length++) {
        Blob in[] = {seeded_blob(length), seeded_blob(length), seeded_blob(length), seeded_blob(length)};
        size_t cut = seeded_below(length + 1);
        CHECK_SHA3(256);
        CHECK_SHA3(384);
        CHECK_SHA3(512);
        CHECK_SHAKE(single, shake128, "SHAKE128", 1, ONE);
        CHECK_SHAKE(single, shake256, "SHAKE256", 1, ONE);
        CHECK_SHAKE(four, shake128_x4, "SHAKE128", 4, FOUR);
        CHECK_SHAKE(four, shake256_x4, "SHAKE256", 4, FOUR);
    }
}
