/* Encodes and decodes the points around the computations of multiply.h. Compiled once for each back end. */
#include "multiply.h"

static void encode_quotient(uint256 *out, const fe *numerator, const fe *denominator) {
    fe quotient;
    fe_invert(&quotient, denominator);
    fe_mul(&quotient, &quotient, numerator);
    fe_to_words(out, &quotient);
}

static void montgomery_multiply(uint256 *out, const uint256 *clamped_scalar, const uint256 *u) {
    fe x1;
    fe result[2];
    fe_from_words(&x1, u);
    LB_OWN(ladder)(result, clamped_scalar, &x1);
    encode_quotient(out, &result[0], &result[1]);
}

static void multiply_base(edwards_point *out, const uint256 *scalar) {
    uint256 digits = lb_comb_offset;
    words_add_product(digits.word, 4, scalar->word, 4, 1);
    LB_OWN(comb)(out, &digits);
}

/* RFC 7748 section 4.1: u = (1 + y) / (1 - y). */
static void montgomery_multiply_base(uint256 *out, const uint256 *scalar) {
    edwards_point point;
    fe numerator, denominator;
    multiply_base(&point, scalar);
    fe_add_sub(&numerator, &denominator, &point.z, &point.y);
    encode_quotient(out, &numerator, &denominator);
}

/* RFC 8032 section 5.1.2. */
static void edwards_multiply_base(uint256 *out, const uint256 *scalar) {
    edwards_point point;
    multiply_base(&point, scalar);
    fe_invert(&point.z, &point.z);
    fe_mul(&point.x, &point.x, &point.z);
    fe_mul(&point.y, &point.y, &point.z);
    fe_to_words(out, &point.y);
    out->word[3] |= fe_parity(&point.x) << 63;
}

/* RFC 8032 section 5.1.3 in two halves, so that two points can share the long power between them.
 * x^2 = u / v, and the candidate root is u (u v)^((p - 5) / 8). */
typedef struct {
    fe y, u, v;
} half_decoded;

static void start_decoding(half_decoded *half, fe *radicand, uint256 encoding) {
    encoding.word[3] &= UINT64_MAX >> 1;
    fe d, yy;
    fe_from_words(&half->y, &encoding);
    fe_from_words(&d, &lb_edwards_d);
    fe_square(&yy, &half->y);
    fe_sub(&half->u, &yy, &FE_ONE);
    fe_mul(&half->v, &yy, &d);
    fe_add(&half->v, &half->v, &FE_ONE);
    fe_mul(radicand, &half->u, &half->v);
}

/* Returns false if no point has this y. Like OpenSSL, it lets x = 0 have either sign. */
static bool finish_decoding_vartime(edwards_point *point, const half_decoded *half, const fe *power,
                                    uint64_t sign) {
    fe x, vxx, check;
    fe_mul(&x, power, &half->u);
    fe_square(&vxx, &x);
    fe_mul(&vxx, &vxx, &half->v);
    fe_sub(&check, &half->u, &vxx);
    if (!fe_is_zero(&check)) {
        fe_add(&check, &half->u, &vxx);
        if (!fe_is_zero(&check)) {
            return false;
        }
        fe root;
        fe_from_words(&root, &lb_sqrt_minus_one);
        fe_mul(&x, &x, &root);
    }
    if (fe_parity(&x) != sign) {
        uint256 reduced;
        fe_sub(&x, &FE_ZERO, &x);
        fe_to_words(&reduced, &x);
        fe_from_words(&x, &reduced);
    }
    *point = (edwards_point){.x = x, .y = half->y, .z = FE_ONE};
    fe_mul(&point->t, &x, &half->y);
    return true;
}

static bool is_encoding_of_vartime(const uint256 *encoding, const edwards_point *affine) {
    uint256 canonical;
    fe_to_words(&canonical, &affine->y);
    canonical.word[3] |= fe_parity(&affine->x) << 63;
    return memcmp(&canonical, encoding, sizeof canonical) == 0;
}

static bool same_ratio(const fe *a, const fe *a_denominator, const fe *b, const fe *b_denominator) {
    fe left, right;
    fe_mul(&left, a, b_denominator);
    fe_mul(&right, b, a_denominator);
    fe_sub(&left, &left, &right);
    return fe_is_zero(&left);
}

static bool equation_holds_vartime(const lb_equation *equation) {
    half_decoded key, commitment;
    fe powers[2];
    start_decoding(&key, &powers[0], equation->key);
    start_decoding(&commitment, &powers[1], equation->commitment);
    LB_OWN(root_powers)(powers, powers);

    /* A negative factor is a positive one on the opposite point. */
    uint64_t key_sign = equation->key.word[3] >> 63 ^ equation->ratio.negative;
    edwards_term terms[2];
    if (!finish_decoding_vartime(&terms[0].point, &key, &powers[0], key_sign) ||
        !finish_decoding_vartime(&terms[1].point, &commitment, &powers[1],
                                 equation->commitment.word[3] >> 63) ||
        !is_encoding_of_vartime(&equation->commitment, &terms[1].point)) {
        return false;
    }
    int key_digits = lb_signed_digits_vartime(terms[0].digits, &equation->ratio.numerator);
    int commitment_digits = lb_signed_digits_vartime(terms[1].digits, &equation->ratio.denominator);

    edwards_point left, right;
    multiply_base(&left, &equation->base_factor);
    LB_OWN(sum_of_multiples_vartime)(&right, terms,
                                     key_digits > commitment_digits ? key_digits : commitment_digits);
    return same_ratio(&left.x, &left.z, &right.x, &right.z) &&
           same_ratio(&left.y, &left.z, &right.y, &right.z);
}

const lb_backend LB_OWN(backend) = {
    .name = LB_BACKEND_NAME,
    .montgomery_multiply = montgomery_multiply,
    .montgomery_multiply_base = montgomery_multiply_base,
    .edwards_multiply_base = edwards_multiply_base,
    .equation_holds_vartime = equation_holds_vartime,
    .sha512_blocks = LB_OWN(sha512_blocks),
    .wipe = LB_OWN(wipe),
};
