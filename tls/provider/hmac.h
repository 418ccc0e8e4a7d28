// HMAC (RFC 2104) without the fetching and allocation that dwarf four blocks of SHA-2 in libcrypto's.
#ifndef LASTBYTE_HMAC_H
#define LASTBYTE_HMAC_H

#include "schemes/scheme.h"

#include <openssl/evp.h>

#define INNER_PAD 0x36
#define OUTER_PAD 0x5c

typedef struct Hash Hash;
struct Hash {
    size_t size;
    bool (*hmac)(const Hash *hash, uint8_t *out, Bytes key, Bytes message);
    uint8_t of_nothing[EVP_MAX_MD_SIZE];
    // Digests other than SHA-256 and SHA-384 go through libcrypto's HMAC.
    OSSL_LIB_CTX *library;
    char name[64];
};

// SHA2-256 or SHA2-384, by exactly that name, else NULL. It has no library, so its keys must fit in a block.
const Hash *direct_hash(const char *name);
bool hash_by_name(Hash *hash, OSSL_LIB_CTX *library, const char *name);

// For hmac.c, on a CPU with those instructions. False for a key over 64 bytes or a message over 119.
bool hmac_sha_ni(uint8_t *out, Bytes key, Bytes message);

#endif
