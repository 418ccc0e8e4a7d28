// provider-keymgmt(7), for every scheme. OpenSSL's own encoders and decoders reach these keys by export
// and import, so only Falcon's key files need code of ours.
#include "key.h"
#include "operations.h"
#include "stock.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/params.h>
#include <openssl/proverr.h>
#include <string.h>
#include <strings.h>

// Known to OpenSSL from 3.6.
#define PARAM_SECURITY_CATEGORY "security-category"

typedef struct {
    const Provider *provider;
    const Scheme *scheme;
    int selection;
    OSSL_PARAM *options;
} Generator;

#define GROUP_OPTION OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, NULL, 0)
#define PROPERTIES_OPTION OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_PROPERTIES, NULL, 0)
#define SEED_OPTION OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ML_KEM_SEED, NULL, 0)
#define MATERIAL_OPTION OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_DHKEM_IKM, NULL, 0)

// The options that determine the key. A random key in place of the one asked for would go unnoticed.
static const OSSL_PARAM key_sources[] = {SEED_OPTION, MATERIAL_OPTION, OSSL_PARAM_END};

static const OSSL_PARAM *generator_options(const Scheme *scheme) {
    static const OSSL_PARAM of_x25519[] = {GROUP_OPTION, PROPERTIES_OPTION, MATERIAL_OPTION, OSSL_PARAM_END};
    static const OSSL_PARAM of_ed25519[] = {PROPERTIES_OPTION, OSSL_PARAM_END};
    static const OSSL_PARAM of_ml_dsa[] = {PROPERTIES_OPTION, SEED_OPTION, OSSL_PARAM_END};
    static const OSSL_PARAM of_ml_kem[] = {SEED_OPTION, OSSL_PARAM_END};
    static const OSSL_PARAM of_hybrids[] = {OSSL_PARAM_END};
    if (scheme->sign)
        return scheme->entropy_is_seed ? of_ml_dsa : of_ed25519;
    if (scheme == &x25519)
        return of_x25519;
    return scheme->entropy_is_seed ? of_ml_kem : of_hybrids;
}

static bool takes_key_sources(const Scheme *scheme, const OSSL_PARAM params[]) {
    for (const OSSL_PARAM *source = key_sources; source->key; source++) {
        if (OSSL_PARAM_locate_const(params, source->key) &&
            !OSSL_PARAM_locate_const(generator_options(scheme), source->key)) {
            ERR_raise_data(ERR_LIB_PROV, ERR_R_PASSED_INVALID_ARGUMENT, "%s takes no %s", scheme->name,
                           source->key);
            return false;
        }
    }
    return true;
}

static int set_generator_params(Generator *generator, const OSSL_PARAM params[]) {
    const OSSL_PARAM *param = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_GROUP_NAME);
    const char *group = "";
    if (param && !OSSL_PARAM_get_utf8_string_ptr(param, &group))
        return 0;
    if (*group && strcasecmp(group, generator->scheme->name) != 0) {
        ERR_raise_data(ERR_LIB_PROV, ERR_R_PASSED_INVALID_ARGUMENT, "%s has no group %s",
                       generator->scheme->name, group);
        return 0;
    }
    // libssl names the group, and nothing else, for every key share.
    bool group_alone = param && param == params && !param[1].key;
    return group_alone || (takes_key_sources(generator->scheme, params) &&
                           stock_meets_properties(generator->provider, OSSL_DIGEST_NAME_SHA2_512, params) &&
                           keep_params(&generator->options, params, key_sources));
}

static void free_generator(Generator *generator) {
    if (generator)
        forget_params(&generator->options);
    OPENSSL_free(generator);
}

static Generator *new_generator(const Provider *provider, const Scheme *scheme, int selection,
                                const OSSL_PARAM params[]) {
    Generator *generator =
        OPENSSL_memdup((&(Generator){provider, scheme, selection, NULL}), sizeof *generator);
    if (generator && set_generator_params(generator, params))
        return generator;
    free_generator(generator);
    return NULL;
}

static bool fill(Key *key, const OSSL_PARAM options[]) {
    const Scheme *scheme = key->scheme;
    // HPKE derives X25519 keys from input keying material.
    if (OSSL_PARAM_locate_const(options, OSSL_PKEY_PARAM_DHKEM_IKM))
        return stock_generate(key, options);
    trace(key->provider, scheme->name, "generate");
    if (OSSL_PARAM_locate_const(options, OSSL_PKEY_PARAM_ML_KEM_SEED))
        return key_import(key, OSSL_KEYMGMT_SELECT_KEYPAIR, options);
    uint8_t entropy[MAX_ENTROPY_BYTES];
    bool ok = draw_entropy(key->provider, entropy, scheme->key_entropy_bytes) && key_generate(key, entropy);
    OPENSSL_cleanse(entropy, sizeof entropy);
    return ok;
}

static Key *generate(const Generator *generator, OSSL_CALLBACK *progress, void *argument) {
    (void)progress, (void)argument;
    Key *key = key_new(generator->provider, generator->scheme);
    // Asked for parameters alone, as for a peer's key share, we give an empty key.
    if (key && (!(generator->selection & OSSL_KEYMGMT_SELECT_KEYPAIR) || fill(key, generator->options)))
        return key;
    key_free(key);
    return NULL;
}

// Keys are checked as they come in, so this is also all that validation has left to do.
static int has(const Key *key, int selection) {
    return key && (key->public_key || !(selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY)) &&
           (key->private_key || !(selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY));
}

static int validate(const Key *key, int selection, int thoroughness) {
    (void)thoroughness;
    return has(key, selection);
}

static int match(const Key *a, const Key *b, int selection) {
    if (a->scheme != b->scheme)
        return 0;
    if (selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY)
        return a->public_key && b->public_key &&
               memcmp(a->public_key, b->public_key, a->scheme->public_bytes) == 0;
    if (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY)
        return a->private_key && b->private_key &&
               CRYPTO_memcmp(a->private_key, b->private_key, a->scheme->private_bytes) == 0;
    return 1;
}

static int import(Key *key, int selection, const OSSL_PARAM params[]) {
    return (selection & OSSL_KEYMGMT_SELECT_KEYPAIR) &&
           stock_meets_properties(key->provider, OSSL_DIGEST_NAME_SHA2_512, params) &&
           key_import(key, selection, params);
}

// Takes over the key that our decoder made.
static Key *load(Key **reference, size_t reference_bytes) {
    if (reference_bytes != sizeof(Key *))
        return NULL;
    Key *key = *reference;
    *reference = NULL;
    return key;
}

static int set_part(OSSL_PARAM *param, const uint8_t *part, size_t length) {
    return !part || OSSL_PARAM_set_octet_string(param, part, length);
}

static int get_param(const Key *key, OSSL_PARAM *param) {
    const Scheme *scheme = key->scheme;
    const char *name = param->key;
    if (strcmp(name, OSSL_PKEY_PARAM_BITS) == 0)
        return OSSL_PARAM_set_int(param, scheme->bits);
    if (strcmp(name, OSSL_PKEY_PARAM_SECURITY_BITS) == 0)
        return OSSL_PARAM_set_int(param, scheme->security_bits);
    if (strcmp(name, OSSL_PKEY_PARAM_MAX_SIZE) == 0)
        return OSSL_PARAM_set_size_t(param, scheme->output_bytes);
    if (strcmp(name, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY) == 0 || strcmp(name, OSSL_PKEY_PARAM_PUB_KEY) == 0)
        return set_part(param, key->public_key, scheme->public_bytes);
    if (strcmp(name, OSSL_PKEY_PARAM_MANDATORY_DIGEST) == 0 && scheme->sign)
        return OSSL_PARAM_set_utf8_string(param, "");
    if (strcmp(name, OSSL_PKEY_PARAM_PRIV_KEY) == 0)
        return set_part(param, key->private_key, scheme->private_bytes);
    if (strcmp(name, OSSL_PKEY_PARAM_ML_KEM_SEED) == 0)
        return set_part(param, key->seed, scheme->key_entropy_bytes);
    if (strcmp(name, PARAM_SECURITY_CATEGORY) == 0)
        return OSSL_PARAM_set_int(param, scheme->security_category);
    return 1;
}

static int get_params(const Key *key, OSSL_PARAM params[]) {
    for (OSSL_PARAM *param = params; param && param->key; param++)
        if (!get_param(key, param))
            return 0;
    return 1;
}

// A peer's key share arrives here.
static int set_params(Key *key, const OSSL_PARAM params[]) {
    Bytes share = {0};
    if (!OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY))
        return 1;
    // As in stock OpenSSL, X25519 alone lets a key be replaced.
    if (key->public_key && key->scheme != &x25519) {
        ERR_raise_data(ERR_LIB_PROV, PROV_R_INVALID_KEY, "%s keys cannot be changed", key->scheme->name);
        return 0;
    }
    return find_bytes(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, &share) && key_set_public(key, share);
}

#define KEY_PARTS                                                                                            \
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, NULL, 0),                                               \
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, NULL, 0),                                          \
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ML_KEM_SEED, NULL, 0)

static const OSSL_PARAM *part_types(int selection) {
    static const OSSL_PARAM types[] = {KEY_PARTS, OSSL_PARAM_END};
    return selection & OSSL_KEYMGMT_SELECT_KEYPAIR ? types : NULL;
}

static const OSSL_PARAM *gettable_params(void *provider) {
    (void)provider;
    static const OSSL_PARAM types[] = {
        OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, NULL),
        OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, NULL),
        OSSL_PARAM_int(PARAM_SECURITY_CATEGORY, NULL),
        OSSL_PARAM_int(OSSL_PKEY_PARAM_MAX_SIZE, NULL),
        OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_MANDATORY_DIGEST, NULL, 0),
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, NULL, 0),
        KEY_PARTS,
        OSSL_PARAM_END,
    };
    return types;
}

static const OSSL_PARAM *settable_params(void *provider) {
    (void)provider;
    static const OSSL_PARAM types[] = {OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, NULL, 0),
                                       OSSL_PARAM_END};
    return types;
}

// OpenSSL does not tell a constructor which algorithm it was fetched for, so each scheme has its own.
#define DEFINE_FUNCTIONS(scheme, names)                                                                      \
    static Key *new_##scheme(const Provider *provider) {                                                     \
        return key_new(provider, &(scheme));                                                                 \
    }                                                                                                        \
    static Generator *new_##scheme##_generator(const Provider *provider, int selection,                      \
                                               const OSSL_PARAM params[]) {                                  \
        return new_generator(provider, &(scheme), selection, params);                                        \
    }                                                                                                        \
    static const OSSL_PARAM *settable_##scheme##_options(void *generator, void *provider) {                  \
        (void)generator, (void)provider;                                                                     \
        return generator_options(&(scheme));                                                                 \
    }                                                                                                        \
    static const OSSL_DISPATCH scheme##_functions[] = {                                                      \
        FUNCTION(KEYMGMT_NEW, new_##scheme),                                                                 \
        FUNCTION(KEYMGMT_FREE, key_free),                                                                    \
        FUNCTION(KEYMGMT_DUP, key_copy),                                                                     \
        FUNCTION(KEYMGMT_GEN_INIT, new_##scheme##_generator),                                                \
        FUNCTION(KEYMGMT_GEN_SET_PARAMS, set_generator_params),                                              \
        FUNCTION(KEYMGMT_GEN_SETTABLE_PARAMS, settable_##scheme##_options),                                  \
        FUNCTION(KEYMGMT_GEN, generate),                                                                     \
        FUNCTION(KEYMGMT_GEN_CLEANUP, free_generator),                                                       \
        FUNCTION(KEYMGMT_LOAD, load),                                                                        \
        FUNCTION(KEYMGMT_HAS, has),                                                                          \
        FUNCTION(KEYMGMT_VALIDATE, validate),                                                                \
        FUNCTION(KEYMGMT_MATCH, match),                                                                      \
        FUNCTION(KEYMGMT_GET_PARAMS, get_params),                                                            \
        FUNCTION(KEYMGMT_GETTABLE_PARAMS, gettable_params),                                                  \
        FUNCTION(KEYMGMT_SET_PARAMS, set_params),                                                            \
        FUNCTION(KEYMGMT_SETTABLE_PARAMS, settable_params),                                                  \
        FUNCTION(KEYMGMT_IMPORT, import),                                                                    \
        FUNCTION(KEYMGMT_IMPORT_TYPES, part_types),                                                          \
        FUNCTION(KEYMGMT_EXPORT, key_export),                                                                \
        FUNCTION(KEYMGMT_EXPORT_TYPES, part_types),                                                          \
        OSSL_DISPATCH_END,                                                                                   \
    };
ALL_SCHEMES(DEFINE_FUNCTIONS)

#define ALGORITHM(scheme, names) {names, PROPERTIES, scheme##_functions, NULL},
const OSSL_ALGORITHM key_managers[] = {ALL_SCHEMES(ALGORITHM){0}};
