#include "cipher.h"

#include <err.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <shared.h>
#include <stdbool.h>
#include <string.h>

#include "library.h"

enum { KEY_BYTES = 16, NONCE_BYTES = 12, TAG_BYTES = EVP_GCM_TLS_TAG_LEN };

static OSSL_LIB_CTX *random_source;
static EVP_CIPHER *gcm, *ecb;
static EVP_KDF_CTX *hkdf;

void cipher_set_up(const char *provider) {
    if (hkdf)
        return;
    OSSL_LIB_CTX *library = random_source = library_open(provider, false)->context;
    gcm = EVP_CIPHER_fetch(library, "AES-128-GCM", NULL);
    ecb = EVP_CIPHER_fetch(library, "AES-128-ECB", NULL);
    EVP_KDF *method = EVP_KDF_fetch(library, "HKDF", "provider=default");
    hkdf = EVP_KDF_CTX_new(method);
    EVP_KDF_free(method);
    OSSL_PARAM digest[] = {OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, "SHA256", 0),
                           OSSL_PARAM_END};
    if (!gcm || !ecb || !hkdf || !EVP_KDF_CTX_set_params(hkdf, digest))
        errx(EXIT_FAILURE, "cannot set up QUIC's ciphers: %s", library_error());
}

void cipher_random(void *bytes, size_t count) {
    if (RAND_bytes_ex(random_source, bytes, count, 0) != 1)
        errx(EXIT_FAILURE, "cannot draw random bytes: %s", library_error());
}

int ngtcp2_crypto_random(uint8_t *data, size_t datalen) {
    cipher_random(data, datalen);
    return 0;
}

int ngtcp2_crypto_get_path_challenge_data2_cb(ngtcp2_conn *conn, ngtcp2_path_challenge_data *data,
                                              void *user_data) {
    return ngtcp2_crypto_random(data->data, sizeof data->data);
}

ngtcp2_crypto_aead *ngtcp2_crypto_aead_init(ngtcp2_crypto_aead *aead, void *aead_native_handle) {
    *aead = (ngtcp2_crypto_aead){.native_handle = aead_native_handle, .max_overhead = TAG_BYTES};
    return aead;
}

ngtcp2_crypto_aead *ngtcp2_crypto_aead_aes_128_gcm(ngtcp2_crypto_aead *aead) {
    return ngtcp2_crypto_aead_init(aead, gcm);
}

ngtcp2_crypto_aead *ngtcp2_crypto_aead_retry(ngtcp2_crypto_aead *aead) {
    return ngtcp2_crypto_aead_init(aead, gcm);
}

ngtcp2_crypto_md *ngtcp2_crypto_md_sha256(ngtcp2_crypto_md *md) {
    return ngtcp2_crypto_md_init(md, hkdf);
}

ngtcp2_crypto_ctx *ngtcp2_crypto_ctx_initial(ngtcp2_crypto_ctx *ctx) {
    *ctx = (ngtcp2_crypto_ctx){.hp.native_handle = ecb,
                               .max_encryption = NGTCP2_CRYPTO_MAX_ENCRYPTION_AES_GCM,
                               .max_decryption_failure = NGTCP2_CRYPTO_MAX_DECRYPTION_FAILURE_AES_GCM};
    ngtcp2_crypto_aead_aes_128_gcm(&ctx->aead);
    ngtcp2_crypto_md_sha256(&ctx->md);
    return ctx;
}

ngtcp2_crypto_ctx *ngtcp2_crypto_ctx_tls(ngtcp2_crypto_ctx *ctx, void *tls_native_handle) {
    return ngtcp2_crypto_ctx_initial(ctx);
}

ngtcp2_crypto_ctx *ngtcp2_crypto_ctx_tls_early(ngtcp2_crypto_ctx *ctx, void *tls_native_handle) {
    return ngtcp2_crypto_ctx_initial(ctx);
}

size_t ngtcp2_crypto_md_hashlen(const ngtcp2_crypto_md *md) {
    return SHA256_DIGEST_LENGTH;
}

size_t ngtcp2_crypto_aead_keylen(const ngtcp2_crypto_aead *aead) {
    return KEY_BYTES;
}

size_t ngtcp2_crypto_aead_noncelen(const ngtcp2_crypto_aead *aead) {
    return NONCE_BYTES;
}

// `name` says whether `input` is the salt or the info.
static int derive(int mode, uint8_t *out, size_t out_size, const uint8_t *key, size_t key_size,
                  const char *name, const uint8_t *input, size_t input_size) {
    OSSL_PARAM step[] = {OSSL_PARAM_int(OSSL_KDF_PARAM_MODE, &mode),
                         OSSL_PARAM_octet_string(OSSL_KDF_PARAM_KEY, (void *)key, key_size),
                         OSSL_PARAM_octet_string(name, (void *)input, input_size), OSSL_PARAM_END};
    return EVP_KDF_derive(hkdf, out, out_size, step) == 1 ? 0 : -1;
}

int ngtcp2_crypto_hkdf_extract(uint8_t *dest, const ngtcp2_crypto_md *md, const uint8_t *secret,
                               size_t secretlen, const uint8_t *salt, size_t saltlen) {
    return derive(EVP_KDF_HKDF_MODE_EXTRACT_ONLY, dest, SHA256_DIGEST_LENGTH, secret, secretlen,
                  OSSL_KDF_PARAM_SALT, salt, saltlen);
}

int ngtcp2_crypto_hkdf_expand(uint8_t *dest, size_t destlen, const ngtcp2_crypto_md *md,
                              const uint8_t *secret, size_t secretlen, const uint8_t *info, size_t infolen) {
    return derive(EVP_KDF_HKDF_MODE_EXPAND_ONLY, dest, destlen, secret, secretlen, OSSL_KDF_PARAM_INFO, info,
                  infolen);
}

int ngtcp2_crypto_hkdf(uint8_t *dest, size_t destlen, const ngtcp2_crypto_md *md, const uint8_t *secret,
                       size_t secretlen, const uint8_t *salt, size_t saltlen, const uint8_t *info,
                       size_t infolen) {
    uint8_t key[SHA256_DIGEST_LENGTH];
    bool failed = ngtcp2_crypto_hkdf_extract(key, md, secret, secretlen, salt, saltlen) ||
                  ngtcp2_crypto_hkdf_expand(dest, destlen, md, key, sizeof key, info, infolen);
    OPENSSL_cleanse(key, sizeof key);
    return failed ? -1 : 0;
}

static int make_keyed(void **handle, const EVP_CIPHER *cipher, const uint8_t *key, bool encrypts) {
    EVP_CIPHER_CTX *keyed = EVP_CIPHER_CTX_new();
    if (!keyed || !EVP_CipherInit_ex2(keyed, cipher, key, NULL, encrypts, NULL)) {
        EVP_CIPHER_CTX_free(keyed);
        return -1;
    }
    *handle = keyed;
    return 0;
}

int ngtcp2_crypto_aead_ctx_encrypt_init(ngtcp2_crypto_aead_ctx *aead_ctx, const ngtcp2_crypto_aead *aead,
                                        const uint8_t *key, size_t noncelen) {
    return make_keyed(&aead_ctx->native_handle, gcm, key, true);
}

int ngtcp2_crypto_aead_ctx_decrypt_init(ngtcp2_crypto_aead_ctx *aead_ctx, const ngtcp2_crypto_aead *aead,
                                        const uint8_t *key, size_t noncelen) {
    return make_keyed(&aead_ctx->native_handle, gcm, key, false);
}

int ngtcp2_crypto_cipher_ctx_encrypt_init(ngtcp2_crypto_cipher_ctx *cipher_ctx,
                                          const ngtcp2_crypto_cipher *cipher, const uint8_t *key) {
    return make_keyed(&cipher_ctx->native_handle, ecb, key, true);
}

void ngtcp2_crypto_aead_ctx_free(ngtcp2_crypto_aead_ctx *aead_ctx) {
    EVP_CIPHER_CTX_free(aead_ctx->native_handle);
}

void ngtcp2_crypto_cipher_ctx_free(ngtcp2_crypto_cipher_ctx *cipher_ctx) {
    EVP_CIPHER_CTX_free(cipher_ctx->native_handle);
}

// Encrypts or decrypts, as the key was made to. A tag to check is given in `tag`.
static bool run_gcm(EVP_CIPHER_CTX *keyed, uint8_t *out, const uint8_t *in, size_t size, const uint8_t *nonce,
                    const uint8_t *header, size_t header_size, const uint8_t *tag) {
    int count;
    return EVP_CipherInit_ex2(keyed, NULL, NULL, nonce, -1, NULL) &&
           (!tag || EVP_CIPHER_CTX_ctrl(keyed, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, (void *)tag) > 0) &&
           EVP_CipherUpdate(keyed, NULL, &count, header, (int)header_size) &&
           EVP_CipherUpdate(keyed, out, &count, in, (int)size) &&
           EVP_CipherFinal_ex(keyed, out + size, &count);
}

int ngtcp2_crypto_encrypt(uint8_t *dest, const ngtcp2_crypto_aead *aead,
                          const ngtcp2_crypto_aead_ctx *aead_ctx, const uint8_t *plaintext,
                          size_t plaintextlen, const uint8_t *nonce, size_t noncelen, const uint8_t *aad,
                          size_t aadlen) {
    EVP_CIPHER_CTX *keyed = aead_ctx->native_handle;
    bool done = run_gcm(keyed, dest, plaintext, plaintextlen, nonce, aad, aadlen, NULL) &&
                EVP_CIPHER_CTX_ctrl(keyed, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, dest + plaintextlen) > 0;
    return done ? 0 : -1;
}

int ngtcp2_crypto_decrypt(uint8_t *dest, const ngtcp2_crypto_aead *aead,
                          const ngtcp2_crypto_aead_ctx *aead_ctx, const uint8_t *ciphertext,
                          size_t ciphertextlen, const uint8_t *nonce, size_t noncelen, const uint8_t *aad,
                          size_t aadlen) {
    if (ciphertextlen < TAG_BYTES)
        return -1;
    size_t size = ciphertextlen - TAG_BYTES;
    return run_gcm(aead_ctx->native_handle, dest, ciphertext, size, nonce, aad, aadlen, ciphertext + size)
               ? 0
               : -1;
}

// RFC 9001, 5.4.3.
int ngtcp2_crypto_hp_mask(uint8_t *dest, const ngtcp2_crypto_cipher *hp,
                          const ngtcp2_crypto_cipher_ctx *hp_ctx, const uint8_t *sample) {
    uint8_t block[2 * NGTCP2_HP_SAMPLELEN];
    if (!EVP_EncryptUpdate(hp_ctx->native_handle, block, &(int){0}, sample, NGTCP2_HP_SAMPLELEN))
        return -1;
    memcpy(dest, block, NGTCP2_HP_MASKLEN);
    return 0;
}
