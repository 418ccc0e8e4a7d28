// RSA_METHOD is the only way to replace the power alone, and keep OpenSSL's padding.
#define OPENSSL_SUPPRESS_DEPRECATED
#include "quick_rsa.h"

#include <endian.h>
#include <err.h>
#include <openssl/rsa.h>
#include <string.h>

#include "library.h"
#include "twin_power.h"

enum { R_BITS = TWIN_LIMBS * TWIN_LIMB_BITS, NUMBER_BYTES = R_BITS / 8 + sizeof(uint64_t) };

static bool put(Twin *twin, int side, const BIGNUM *number) {
    unsigned char bytes[NUMBER_BYTES];
    if (BN_bn2lebinpad(number, bytes, sizeof bytes) < 0)
        return false;
    for (int limb = 0, bit = 0; limb < TWIN_LIMBS; limb++, bit += TWIN_LIMB_BITS) {
        uint64_t word;
        memcpy(&word, bytes + bit / 8, sizeof word);
        twin->limbs[limb][side] = le64toh(word) >> bit % 8 & ((1ULL << TWIN_LIMB_BITS) - 1);
    }
    return true;
}

static bool take(BIGNUM *number, const Twin *twin, int side) {
    unsigned char bytes[NUMBER_BYTES] = {0};
    for (int limb = 0, bit = 0; limb < TWIN_LIMBS; limb++, bit += TWIN_LIMB_BITS) {
        uint64_t word = htole64(twin->limbs[limb][side] << bit % 8 | bytes[bit / 8]);
        memcpy(bytes + bit / 8, &word, sizeof word);
    }
    return BN_lebin2bn(bytes, sizeof bytes, number);
}

// RFC 8017, 5.2.1, step 2b.
static int sign(BIGNUM *signature, const BIGNUM *message, RSA *key, BN_CTX *scratch) {
    const BIGNUM *p = RSA_get0_p(key), *q = RSA_get0_q(key);
    BN_CTX_start(scratch);
    BIGNUM *by_p = BN_CTX_get(scratch), *by_q = BN_CTX_get(scratch);
    Twin halves;
    bool done = by_q && BN_mod(by_p, message, p, scratch) && BN_mod(by_q, message, q, scratch) &&
                put(&halves, 0, by_p) && put(&halves, 1, by_q);
    if (done)
        twin_power(&halves, RSA_get_app_data(key));
    done = done && take(by_p, &halves, 0) && take(by_q, &halves, 1) && BN_sub(by_p, by_p, by_q) &&
           BN_mod_mul(by_p, by_p, RSA_get0_iqmp(key), p, scratch) && BN_mul(signature, by_p, q, scratch) &&
           BN_add(signature, signature, by_q);
    BN_CTX_end(scratch);
    return done;
}

static bool prepare(TwinPower *power, int side, const BIGNUM *prime, const BIGNUM *exponent) {
    BN_CTX *scratch = BN_CTX_new();
    BIGNUM *r_squared = BN_new();
    bool done = scratch && r_squared && BN_set_bit(r_squared, 2 * R_BITS) &&
                BN_nnmod(r_squared, r_squared, prime, scratch) && put(&power->r_squared, side, r_squared) &&
                put(&power->modulus, side, prime) && put(&power->exponent, side, exponent);
    BN_clear_free(r_squared);
    BN_CTX_free(scratch);
    return done;
}

static int finish(RSA *key) {
    OPENSSL_cleanse(RSA_get_app_data(key), sizeof(TwinPower));
    free(RSA_get_app_data(key));
    return RSA_meth_get_finish(RSA_PKCS1_OpenSSL())(key);
}

static const RSA_METHOD *quick_method(void) {
    static RSA_METHOD *method;
    if (!method)
        method = RSA_meth_dup(RSA_PKCS1_OpenSSL());
    return method && RSA_meth_set_mod_exp(method, sign) && RSA_meth_set_finish(method, finish) ? method
                                                                                               : NULL;
}

static bool fits(const BIGNUM *number) {
    return number && BN_num_bits(number) <= TWIN_NUMBER_BITS;
}

static bool suits(const RSA *key) {
    return key && RSA_get_multi_prime_extra_count(key) == 0 && fits(RSA_get0_p(key)) &&
           fits(RSA_get0_q(key)) && fits(RSA_get0_dmp1(key)) && fits(RSA_get0_dmq1(key)) &&
           fits(RSA_get0_iqmp(key));
}

EVP_PKEY *quick_rsa_replace(EVP_PKEY *key) {
    if (!twin_power_is_supported() || !EVP_PKEY_is_a(key, "RSA") || !suits(EVP_PKEY_get0_RSA(key)))
        return key;
    RSA *rsa = EVP_PKEY_get1_RSA(key);
    EVP_PKEY_free(key);
    TwinPower *power = aligned_alloc(_Alignof(TwinPower), sizeof *power);
    EVP_PKEY *quick = EVP_PKEY_new();
    if (!power || !quick || !quick_method() || !prepare(power, 0, RSA_get0_p(rsa), RSA_get0_dmp1(rsa)) ||
        !prepare(power, 1, RSA_get0_q(rsa), RSA_get0_dmq1(rsa)) || !RSA_set_app_data(rsa, power) ||
        !RSA_set_method(rsa, quick_method()) || !EVP_PKEY_assign_RSA(quick, rsa))
        errx(EXIT_FAILURE, "cannot prepare the RSA key: %s", library_error());
    RSA_blinding_off(rsa);
    return quick;
}
