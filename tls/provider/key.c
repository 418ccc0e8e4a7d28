#include "key.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/params.h>
#include <openssl/proverr.h>
#include <openssl/rand.h>
#include <string.h>

// The private key, its expansion and the seed share one block of secure memory.
static size_t secret_block_bytes(const Scheme *scheme) {
    return scheme->private_bytes + scheme->expanded_bytes + scheme->key_entropy_bytes;
}

static uint8_t *seed_place(const Key *key) {
    return key->private_key + key->scheme->private_bytes + key->scheme->expanded_bytes;
}

static void clear(Key *key) {
    OPENSSL_secure_clear_free(key->private_key, secret_block_bytes(key->scheme));
    OPENSSL_free(key->public_key);
    key->public_key = key->private_key = key->seed = NULL;
}

static bool refuse(Key *key, int reason, const char *why) {
    ERR_raise_data(ERR_LIB_PROV, reason, "%s: %s", key->scheme->name, why);
    clear(key);
    return false;
}

static bool allocate_pair(Key *key) {
    clear(key);
    key->public_key = OPENSSL_malloc(key->scheme->public_bytes);
    key->private_key = OPENSSL_secure_malloc(secret_block_bytes(key->scheme));
    return (key->public_key && key->private_key) || refuse(key, ERR_R_MALLOC_FAILURE, "out of memory");
}

Key *key_new(const Provider *provider, const Scheme *scheme) {
    return OPENSSL_memdup((&(Key){.scheme = scheme, .provider = provider}), sizeof(Key));
}

void key_free(Key *key) {
    if (key)
        clear(key);
    OPENSSL_free(key);
}

static bool copy_parts(Key *copy, const Key *key, int selection) {
    if (!key->public_key || !(selection & OSSL_KEYMGMT_SELECT_KEYPAIR))
        return true;
    if (!key->private_key || !(selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY)) {
        copy->public_key = OPENSSL_memdup(key->public_key, key->scheme->public_bytes);
        return copy->public_key;
    }
    if (!allocate_pair(copy))
        return false;
    memcpy(copy->public_key, key->public_key, key->scheme->public_bytes);
    memcpy(copy->private_key, key->private_key, secret_block_bytes(key->scheme));
    copy->seed = key->seed ? seed_place(copy) : NULL;
    return true;
}

Key *key_copy(const Key *key, int selection) {
    Key *copy = key_new(key->provider, key->scheme);
    if (copy && copy_parts(copy, key, selection))
        return copy;
    key_free(copy);
    return NULL;
}

bool key_generate(Key *key, const uint8_t *entropy) {
    if (!allocate_pair(key))
        return false;
    if (key->scheme->entropy_is_seed)
        key->seed = memcpy(seed_place(key), entropy, key->scheme->key_entropy_bytes);
    return key->scheme->generate(key, entropy) ||
           refuse(key, PROV_R_FAILED_TO_GENERATE_KEY, "no key was made");
}

bool key_set_public(Key *key, Bytes public_key) {
    const Scheme *scheme = key->scheme;
    if (public_key.length != scheme->public_bytes)
        return refuse(key, PROV_R_INVALID_KEY_LENGTH, "the public key has the wrong length");
    clear(key);
    key->public_key = OPENSSL_memdup(public_key.data, public_key.length);
    if (!key->public_key)
        return false;
    return !scheme->public_key_is_valid || scheme->public_key_is_valid(key) ||
           refuse(key, PROV_R_INVALID_KEY, "the public key is invalid");
}

static bool set_seed(Key *key, Bytes seed) {
    if (seed.length != key->scheme->key_entropy_bytes)
        return refuse(key, PROV_R_INVALID_SEED_LENGTH, "the seed has the wrong length");
    return key_generate(key, seed.data);
}

bool key_set_private(Key *key, Bytes private_key) {
    if (private_key.length != key->scheme->private_bytes)
        return refuse(key, PROV_R_INVALID_KEY_LENGTH, "the private key has the wrong length");
    if (!allocate_pair(key))
        return false;
    memcpy(key->private_key, private_key.data, private_key.length);
    return key->scheme->complete(key) || refuse(key, PROV_R_INVALID_KEY, "the private key is invalid");
}

static bool agrees(Bytes given, const uint8_t *derived, size_t length) {
    return !given.data || (given.length == length && CRYPTO_memcmp(given.data, derived, length) == 0);
}

bool key_import(Key *key, int selection, const OSSL_PARAM params[]) {
    const Scheme *scheme = key->scheme;
    Bytes public_key = {0}, private_key = {0}, seed = {0};
    if (!find_bytes(params, OSSL_PKEY_PARAM_PUB_KEY, &public_key))
        return false;
    if (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) {
        if (!find_bytes(params, OSSL_PKEY_PARAM_PRIV_KEY, &private_key) ||
            (scheme->entropy_is_seed && !find_bytes(params, OSSL_PKEY_PARAM_ML_KEM_SEED, &seed)))
            return false;
    }
    if (!seed.data && !private_key.data)
        return key_set_public(key, public_key);
    if (!(seed.data ? set_seed(key, seed) : key_set_private(key, private_key)))
        return false;
    // Signing with another key's public half would leak the private one.
    return (agrees(private_key, key->private_key, scheme->private_bytes) &&
            agrees(public_key, key->public_key, scheme->public_bytes)) ||
           refuse(key, PROV_R_INVALID_KEY, "the parts of the key do not belong together");
}

int key_export(const Key *key, int selection, OSSL_CALLBACK *callback, void *argument) {
    const Scheme *scheme = key->scheme;
    bool with_secrets = selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY;
    OSSL_PARAM params[4], *next = params;
    if (key->public_key && (selection & OSSL_KEYMGMT_SELECT_KEYPAIR))
        *next++ =
            OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, key->public_key, scheme->public_bytes);
    if (key->private_key && with_secrets)
        *next++ = OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, key->private_key,
                                                    scheme->private_bytes);
    if (key->seed && with_secrets)
        *next++ = OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_ML_KEM_SEED, key->seed,
                                                    scheme->key_entropy_bytes);
    *next = OSSL_PARAM_construct_end();
    return callback(params, argument);
}

bool find_bytes(const OSSL_PARAM params[], const char *name, Bytes *value) {
    const OSSL_PARAM *param = OSSL_PARAM_locate_const(params, name);
    return !param || OSSL_PARAM_get_octet_string_ptr(param, (const void **)&value->data, &value->length);
}

bool draw_entropy(const Provider *provider, uint8_t entropy[MAX_ENTROPY_BYTES], size_t length) {
    return length == 0 || RAND_priv_bytes_ex(provider->library, entropy, length, 0) > 0;
}
