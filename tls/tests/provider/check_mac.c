// HMAC through seeded sequences of calls, sensible and not, with stock OpenSSL as the oracle at every step.
#include "harness.h"

#include <stdlib.h>

static const char *const digests[] = {"SHA2-256", "SHA2-256", "SHA2-384", "sha256",
                                      "SHA1",     "SHAKE128", "none"};
static const char *const queries[] = {"provider=default", "provider=missing"};
static size_t allocations;

enum { SET_DIGEST, START, UPDATE, SIZE, FINISH, COPY, SET_KEY, RESTART, BLOCK_SIZE, SET_QUERY, CALL_KINDS };

typedef struct {
    int kind;
    size_t choice;
    Blob bytes;
} Call;

static size_t make(EVP_MAC_CTX **context, const Call *call, Blob *out) {
    const char *digest = digests[call->choice % COUNT(digests)],
               *query = queries[call->choice % COUNT(queries)];
    OSSL_PARAM *with_digest =
        PARAMS(OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)digest, 0));
    EVP_MAC_CTX *original = *context;
    switch (call->kind) {
    case SET_DIGEST:
        return EVP_MAC_CTX_set_params(*context, with_digest);
    case START:
        return EVP_MAC_init(*context, call->bytes.data, call->bytes.length,
                            call->choice < 20 ? with_digest : NULL);
    case UPDATE:
        return EVP_MAC_update(*context, call->bytes.data, call->bytes.length);
    case SIZE:
        return EVP_MAC_CTX_get_mac_size(*context);
    case FINISH:
        return EVP_MAC_final(*context, out->data, &out->length, call->choice < 10 ? 31 : EVP_MAX_MD_SIZE);
    case COPY:
        *context = EVP_MAC_CTX_dup(original);
        CHECK(*context);
        EVP_MAC_CTX_free(original);
        return 1;
    case SET_KEY:
        return EVP_MAC_CTX_set_params(*context, PARAMS(BLOB_PARAM(OSSL_MAC_PARAM_KEY, &call->bytes)));
    case RESTART:
        return EVP_MAC_init(*context, NULL, 0, NULL);
    case BLOCK_SIZE:
        return EVP_MAC_CTX_get_block_size(*context);
    default:
        return EVP_MAC_CTX_set_params(
            *context, PARAMS(OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_PROPERTIES, (char *)query, 0),
                             with_digest[0]));
    }
}

// Mostly the usual order, since any other step ends our own part. Returns how many results were compared.
static int check_sequence(EVP_MAC *our_mac, EVP_MAC *stock_mac) {
    static const int usual[] = {SET_DIGEST, START, UPDATE, SIZE, UPDATE, FINISH, RESTART, UPDATE, FINISH};
    EVP_MAC_CTX *our_context = EVP_MAC_CTX_new(our_mac), *stock_context = EVP_MAC_CTX_new(stock_mac);
    int results = 0;
    bool keyed = false;
    for (size_t step = 0; step < COUNT(usual);) {
        int kind = seeded_below(5) ? usual[step++] : (int)seeded_below(CALL_KINDS);
        Call call = {kind, seeded_below(100), seeded_blob(seeded_below(75))};
        if (kind == COPY && !keyed) // stock code cannot copy such a context
            continue;
        Blob out = {0}, expected = {0};
        size_t answer = make(&stock_context, &call, &expected);
        CHECK(make(&our_context, &call, &out) == answer && (!answer || same(&out, &expected)));
        keyed = kind == START || kind == SET_KEY || kind == RESTART ? answer : keyed;
        results += kind == FINISH && answer;
    }
    EVP_MAC_CTX_free(our_context);
    EVP_MAC_CTX_free(stock_context);
    return results;
}

// As libssl makes a Finished message.
static Blob at_once(OSSL_LIB_CTX *library, const char *digest, const Blob *key, const Blob *message) {
    Blob out = {0};
    CHECK(EVP_Q_mac(library, "HMAC", NULL, digest, NULL, key->data, key->length, message->data,
                    message->length, out.data, sizeof out.data, &out.length));
    return out;
}

static void check_every_length(const char *digest) {
    for (size_t length = 0; length < 140; length++) {
        Blob key = seeded_blob(length % 70), message = seeded_blob(length);
        Blob out = at_once(ours, digest, &key, &message), expected = at_once(stock, digest, &key, &message);
        CHECK(same(&out, &expected));
    }
    Blob secret = seeded_blob(48);
    allocations = 0;
    at_once(ours, digest, &secret, &secret);
    CHECK(allocations == 2); // libcrypto's context and ours: no stock one was made
}

static void *count_and_allocate(size_t bytes, const char *file, int line) {
    (void)file, (void)line;
    allocations++;
    return malloc(bytes);
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && CRYPTO_set_mem_functions(count_and_allocate, NULL, NULL));
    open_libraries(argv[1]);
    check_every_length("SHA2-256");
    check_every_length("SHA2-384");
    EVP_MAC *our_mac = EVP_MAC_fetch(ours, "HMAC", "provider=lastbyte"),
            *stock_mac = EVP_MAC_fetch(stock, "HMAC", NULL);
    CHECK(our_mac && stock_mac);
    int results = 0;
    for (int repeat = 0; repeat < 3000; repeat++)
        results += check_sequence(our_mac, stock_mac);
    CHECK(results > 2000);
    EVP_MAC_free(our_mac);
    EVP_MAC_free(stock_mac);
    close_libraries();
}
