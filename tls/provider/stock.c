#include "stock.h"

#include "key.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/params.h>

#define MAX_KEPT_PARAMS 8

static EVP_PKEY_CTX *new_context(const Key *key) {
    return EVP_PKEY_CTX_new_from_name(key->provider->library, key->scheme->name, STOCK_PROPERTIES);
}

static EVP_PKEY *import_part(const Key *key, const char *name, uint8_t *part, size_t length) {
    OSSL_PARAM params[] = {OSSL_PARAM_octet_string(name, part, length), OSSL_PARAM_END};
    EVP_PKEY_CTX *context = new_context(key);
    EVP_PKEY *stock = NULL;
    if (context && EVP_PKEY_fromdata_init(context) > 0)
        EVP_PKEY_fromdata(context, &stock, EVP_PKEY_KEYPAIR, params);
    EVP_PKEY_CTX_free(context);
    return stock;
}

EVP_PKEY *stock_key(const Key *key) {
    return key->private_key
               ? import_part(key, OSSL_PKEY_PARAM_PRIV_KEY, key->private_key, key->scheme->private_bytes)
               : import_part(key, OSSL_PKEY_PARAM_PUB_KEY, key->public_key, key->scheme->public_bytes);
}

bool stock_derive_public_key(const Key *key) {
    EVP_PKEY *stock = stock_key(key);
    bool ok = stock && EVP_PKEY_get_octet_string_param(stock, OSSL_PKEY_PARAM_PUB_KEY, key->public_key,
                                                       key->scheme->public_bytes, NULL);
    EVP_PKEY_free(stock);
    return ok;
}

static int import_pair(const OSSL_PARAM params[], void *key) {
    return key_import(key, OSSL_KEYMGMT_SELECT_KEYPAIR, params);
}

static bool all_are_known(const Key *key, const OSSL_PARAM params[], const OSSL_PARAM known[]) {
    for (const OSSL_PARAM *param = params; param && param->key; param++) {
        if (!OSSL_PARAM_locate_const(known, param->key)) {
            ERR_raise_data(ERR_LIB_PROV, ERR_R_UNSUPPORTED, "%s with %s needs a newer OpenSSL",
                           key->scheme->name, param->key);
            return false;
        }
    }
    return true;
}

bool stock_signs_with(const Key *key, const OSSL_PARAM params[]) {
    EVP_SIGNATURE *stock = EVP_SIGNATURE_fetch(key->provider->library, key->scheme->name, STOCK_PROPERTIES);
    bool ok = all_are_known(key, params, stock ? EVP_SIGNATURE_settable_ctx_params(stock) : NULL);
    EVP_SIGNATURE_free(stock);
    return ok;
}

bool stock_meets_properties(const Provider *provider, const char *digest, const OSSL_PARAM params[]) {
    const OSSL_PARAM *param = OSSL_PARAM_locate_const(params, OSSL_ALG_PARAM_PROPERTIES);
    const char *query = "";
    if (param && !OSSL_PARAM_get_utf8_string_ptr(param, &query))
        return false;
    if (!query || !*query)
        return true;
    EVP_MD *stock = EVP_MD_fetch(provider->library, digest, query);
    bool met = stock;
    EVP_MD_free(stock);
    return met;
}

bool stock_generate(Key *key, const OSSL_PARAM params[]) {
    EVP_PKEY_CTX *context = new_context(key);
    EVP_PKEY *stock = NULL;
    bool ok = context && EVP_PKEY_keygen_init(context) > 0 &&
              all_are_known(key, params, EVP_PKEY_CTX_settable_params(context)) &&
              EVP_PKEY_CTX_set_params(context, params) > 0 && EVP_PKEY_generate(context, &stock) > 0 &&
              EVP_PKEY_export(stock, EVP_PKEY_KEYPAIR, import_pair, key);
    EVP_PKEY_free(stock);
    EVP_PKEY_CTX_free(context);
    return ok;
}

bool keep_params(OSSL_PARAM **kept, const OSSL_PARAM params[], const OSSL_PARAM known[]) {
    if (!params || !params->key)
        return true;
    OSSL_PARAM merged[MAX_KEPT_PARAMS + 1] = {0}, *next = merged;
    for (; known->key && next < merged + MAX_KEPT_PARAMS; known++) {
        const OSSL_PARAM *param = OSSL_PARAM_locate_const(params, known->key);
        param = param ? param : OSSL_PARAM_locate_const(*kept, known->key);
        if (param) {
            *next = *param;
            // A copy shares its names with the original, and the caller's may not last.
            next++->key = known->key;
        }
    }
    OSSL_PARAM *copy = OSSL_PARAM_dup(merged);
    forget_params(kept);
    *kept = copy;
    return copy;
}

void forget_params(OSSL_PARAM **kept) {
    for (OSSL_PARAM *param = *kept; param && param->key; param++)
        if (param->data_type == OSSL_PARAM_OCTET_STRING)
            OPENSSL_cleanse(param->data, param->data_size);
    OSSL_PARAM_free(*kept);
    *kept = NULL;
}
