// The algorithms, as deterministic functions over bytes. operations/ adapts them to OpenSSL's interfaces.
#ifndef LASTBYTE_SCHEME_H
#define LASTBYTE_SCHEME_H

#include "declared.h"
#include "provider.h"

#include <stdint.h>

#define MAX_ENTROPY_BYTES 128

typedef struct Scheme Scheme;

typedef struct {
    const uint8_t *data;
    size_t length;
} Bytes;

// A part that the key lacks is NULL. A key with a private part has its public part too.
typedef struct {
    const Scheme *scheme;
    const Provider *provider;
    uint8_t *public_key;
    uint8_t *private_key; // private_bytes, then expanded_bytes
    uint8_t *seed;
} Key;

struct Scheme {
    const char *name;
    Bytes algorithm_id; // DER; signature schemes only
    int bits, security_bits, security_category;

    size_t public_bytes, private_bytes;
    size_t expanded_bytes; // kept beside the private key to save work, and never exported
    size_t output_bytes;   // a ciphertext or a signature
    size_t secret_bytes;   // a shared secret
    size_t key_entropy_bytes, operation_entropy_bytes;
    bool entropy_is_seed; // the standard lets a key be stored as the entropy that made it

    // Fills the public and the private part.
    bool (*generate)(const Key *key, const uint8_t *entropy);
    // Checks an imported private part and fills the rest from it.
    bool (*complete)(const Key *key);
    // Checks an imported public part. NULL where any bytes will do.
    bool (*public_key_is_valid)(const Key *key);

    // Diffie-Hellman is a KEM too: its ciphertext is a fresh public key.
    bool (*encapsulate)(const Key *key, uint8_t *ciphertext, uint8_t *secret, const uint8_t *entropy);
    bool (*decapsulate)(const Key *key, uint8_t *secret, const uint8_t *ciphertext);

    bool (*sign)(const Key *key, uint8_t *signature, Bytes message, Bytes context, const uint8_t *entropy);
    bool (*verify)(const Key *key, const uint8_t *signature, Bytes message, Bytes context);

    const void *details; // for the functions above alone
};

// Each scheme with the names that OpenSSL knows it by.
#define EXCHANGE_SCHEMES(X) X(x25519, "X25519:1.3.101.110")
#define KEM_SCHEMES(X)                                                                                       \
    X(ml_kem_512, "ML-KEM-512:MLKEM512:id-alg-ml-kem-512:2.16.840.1.101.3.4.4.1")                            \
    X(ml_kem_768, "ML-KEM-768:MLKEM768:id-alg-ml-kem-768:2.16.840.1.101.3.4.4.2")                            \
    X(ml_kem_1024, "ML-KEM-1024:MLKEM1024:id-alg-ml-kem-1024:2.16.840.1.101.3.4.4.3")                        \
    X(x25519_ml_kem_768, "X25519MLKEM768")                                                                   \
    X(p256_ml_kem_768, "SecP256r1MLKEM768")                                                                  \
    X(p384_ml_kem_1024, "SecP384r1MLKEM1024")
#define ED25519_SCHEMES(X) X(ed25519, "ED25519:1.3.101.112")
#define ML_DSA_SCHEMES(X)                                                                                    \
    X(ml_dsa_44, "ML-DSA-44:MLDSA44:" ML_DSA_44_OID ":id-ml-dsa-44")                                         \
    X(ml_dsa_65, "ML-DSA-65:MLDSA65:" ML_DSA_65_OID ":id-ml-dsa-65")                                         \
    X(ml_dsa_87, "ML-DSA-87:MLDSA87:" ML_DSA_87_OID ":id-ml-dsa-87")
#define FALCON_NAMES "Falcon-512:falconpadded512:" FALCON_512_OID
#define FALCON_SCHEMES(X) X(falcon_512, FALCON_NAMES)
// Falcon comes first in each table, so that the provider can leave it out by starting further on.
#define SIGNATURE_SCHEMES(X) FALCON_SCHEMES(X) ED25519_SCHEMES(X) ML_DSA_SCHEMES(X)
#define ALL_SCHEMES(X) SIGNATURE_SCHEMES(X) EXCHANGE_SCHEMES(X) KEM_SCHEMES(X)

#define DECLARE_SCHEME(scheme, names) extern const Scheme scheme;
ALL_SCHEMES(DECLARE_SCHEME)

// These serve only as halves of a hybrid.
extern const Scheme p256, p384;

// Agreement refuses these points anyway. Refusing them on arrival lets OpenSSL 3.0 blame the peer.
bool x25519_has_small_order(const uint8_t public_key[32]);

#endif
