#include "harness.h"

#include <openssl/err.h>
#include <openssl/provider.h>
#include <stdio.h>
#include <stdlib.h>

OSSL_LIB_CTX *ours, *stock;
static OSSL_PROVIDER *loaded[3];

const char *const agreement_names[] = {
    "X25519",     "X25519MLKEM768", "SecP256r1MLKEM768", "SecP384r1MLKEM1024",
    "ML-KEM-512", "ML-KEM-768",     "ML-KEM-1024"};
const char *const signature_names[] = {"ED25519", "ML-DSA-44", "ML-DSA-65", "ML-DSA-87"};

void check_failed(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    ERR_print_errors_fp(stderr);
    abort();
}

void open_libraries(const char *provider_path) {
    ours = OSSL_LIB_CTX_new();
    stock = OSSL_LIB_CTX_new();
    loaded[0] = OSSL_PROVIDER_load(ours, provider_path);
    loaded[1] = OSSL_PROVIDER_load(ours, "default");
    loaded[2] = OSSL_PROVIDER_load(stock, "default");
    CHECK(loaded[0] && loaded[1] && loaded[2] && EVP_set_default_properties(ours, "?provider=lastbyte"));
}

void close_libraries(void) {
    for (size_t i = 0; i < COUNT(loaded); i++)
        OSSL_PROVIDER_unload(loaded[i]);
    OSSL_LIB_CTX_free(ours);
    OSSL_LIB_CTX_free(stock);
}

size_t seeded_below(size_t limit) {
    static _Thread_local unsigned short state[3] = {1, 2, 3};
    return (size_t)nrand48(state) % limit;
}

Blob seeded_blob(size_t length) {
    Blob blob = {.length = length};
    for (size_t i = 0; i < length; i++)
        blob.data[i] = seeded_below(256);
    return blob;
}

bool same(const Blob *a, const Blob *b) {
    return a->length == b->length && memcmp(a->data, b->data, a->length) == 0;
}

static EVP_PKEY *held_by(OSSL_LIB_CTX *library, EVP_PKEY *key) {
    CHECK(!key || EVP_PKEY_get0_provider(key) == loaded[library == ours ? 0 : 2]);
    return key;
}

EVP_PKEY *generate(OSSL_LIB_CTX *library, const char *name, const OSSL_PARAM params[]) {
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(library, name, NULL);
    EVP_PKEY *key = NULL;
    CHECK(EVP_PKEY_keygen_init(context) > 0 && (!params || EVP_PKEY_CTX_set_params(context, params) > 0));
    CHECK(EVP_PKEY_generate(context, &key) > 0);
    EVP_PKEY_CTX_free(context);
    return held_by(library, key);
}

EVP_PKEY *import(OSSL_LIB_CTX *library, const char *name, OSSL_PARAM params[]) {
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(library, name, NULL);
    EVP_PKEY *key = NULL;
    CHECK(EVP_PKEY_fromdata_init(context) > 0);
    EVP_PKEY_fromdata(context, &key, EVP_PKEY_KEYPAIR, params);
    EVP_PKEY_CTX_free(context);
    return held_by(library, key);
}

Blob part(const EVP_PKEY *key, const char *name) {
    Blob blob = {0};
    CHECK(EVP_PKEY_get_octet_string_param(key, name, blob.data, sizeof blob.data, &blob.length));
    return blob;
}

// A copy of exactly the right size, so that ASan sees any read past its end.
static uint8_t *exact_copy(const Blob *blob) {
    uint8_t *copy = malloc(blob->length ? blob->length : 1);
    CHECK(copy);
    return memcpy(copy, blob->data, blob->length);
}

static EVP_PKEY *peer_key(OSSL_LIB_CTX *library, const char *name, const Blob *share) {
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(library, name, NULL);
    EVP_PKEY *key = NULL;
    CHECK(EVP_PKEY_paramgen_init(context) > 0 && EVP_PKEY_paramgen(context, &key) > 0);
    EVP_PKEY_CTX_free(context);
    uint8_t *bytes = exact_copy(share);
    if (EVP_PKEY_set1_encoded_public_key(key, bytes, share->length) <= 0) {
        EVP_PKEY_free(key);
        key = NULL;
    }
    free(bytes);
    return held_by(library, key);
}

bool finish_share(OSSL_LIB_CTX *library, EVP_PKEY *key, const Blob *answer, Blob *secret) {
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(library, key, NULL);
    bool ok;
    secret->length = sizeof secret->data;
    if (EVP_PKEY_is_a(key, "X25519")) {
        EVP_PKEY *peer = peer_key(library, "X25519", answer);
        ok = peer && EVP_PKEY_derive_init(context) > 0 && EVP_PKEY_derive_set_peer(context, peer) > 0 &&
             EVP_PKEY_derive(context, secret->data, &secret->length) > 0;
        EVP_PKEY_free(peer);
    } else {
        uint8_t *bytes = exact_copy(answer);
        ok = EVP_PKEY_decapsulate_init(context, NULL) > 0 &&
             EVP_PKEY_decapsulate(context, secret->data, &secret->length, bytes, answer->length) > 0;
        free(bytes);
    }
    EVP_PKEY_CTX_free(context);
    return ok;
}

bool answer_share(OSSL_LIB_CTX *library, const char *name, const Blob *share, Blob *answer, Blob *secret) {
    bool exchange = strcmp(name, "X25519") == 0;
    EVP_PKEY *key = exchange ? generate(library, name, NULL) : peer_key(library, name, share);
    bool ok = key;
    if (exchange) {
        *answer = part(key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);
        ok = finish_share(library, key, share, secret);
    } else if (key) {
        EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(library, key, NULL);
        answer->length = secret->length = sizeof secret->data;
        ok = EVP_PKEY_encapsulate_init(context, NULL) > 0 &&
             EVP_PKEY_encapsulate(context, answer->data, &answer->length, secret->data, &secret->length) > 0;
        EVP_PKEY_CTX_free(context);
    }
    EVP_PKEY_free(key);
    return ok;
}

bool sign(OSSL_LIB_CTX *library, EVP_PKEY *key, const OSSL_PARAM params[], const Blob *message,
          Blob *signature) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    signature->length = sizeof signature->data;
    bool ok =
        EVP_DigestSignInit_ex(context, NULL, NULL, library, NULL, key, params) > 0 &&
        EVP_DigestSign(context, signature->data, &signature->length, message->data, message->length) > 0;
    EVP_MD_CTX_free(context);
    return ok;
}

bool verify(OSSL_LIB_CTX *library, EVP_PKEY *key, const OSSL_PARAM params[], const Blob *message,
            const Blob *signature) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    uint8_t *bytes = exact_copy(signature);
    bool ok = EVP_DigestVerifyInit_ex(context, NULL, NULL, library, NULL, key, params) > 0 &&
              EVP_DigestVerify(context, bytes, signature->length, message->data, message->length) > 0;
    free(bytes);
    EVP_MD_CTX_free(context);
    return ok;
}
