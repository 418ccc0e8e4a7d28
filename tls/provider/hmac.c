// The direct SHA-2 functions are deprecated, but nothing else in libcrypto hashes without allocating.
#define OPENSSL_SUPPRESS_DEPRECATED
#include "hmac.h"

#include <openssl/sha.h>
#include <string.h>

#define DEFINE_HMAC(function, SHA, State, block_bytes)                                                       \
    static void function##_pass(uint8_t *out, uint8_t key[block_bytes], uint8_t flip, Bytes message) {       \
        for (size_t i = 0; i < (block_bytes); i++)                                                           \
            key[i] ^= flip;                                                                                  \
        State state;                                                                                         \
        SHA##_Init(&state);                                                                                  \
        SHA##_Update(&state, key, block_bytes);                                                              \
        SHA##_Update(&state, message.data, message.length);                                                  \
        SHA##_Final(out, &state);                                                                            \
        explicit_bzero(&state, sizeof state);                                                                \
    }                                                                                                        \
    static bool function(const Hash *hash, uint8_t *out, Bytes key, Bytes message) {                         \
        if (key.length > (block_bytes))                                                                      \
            return stock_hmac(hash, out, key, message);                                                      \
        uint8_t block[block_bytes] = {0};                                                                    \
        memcpy(block, key.data, key.length);                                                                 \
        function##_pass(out, block, INNER_PAD, message);                                                     \
        function##_pass(out, block, INNER_PAD ^ OUTER_PAD, (Bytes){out, hash->size});                        \
        explicit_bzero(block, sizeof block);                                                                 \
        return true;                                                                                         \
    }

static bool stock_hmac(const Hash *hash, uint8_t *out, Bytes key, Bytes message) {
    return EVP_Q_mac(hash->library, "HMAC", NULL, hash->name, NULL, key.data, key.length, message.data,
                     message.length, out, hash->size, NULL);
}

DEFINE_HMAC(hmac_sha256, SHA256, SHA256_CTX, SHA256_CBLOCK)
DEFINE_HMAC(hmac_sha384, SHA384, SHA512_CTX, SHA512_CBLOCK)

#ifdef __x86_64__
#include <cpuid.h>

static bool has_sha_instructions;

// Not every compiler's __builtin_cpu_supports knows them.
__attribute__((constructor)) static void look_at_cpu(void) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    has_sha_instructions = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_SHA);
}
#endif

static bool fastest_hmac_sha256(const Hash *hash, uint8_t *out, Bytes key, Bytes message) {
#ifdef __x86_64__
    if (has_sha_instructions && hmac_sha_ni(out, key, message))
        return true;
#endif
    return hmac_sha256(hash, out, key, message);
}

static const Hash direct_hashes[] = {
    {SHA256_DIGEST_LENGTH, fastest_hmac_sha256, .name = "SHA2-256",
     .of_nothing = {0xe3, 0xb0, 0xc4, 0x42, 0x98, 0xfc, 0x1c, 0x14, 0x9a, 0xfb, 0xf4,
                    0xc8, 0x99, 0x6f, 0xb9, 0x24, 0x27, 0xae, 0x41, 0xe4, 0x64, 0x9b,
                    0x93, 0x4c, 0xa4, 0x95, 0x99, 0x1b, 0x78, 0x52, 0xb8, 0x55}},
    {SHA384_DIGEST_LENGTH, hmac_sha384, .name = "SHA2-384",
     .of_nothing = {0x38, 0xb0, 0x60, 0xa7, 0x51, 0xac, 0x96, 0x38, 0x4c, 0xd9, 0x32, 0x7e,
                    0xb1, 0xb1, 0xe3, 0x6a, 0x21, 0xfd, 0xb7, 0x11, 0x14, 0xbe, 0x07, 0x43,
                    0x4c, 0x0c, 0xc7, 0xbf, 0x63, 0xf6, 0xe1, 0xda, 0x27, 0x4e, 0xde, 0xbf,
                    0xe7, 0x6f, 0x65, 0xfb, 0xd5, 0x1a, 0xd2, 0xf1, 0x48, 0x98, 0xb9, 0x5b}},
};

const Hash *direct_hash(const char *name) {
    for (size_t i = 0; i < sizeof direct_hashes / sizeof *direct_hashes; i++)
        if (strcmp(name, direct_hashes[i].name) == 0)
            return &direct_hashes[i];
    return NULL;
}

bool hash_by_name(Hash *hash, OSSL_LIB_CTX *library, const char *name) {
    // libssl passes the canonical name, so it never waits for a fetch.
    const Hash *direct = direct_hash(name);
    EVP_MD *digest = direct ? NULL : EVP_MD_fetch(library, name, NULL);
    direct = digest ? direct_hash(EVP_MD_get0_name(digest)) : direct;
    *hash = direct ? *direct : (Hash){.hmac = stock_hmac};
    hash->library = library;
    unsigned size = 0;
    if (!direct && digest && !(EVP_MD_get_flags(digest) & EVP_MD_FLAG_XOF) &&
        OPENSSL_strlcpy(hash->name, name, sizeof hash->name) < sizeof hash->name &&
        EVP_Digest("", 0, hash->of_nothing, &size, digest, NULL))
        hash->size = size;
    EVP_MD_free(digest);
    return hash->size > 0;
}
