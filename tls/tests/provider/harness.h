// Two library contexts, one that prefers our provider and one without it, and helpers to compare them.
#ifndef LASTBYTE_HARNESS_H
#define LASTBYTE_HARNESS_H

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PARAMS(...) ((OSSL_PARAM[]){__VA_ARGS__, OSSL_PARAM_END})
#define BLOB_PARAM(name, blob) OSSL_PARAM_octet_string(name, (void *)(blob)->data, (blob)->length)

typedef struct {
    size_t length;
    uint8_t data[8192];
} Blob;

extern OSSL_LIB_CTX *ours, *stock;
extern const char *const agreement_names[7], *const signature_names[4];

_Noreturn void check_failed(const char *condition, const char *file, int line);
void open_libraries(const char *provider_path);
void close_libraries(void);

// The same sequence in every run.
size_t seeded_below(size_t limit);
Blob seeded_blob(size_t length);
bool same(const Blob *a, const Blob *b);

// These check that a key from `ours` is really held by our provider.
EVP_PKEY *generate(OSSL_LIB_CTX *library, const char *name, const OSSL_PARAM params[]);
EVP_PKEY *import(OSSL_LIB_CTX *library, const char *name, OSSL_PARAM params[]); // NULL if refused
Blob part(const EVP_PKEY *key, const char *name);

// What a TLS server and a TLS client do with a key share. False if they refuse it.
bool answer_share(OSSL_LIB_CTX *library, const char *name, const Blob *share, Blob *answer, Blob *secret);
bool finish_share(OSSL_LIB_CTX *library, EVP_PKEY *key, const Blob *answer, Blob *secret);

bool sign(OSSL_LIB_CTX *library, EVP_PKEY *key, const OSSL_PARAM params[], const Blob *message,
          Blob *signature);
bool verify(OSSL_LIB_CTX *library, EVP_PKEY *key, const OSSL_PARAM params[], const Blob *message,
            const Blob *signature);

#endif
