/* The system's libsodium and OpenSSL. */
#include <openssl/evp.h>
#include <sodium.h>
#include <stdlib.h>

#include "contender.h"

static uint8_t sodium_key[64];

__attribute__((constructor)) static void choose_sodium_code(void) {
    if (sodium_init() < 0) {
        abort();
    }
}

OPERATION(sodium_x25519_public) {
    return crypto_scalarmult_base(work->output, work->secret) == 0;
}

OPERATION(sodium_x25519_shared) {
    return crypto_scalarmult(work->output, work->secret, work->peer) == 0;
}

OPERATION(sodium_ed25519_key) {
    return crypto_sign_seed_keypair(work->output, sodium_key, work->secret) == 0;
}

OPERATION(sodium_ed25519_sign) {
    return crypto_sign_detached(work->output, NULL, work->message, work->length, sodium_key) == 0;
}

OPERATION(sodium_ed25519_verify) {
    return crypto_sign_verify_detached(work->signature, work->message, work->length, work->public_key) == 0;
}

/* OpenSSL is the peer for long messages only, where the cost of its contexts does not show. */
static EVP_PKEY *openssl_key;

OPERATION(openssl_ed25519_key) {
    EVP_PKEY_free(openssl_key);
    openssl_key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, work->secret, sizeof work->secret);
    size_t size = sizeof work->output;
    return EVP_PKEY_get_raw_public_key(openssl_key, work->output, &size);
}

OPERATION(openssl_ed25519_sign) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    size_t size = sizeof work->output;
    int ok = EVP_DigestSignInit(context, NULL, NULL, NULL, openssl_key) == 1 &&
             EVP_DigestSign(context, work->output, &size, work->message, work->length) == 1;
    EVP_MD_CTX_free(context);
    return ok;
}

OPERATION(openssl_ed25519_verify) {
    EVP_PKEY *key =
        EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, work->public_key, sizeof work->public_key);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    int ok =
        EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
        EVP_DigestVerify(context, work->signature, sizeof work->signature, work->message, work->length) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    return ok;
}
