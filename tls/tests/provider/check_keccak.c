// Our SHA-3 callbacks against libcrypto's SHA-3, with input and output cut at seeded places.
#include "harness.h"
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

int main(void) {
    if (!keccak_install())
        return SKIPPED;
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
