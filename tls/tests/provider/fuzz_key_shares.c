// libFuzzer target for all that the provider reads from a peer: key shares in both directions, and the public
// keys of certificates. Our verdict must be stock OpenSSL's.
//
// An input picks a target and a length, then gives bytes to XOR at an offset into a valid message, since
// random bytes would never pass the first check.
#include "harness.h"

#include <openssl/err.h>
#include <openssl/x509.h>

typedef struct {
    uint8_t algorithm, target;
    int16_t length_change;
    uint16_t offset;
} Choice;

static struct {
    EVP_PKEY *key;
    Blob share, answer;
} groups[COUNT(agreement_names)];
static Blob certificate_keys[COUNT(signature_names)];

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    open_libraries(FUZZED_PROVIDER);
    for (size_t i = 0; i < COUNT(groups); i++) {
        Blob secret;
        groups[i].key = generate(ours, agreement_names[i], NULL);
        groups[i].share = part(groups[i].key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);
        CHECK(answer_share(ours, agreement_names[i], &groups[i].share, &groups[i].answer, &secret));
    }
    for (size_t i = 0; i < COUNT(certificate_keys); i++) {
        EVP_PKEY *key = generate(stock, signature_names[i], NULL);
        uint8_t *next = certificate_keys[i].data;
        certificate_keys[i].length = i2d_PUBKEY(key, &next);
        EVP_PKEY_free(key);
    }
    return 0;
}

static Blob mutate(const Blob *valid, Choice choice, const uint8_t *mask, size_t mask_bytes) {
    Blob blob = *valid;
    blob.length = (valid->length + choice.length_change) % sizeof blob.data;
    for (size_t i = 0; i < mask_bytes && blob.length; i++)
        blob.data[(choice.offset + i) % blob.length] ^= mask[i];
    return blob;
}

// Stock OpenSSL also takes the hybrid point form of X9.62, which TLS 1.3 forbids.
static bool has_forbidden_point_form(const char *name, const Blob *share) {
    return strncmp(name, "SecP", 4) == 0 && share->data[0] != 4;
}

static void try_share(const char *name, const Blob *share) {
    Blob answer, secret;
    bool valid = !has_forbidden_point_form(name, share) && answer_share(stock, name, share, &answer, &secret);
    CHECK(answer_share(ours, name, share, &answer, &secret) == valid);
}

static void try_answer(const char *name, EVP_PKEY *key, const Blob *answer) {
    Blob secret, expected;
    bool valid = !has_forbidden_point_form(name, answer) && finish_share(stock, key, answer, &expected);
    CHECK(finish_share(ours, key, answer, &secret) == valid && (!valid || same(&secret, &expected)));
}

static void try_certificate_key(const Blob *der) {
    const uint8_t *next = der->data, *stock_next = der->data;
    EVP_PKEY *key = d2i_PUBKEY_ex(NULL, &next, (long)der->length, ours, NULL);
    EVP_PKEY *expected = d2i_PUBKEY_ex(NULL, &stock_next, (long)der->length, stock, NULL);
    CHECK(expected ? key && EVP_PKEY_eq(key, expected) == 1 && next == stock_next : !key);
    EVP_PKEY_free(key);
    EVP_PKEY_free(expected);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Choice choice;
    if (size < sizeof choice)
        return 0;
    memcpy(&choice, data, sizeof choice);
    size_t group = choice.algorithm % COUNT(groups), target = choice.target % 3;
    const Blob *valid[] = {&groups[group].share, &groups[group].answer,
                           &certificate_keys[choice.algorithm % COUNT(certificate_keys)]};
    Blob message = mutate(valid[target], choice, data + sizeof choice, size - sizeof choice);
    if (target == 0)
        try_share(agreement_names[group], &message);
    else if (target == 1)
        try_answer(agreement_names[group], groups[group].key, &message);
    else
        try_certificate_key(&message);
    ERR_clear_error();
    return 0;
}
