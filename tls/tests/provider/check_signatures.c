// Ed25519 and ML-DSA in all their variants, with stock OpenSSL as the oracle.
#include "harness.h"

static int yes = 1, no = 0;
#define DETERMINISTIC OSSL_PARAM_int(OSSL_SIGNATURE_PARAM_DETERMINISTIC, &yes)
#define CONTEXT(blob) BLOB_PARAM(OSSL_SIGNATURE_PARAM_CONTEXT_STRING, blob)
#define INSTANCE(name) OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_INSTANCE, name, sizeof(name) - 1)

static void check_same_signature(EVP_PKEY *key, const OSSL_PARAM params[], size_t message_bytes) {
    Blob message = seeded_blob(message_bytes), signature, expected;
    CHECK(sign(ours, key, params, &message, &signature) && sign(stock, key, params, &message, &expected));
    CHECK(same(&signature, &expected) && verify(ours, key, params, &message, &signature));

    signature.data[seeded_below(signature.length)] ^= 1 << seeded_below(8);
    CHECK(!verify(ours, key, params, &message, &signature));
    message.length++;
    CHECK(!verify(ours, key, params, &message, &expected));
    message.length--;
    expected.length--;
    CHECK(!verify(ours, key, params, &message, &expected));
    expected.length += 2;
    CHECK(!verify(ours, key, params, &message, &expected));
}

static void check_ed25519_variants(EVP_PKEY *key) {
    Blob context = seeded_blob(20), signature;
    check_same_signature(key, PARAMS(INSTANCE("Ed25519")), 100);
    check_same_signature(key, PARAMS(INSTANCE("Ed25519ph")), 100);
    check_same_signature(key, PARAMS(INSTANCE("Ed25519ph"), CONTEXT(&context)), 100);
    check_same_signature(key, PARAMS(INSTANCE("Ed25519ctx"), CONTEXT(&context)), 100);
    CHECK(!sign(ours, key, PARAMS(INSTANCE("unknown")), &context, &signature));
    CHECK(!sign(ours, key, PARAMS(CONTEXT(&context)), &context, &signature));

    Blob digest = {.length = 64};
    CHECK(EVP_Q_digest(stock, "SHA512", NULL, context.data, context.length, digest.data, NULL));
    EVP_PKEY_CTX *signer = EVP_PKEY_CTX_new_from_pkey(ours, key, NULL);
    signature.length = 64;
    CHECK(EVP_PKEY_sign_init_ex(signer, PARAMS(INSTANCE("Ed25519ph"))) > 0);
    CHECK(EVP_PKEY_sign(signer, signature.data, &signature.length, digest.data, digest.length) > 0);
    CHECK(verify(stock, key, PARAMS(INSTANCE("Ed25519ph")), &context, &signature));
    EVP_PKEY_CTX_free(signer);
}

static void check_ml_dsa_variants(EVP_PKEY *key) {
    Blob context = seeded_blob(255), entropy = seeded_blob(32), first, second;
    check_same_signature(key, PARAMS(DETERMINISTIC, CONTEXT(&context)), 100);
    check_same_signature(key, PARAMS(BLOB_PARAM(OSSL_SIGNATURE_PARAM_TEST_ENTROPY, &entropy)), 100);
    check_same_signature(
        key, PARAMS(DETERMINISTIC, OSSL_PARAM_int(OSSL_SIGNATURE_PARAM_MESSAGE_ENCODING, &no)), 100);
    check_same_signature(key, PARAMS(DETERMINISTIC, OSSL_PARAM_int(OSSL_SIGNATURE_PARAM_MU, &yes)), 64);
    // Signing is hedged unless asked otherwise.
    CHECK(sign(ours, key, NULL, &entropy, &first) && sign(ours, key, NULL, &entropy, &second));
    CHECK(!same(&first, &second) && verify(stock, key, NULL, &entropy, &first));
    CHECK(!verify(ours, key, PARAMS(CONTEXT(&context)), &entropy, &first));
    context.length++;
    CHECK(!sign(ours, key, PARAMS(CONTEXT(&context)), &entropy, &first));
}

// OpenSSL streams ML-DSA from 3.6, and its CMS code then relies on that.
static void check_message_in_pieces(EVP_PKEY *key, const char *name) {
    Blob message = seeded_blob(3000), signature = {.length = 5000};
    EVP_SIGNATURE *algorithm = EVP_SIGNATURE_fetch(ours, name, NULL);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(ours, key, NULL);
    CHECK(EVP_PKEY_sign_message_init(context, algorithm, NULL) > 0);
    CHECK(EVP_PKEY_sign_message_update(context, message.data, 1) > 0);
    EVP_PKEY_CTX *copy = EVP_PKEY_CTX_dup(context);
    CHECK(EVP_PKEY_sign_message_update(copy, message.data + 1, message.length - 1) > 0);
    CHECK(EVP_PKEY_sign_message_final(copy, signature.data, &signature.length) > 0);
    CHECK(verify(stock, key, NULL, &message, &signature));
    for (size_t missing = 0; missing < 2; missing++) {
        CHECK(EVP_PKEY_verify_message_init(context, algorithm, NULL) > 0);
        CHECK(EVP_PKEY_CTX_set_signature(context, signature.data, signature.length) > 0);
        CHECK(EVP_PKEY_verify_message_update(context, message.data, message.length - missing) > 0);
        CHECK(EVP_PKEY_verify_message_final(context) == !missing);
    }
    EVP_MD_CTX *stream = EVP_MD_CTX_new();
    CHECK(EVP_DigestSignInit_ex(stream, NULL, NULL, ours, NULL, key, NULL) > 0);
    CHECK(EVP_DigestSignUpdate(stream, message.data, message.length) > 0);
    CHECK(EVP_DigestSignFinal(stream, signature.data, &signature.length) > 0);
    CHECK(verify(stock, key, NULL, &message, &signature));
    CHECK(EVP_DigestVerifyInit_ex(stream, NULL, NULL, ours, NULL, key, NULL) > 0);
    CHECK(EVP_DigestVerifyUpdate(stream, message.data, message.length) > 0);
    CHECK(EVP_DigestVerifyFinal(stream, signature.data, signature.length) == 1);
    EVP_MD_CTX_free(stream);
    EVP_PKEY_CTX_free(copy);
    EVP_PKEY_CTX_free(context);
    EVP_SIGNATURE_free(algorithm);
}

static void check_misuse_is_refused(EVP_PKEY *key, const char *name) {
    Blob public_key = part(key, OSSL_PKEY_PARAM_PUB_KEY), signature = {.length = 63};
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    CHECK(EVP_DigestSignInit_ex(context, NULL, "SHA256", ours, NULL, key, NULL) <= 0);
    CHECK(EVP_MD_CTX_reset(context) && EVP_DigestSignInit_ex(context, NULL, NULL, ours, NULL, key, NULL) > 0);
    CHECK(EVP_DigestSign(context, signature.data, &signature.length, public_key.data, 1) <= 0);
    EVP_MD_CTX_free(context);
    EVP_PKEY *public_only = import(ours, name, PARAMS(BLOB_PARAM(OSSL_PKEY_PARAM_PUB_KEY, &public_key)));
    CHECK(public_only && !sign(ours, public_only, NULL, &public_key, &signature));
    EVP_PKEY_free(public_only);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    open_libraries(argv[1]);
    for (size_t i = 0; i < COUNT(signature_names); i++) {
        const char *name = signature_names[i];
        EVP_PKEY *key = generate(ours, name, NULL);
        // Past one block of SHA-512 and of SHAKE256.
        for (size_t length = 0; length < 140; length++)
            check_same_signature(key, PARAMS(DETERMINISTIC), length);
        check_misuse_is_refused(key, name);
        if (strcmp(name, "ED25519") == 0) {
            check_ed25519_variants(key);
        } else {
            check_ml_dsa_variants(key);
            check_message_in_pieces(key, name);
        }
        EVP_PKEY_free(key);
    }
    close_libraries();
}
