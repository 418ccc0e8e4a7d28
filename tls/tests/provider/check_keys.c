// Keys and key agreement, with stock OpenSSL as the oracle.
#include "harness.h"

#include <openssl/hpke.h>
#include <openssl/x509.h>

#define PUBLIC OSSL_PKEY_PARAM_PUB_KEY
#define PRIVATE OSSL_PKEY_PARAM_PRIV_KEY
#define SHARE OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY

static void check_agreement(const char *name, OSSL_LIB_CTX *client, OSSL_LIB_CTX *server) {
    EVP_PKEY *key = generate(client, name, NULL);
    Blob share = part(key, SHARE), answer, second_answer, sent, received;
    CHECK(answer_share(server, name, &share, &answer, &sent) &&
          finish_share(client, key, &answer, &received));
    CHECK(same(&sent, &received));
    CHECK(answer_share(server, name, &share, &second_answer, &sent) && !same(&answer, &second_answer));
    EVP_PKEY_free(key);
}

static void check_private_key_means_the_same(const char *name) {
    // Stock OpenSSL cannot export the private keys of these hybrids.
    OSSL_LIB_CTX *origin = strncmp(name, "SecP", 4) == 0 ? ours : stock;
    EVP_PKEY *original = generate(origin, name, NULL), *other = generate(ours, name, NULL);
    Blob private_key = part(original, PRIVATE);
    EVP_PKEY *key = import(ours, name, PARAMS(BLOB_PARAM(PRIVATE, &private_key)));
    EVP_PKEY *copy = EVP_PKEY_dup(key);
    CHECK(EVP_PKEY_eq(original, copy) == 1 && EVP_PKEY_eq(copy, original) == 1 &&
          EVP_PKEY_eq(copy, other) == 0);
    CHECK(EVP_PKEY_get_bits(key) == EVP_PKEY_get_bits(original));
    CHECK(EVP_PKEY_get_security_bits(key) == EVP_PKEY_get_security_bits(original));
    CHECK(EVP_PKEY_get_size(key) == EVP_PKEY_get_size(original));
    Blob copied = part(copy, PRIVATE), wrong_public = part(other, PUBLIC);
    CHECK(same(&copied, &private_key));

    CHECK(!import(ours, name, PARAMS(BLOB_PARAM(PRIVATE, &private_key), BLOB_PARAM(PUBLIC, &wrong_public))));
    private_key.length--;
    CHECK(!import(ours, name, PARAMS(BLOB_PARAM(PRIVATE, &private_key))));
    EVP_PKEY *keys[] = {original, other, key, copy};
    for (size_t i = 0; i < COUNT(keys); i++)
        EVP_PKEY_free(keys[i]);
}

static void check_seed_gives_the_same_key(const char *name, size_t seed_bytes) {
    Blob seed = seeded_blob(seed_bytes);
    OSSL_PARAM *params = PARAMS(BLOB_PARAM(OSSL_PKEY_PARAM_ML_KEM_SEED, &seed));
    EVP_PKEY *keys[] = {generate(stock, name, params), generate(ours, name, params),
                        import(ours, name, params)};
    Blob expected = part(keys[0], PRIVATE);
    for (size_t i = 0; i < COUNT(keys); i++) {
        Blob private_key = part(keys[i], PRIVATE), kept = part(keys[i], OSSL_PKEY_PARAM_ML_KEM_SEED);
        CHECK(same(&private_key, &expected) && same(&kept, &seed));
        EVP_PKEY_free(keys[i]);
    }
}

static bool encapsulate(OSSL_LIB_CTX *library, EVP_PKEY *key, const Blob *entropy, Blob *ciphertext,
                        Blob *secret) {
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(library, key, NULL);
    CHECK(EVP_PKEY_encapsulate_init(context, PARAMS(BLOB_PARAM(OSSL_KEM_PARAM_IKME, entropy))) > 0);
    bool ok = EVP_PKEY_encapsulate(context, ciphertext->data, &ciphertext->length, secret->data,
                                   &secret->length) > 0;
    EVP_PKEY_CTX_free(context);
    return ok;
}

static void check_ml_kem_bit_for_bit(const char *name) {
    EVP_PKEY *key = generate(ours, name, NULL);
    Blob entropy = seeded_blob(32), ciphertext = {.length = 2048}, expected = ciphertext;
    Blob secret = {.length = 32}, expected_secret = secret, too_small = {.length = 31};
    CHECK(encapsulate(ours, key, &entropy, &ciphertext, &secret));
    CHECK(encapsulate(stock, key, &entropy, &expected, &expected_secret));
    CHECK(same(&ciphertext, &expected) && same(&secret, &expected_secret));
    CHECK(!encapsulate(ours, key, &entropy, &ciphertext, &too_small));

    // Implicit rejection
    ciphertext.data[seeded_below(ciphertext.length)] ^= 1;
    Blob rejected;
    CHECK(finish_share(ours, key, &ciphertext, &rejected) &&
          finish_share(stock, key, &ciphertext, &expected));
    CHECK(same(&rejected, &expected) && !same(&rejected, &secret));

    Blob damaged = part(key, PRIVATE);
    memset(damaged.data, 0, 16);
    CHECK(!import(ours, name, PARAMS(BLOB_PARAM(PRIVATE, &damaged))));
    EVP_PKEY_free(key);
}

static void check_modulus_at_every_place(void) {
    for (size_t place = 0; place < 512; place++) {
        for (unsigned value = 3328; value <= 3329; value++) {
            Blob share = {.length = 800};
            unsigned packed = value << (place % 2 * 4);
            share.data[place * 3 / 2] = packed & 0xff;
            share.data[place * 3 / 2 + 1] = packed >> 8;
            EVP_PKEY *key = import(ours, "ML-KEM-512", PARAMS(BLOB_PARAM(PUBLIC, &share)));
            CHECK((key != NULL) == (value < 3329));
            EVP_PKEY_free(key);
        }
    }
}

static void check_hpke_still_works(void) {
    OSSL_HPKE_SUITE suite = OSSL_HPKE_SUITE_DEFAULT;
    Blob material = seeded_blob(32), public_keys[2];
    OSSL_LIB_CTX *libraries[] = {ours, stock};
    for (size_t i = 0; i < COUNT(libraries); i++) {
        EVP_PKEY *key = NULL;
        Blob *public_key = &public_keys[i], share = {.length = 32};
        public_key->length = 32;
        CHECK(OSSL_HPKE_keygen(suite, public_key->data, &public_key->length, &key, material.data, 32,
                               libraries[i], NULL));
        OSSL_HPKE_CTX *sender =
            OSSL_HPKE_CTX_new(OSSL_HPKE_MODE_BASE, suite, OSSL_HPKE_ROLE_SENDER, ours, NULL);
        OSSL_HPKE_CTX *receiver =
            OSSL_HPKE_CTX_new(OSSL_HPKE_MODE_BASE, suite, OSSL_HPKE_ROLE_RECEIVER, libraries[i], NULL);
        CHECK(OSSL_HPKE_encap(sender, share.data, &share.length, public_key->data, 32, NULL, 0));
        CHECK(OSSL_HPKE_decap(receiver, share.data, share.length, key, NULL, 0));
        Blob sent = {.length = 32}, received = sent;
        CHECK(OSSL_HPKE_export(sender, sent.data, 32, NULL, 0) &&
              OSSL_HPKE_export(receiver, received.data, 32, NULL, 0));
        CHECK(same(&sent, &received));
        OSSL_HPKE_CTX_free(sender);
        OSSL_HPKE_CTX_free(receiver);
        EVP_PKEY_free(key);
    }
    CHECK(same(&public_keys[0], &public_keys[1]));
}

static void check_certificate_key_is_ours(const char *name) {
    EVP_PKEY *original = generate(stock, name, NULL);
    uint8_t *der = NULL;
    int length = i2d_PUBKEY(original, &der);
    const uint8_t *next = der;
    CHECK(!d2i_PUBKEY_ex(NULL, &next, length - 1, ours, NULL));
    next = der;
    EVP_PKEY *key = d2i_PUBKEY_ex(NULL, &next, length, ours, NULL), *other = generate(ours, name, NULL);
    CHECK(key && EVP_PKEY_eq(key, original) == 1 &&
          EVP_PKEY_get0_provider(key) == EVP_PKEY_get0_provider(other));
    OPENSSL_free(der);
    EVP_PKEY_free(other);
    EVP_PKEY_free(key);
    EVP_PKEY_free(original);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    open_libraries(argv[1]);
    for (int repeat = 0; repeat < 10; repeat++) {
        for (size_t i = 0; i < COUNT(agreement_names); i++) {
            const char *name = agreement_names[i];
            check_agreement(name, ours, stock);
            check_agreement(name, stock, ours);
            check_private_key_means_the_same(name);
            if (strncmp(name, "ML-KEM", 6) == 0) {
                check_seed_gives_the_same_key(name, 64);
                check_ml_kem_bit_for_bit(name);
            }
        }
        for (size_t i = 0; i < COUNT(signature_names); i++) {
            check_private_key_means_the_same(signature_names[i]);
            check_certificate_key_is_ours(signature_names[i]);
            if (strncmp(signature_names[i], "ML-DSA", 6) == 0)
                check_seed_gives_the_same_key(signature_names[i], 32);
        }
    }
    check_modulus_at_every_place();
    check_hpke_still_works();
    close_libraries();
}
