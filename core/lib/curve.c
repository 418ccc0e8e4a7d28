/* Encodes and decodes the points around the computations of multiply.h. Compiled once for each back end. */
#include "multiply.h"

/* The only questions that are asked about field elements. The proofs follow both answers to each. */
LB_NOINLINE bool LB_OWN(is_zero)(const fe *a) {
    uint256 words;
    fe_to_words(&words, a);
    return uint256_is_zero(&words);
}

LB_NOINLINE uint64_t LB_OWN(parity)(const fe *a) {
    uint256 words;
    fe_to_words(&words, a);
    return words.word[0] & 1;
}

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
    lb_comb_digits digits = {{0}};
    memcpy(digits.word, &lb_comb_offset, sizeof lb_comb_offset);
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
void LB_OWN(edwards_multiply_base)(uint256 *out, const uint256 *scalar) {
    edwards_point point;
    multiply_base(&point, scalar);
    fe_invert(&point.z, &point.z);
    fe_mul(&point.x, &point.x, &point.z);
    fe_mul(&point.y, &point.y, &point.z);
    fe_to_words(out, &point.y);
    out->word[3] |= LB_OWN(parity)(&point.x) << 63;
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
    if (!LB_OWN(is_zero)(&check)) {
        fe_add(&check, &half->u, &vxx);
        if (!LB_OWN(is_zero)(&check)) {
            return false;
        }
        fe root;
        fe_from_words(&root, &lb_sqrt_minus_one);
        fe_mul(&x, &x, &root);
    }
    if (LB_OWN(parity)(&x) != sign) {
        uint256 reduced;
        fe_sub(&x, &FE_ZERO, &x);
        fe_to_words(&reduced, &x);
        fe_from_words(&x, &reduced);
    }
    point->x = x;
    point->y = half->y;
    point->z = FE_ONE;
    fe_mul(&point->t, &x, &half->y);
    return true;
}

/* Decodes the points of both terms. The second encoding must be canonical: its y is below p, which is when
 * reducing y keeps its parity, and x = 0 has no sign. */
LB_NOINLINE bool LB_OWN(decode_vartime)(edwards_term terms[2], const uint256 encodings[2]) {
    half_decoded halves[2];
    fe powers[2];
    for (int i = 0; i < 2; i++) {
        start_decoding(&halves[i], &powers[i], encodings[i]);
    }
    LB_OWN(root_powers)(powers, powers);
    for (int i = 0; i < 2; i++) {
        if (!finish_decoding_vartime(&terms[i].point, &halves[i], &powers[i], encodings[i].word[3] >> 63)) {
            return false;
        }
    }
    return LB_OWN(parity)(&terms[1].point.y) == (encodings[1].word[0] & 1) &&
           LB_OWN(parity)(&terms[1].point.x) == encodings[1].word[3] >> 63;
}

static bool same_ratio(const fe *a, const fe *a_denominator, const fe *b, const fe *b_denominator) {
    fe left, right;
    fe_mul(&left, a, b_denominator);
    fe_mul(&right, b, a_denominator);
    fe_sub(&left, &left, &right);
    return LB_OWN(is_zero)(&left);
}

static bool equation_holds_vartime(const lb_equation *equation) {
    /* A negative factor is a positive one on the opposite point. */
    uint256 encodings[2] = {equation->key, equation->commitment};
    encodings[0].word[3] ^= (uint64_t)equation->ratio.negative << 63;
    edwards_term terms[2];
    if (!LB_OWN(decode_vartime)(terms, encodings)) {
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
    .edwards_multiply_base = LB_OWN(edwards_multiply_base),
    .equation_holds_vartime = equation_holds_vartime,
    .sha512_blocks = LB_OWN(sha512_blocks),
    .wipe = LB_OWN(wipe),
};
