// Our inner loops for liboqs against the standards' definitions, on seeded inputs and at the ends of their
// ranges.
#include "harness.h"
#include "lattice/lattice.h"

#include <stdlib.h>

#define SKIPPED 77
#define Q ((int64_t)ML_DSA_Q)

typedef struct {
    int32_t at[COEFFICIENTS];
} Polynomial;

// FIPS 204, equation 7.1: output i is the polynomial's value at 1753^(2 BitRev8(i) + 1).
static bool is_transform(const Polynomial *values, const Polynomial *polynomial, int64_t scale) {
    int64_t point = 1753;
    for (size_t i = 0; i < COEFFICIENTS; i++, point = point * 1753 * 1753 % Q) {
        size_t reversed = 0;
        for (size_t bit = 0; bit < 8; bit++)
            reversed |= (i >> bit & 1) << (7 - bit);
        int64_t value = 0;
        for (size_t degree = COEFFICIENTS; degree-- > 0;)
            value = (value * point + polynomial->at[degree]) % Q;
        if ((values->at[reversed] * scale - value) % Q)
            return false;
    }
    return true;
}

// Turns 0 to 17 are as large as allowed, with signs that make one layer's sums or differences grow most.
static void check_transforms(size_t turn) {
    Polynomial input;
    for (size_t i = 0; i < COEFFICIENTS; i++) {
        int64_t extreme = (i >> turn % 9 & 1) == (turn < 9) ? Q - 1 : 1 - Q;
        input.at[i] = (int32_t)(turn < 18 ? extreme : (int64_t)seeded_below(2 * Q - 1) - (Q - 1));
    }
    Polynomial forward = input, inverse = input;
    ntt_forward(forward.at);
    ntt_inverse(inverse.at);
    CHECK(is_transform(&forward, &input, 1) && is_transform(&input, &inverse, (1LL << 32) % Q));
    for (size_t i = 0; i < COEFFICIENTS; i++)
        CHECK(labs(forward.at[i]) < 10 * Q && labs(inverse.at[i]) <= 3 * Q / 4);
}

static int32_t field(const Blob *bytes, size_t index, size_t bits, size_t kept_bits) {
    int32_t value = 0;
    for (size_t bit = 0, place = index * bits; bit < kept_bits; bit++, place++)
        value |= (bytes->data[place / 8] >> place % 8 & 1) << bit;
    return value;
}

static void check_unpacking(unsigned bits) {
    Blob packed = seeded_blob(COEFFICIENTS * bits / 8);
    Polynomial simple, below;
    unpack_simple(simple.at, packed.data, bits);
    unpack_below(below.at, packed.data, bits, 4096);
    for (size_t i = 0; i < COEFFICIENTS; i++)
        CHECK(simple.at[i] == field(&packed, i, bits, bits) && below.at[i] == 4096 - simple.at[i]);
}

// Random fields, of which that many in a hundred are replaced by q - 1, q or q + 1.
static Blob stream_with_edges(size_t length, size_t bits, size_t q, size_t percent) {
    Blob stream = seeded_blob(length);
    for (size_t place = 0; place < 8 * length;) {
        bool replace = seeded_below(100) < percent;
        for (size_t bit = 0, value = q - 1 + seeded_below(3); bit < bits; bit++, place++)
            if (replace && q >> bit)
                stream.data[place / 8] = (stream.data[place / 8] & ~(1 << place % 8)) | (value >> bit & 1)
                                                                                            << place % 8;
    }
    return stream;
}

#define CHECK_SAMPLING(function, Coefficient, length, bits, kept_bits, q)                                    \
    do {                                                                                                     \
        Blob stream = stream_with_edges(length, bits, q, percent);                                           \
        Coefficient out[COEFFICIENTS + 1] = {[COEFFICIENTS] = -1};                                           \
        size_t count = function(out, stream.data), found = 0;                                                \
        for (size_t i = 0; i < 8 * (length) / (bits) && found < COEFFICIENTS; i++)                           \
            if (field(&stream, i, bits, kept_bits) < (q))                                                    \
                CHECK(out[found++] == field(&stream, i, bits, kept_bits));                                   \
        CHECK(count == found && out[COEFFICIENTS] == -1);                                                    \
    } while (0)

int main(void) {
    if (!lattice_can_run())
        return SKIPPED;
    ntt_prepare();
    for (size_t turn = 0; turn < 40; turn++)
        check_transforms(turn);
    check_unpacking(3);
    check_unpacking(4);
    check_unpacking(10);
    check_unpacking(13);
    for (size_t percent = 0; percent <= 100; percent++) {
        CHECK_SAMPLING(sample_ml_kem, int16_t, ML_KEM_STREAM_BYTES, 12, 12, ML_KEM_Q);
        CHECK_SAMPLING(sample_ml_dsa, int32_t, ML_DSA_STREAM_BYTES, 24, 23, ML_DSA_Q);
    }
}
