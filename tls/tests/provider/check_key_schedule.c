// TLS13-KDF on seeded inputs, valid and not, with stock OpenSSL as the oracle.
#include "harness.h"

#include <openssl/kdf.h>

static bool derive(OSSL_LIB_CTX *library, const OSSL_PARAM params[], bool through_copy, Blob *out) {
    EVP_KDF *kdf =
        EVP_KDF_fetch(library, OSSL_KDF_NAME_TLS1_3_KDF, library == ours ? "provider=lastbyte" : NULL);
    EVP_KDF_CTX *context = EVP_KDF_CTX_new(kdf);
    CHECK(context);
    bool ok = true;
    if (through_copy) {
        ok = EVP_KDF_CTX_set_params(context, params) > 0;
        EVP_KDF_CTX *copy = EVP_KDF_CTX_dup(context);
        EVP_KDF_CTX_free(context);
        context = copy;
    }
    ok = ok && EVP_KDF_derive(context, out->data, out->length, through_copy ? NULL : params) > 0;
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(kdf);
    return ok;
}

static bool check_one_derivation(void) {
    static const struct {
        const char *name;
        size_t size;
    } digests[] = {{"SHA2-256", 32}, {"SHA2-384", 48}, {"sha256", 32},
                   {"SHA512", 64},   {"SM3", 32},      {"none", 32}};
    size_t digest = seeded_below(COUNT(digests));
    int mode = (int)seeded_below(3);
    Blob key = seeded_blob(1 + seeded_below(200)), salt = seeded_blob(1 + seeded_below(140));
    Blob label = seeded_blob(1 + seeded_below(260)), data = seeded_blob(seeded_below(270));
    OSSL_PARAM optional[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, (char *)digests[digest].name, 0),
        OSSL_PARAM_int(OSSL_KDF_PARAM_MODE, &mode),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_PREFIX, "tls13 ", 6),
        BLOB_PARAM(OSSL_KDF_PARAM_LABEL, &label),
        BLOB_PARAM(OSSL_KDF_PARAM_SALT, &salt),
        BLOB_PARAM(OSSL_KDF_PARAM_DATA, &data),
        BLOB_PARAM(OSSL_KDF_PARAM_KEY, &key),
    };
    OSSL_PARAM params[COUNT(optional) + 1] = {0}, *next = params;
    for (size_t i = 0; i < COUNT(optional); i++)
        if (seeded_below(8))
            *next++ = optional[i];

    size_t lengths[] = {digests[digest].size, digests[digest].size, 1 + seeded_below(300), 8160, 8161};
    Blob out = {.length = lengths[seeded_below(COUNT(lengths))]}, expected = out;
    bool valid = derive(stock, params, false, &expected);
    CHECK(derive(ours, params, seeded_below(2), &out) == valid);
    CHECK(!valid || same(&out, &expected));
    return valid;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    open_libraries(argv[1]);
    int valid = 0;
    for (int repeat = 0; repeat < 5000; repeat++)
        valid += check_one_derivation();
    CHECK(valid > 1000);
    close_libraries();
}
