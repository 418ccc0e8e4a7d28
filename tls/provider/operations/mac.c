// provider-mac(7), for HMAC. For each Finished message libssl builds a context, and stock code then fetches
// a digest and builds four more, all for one short message. We note down a digest, a key and a short message,
// and compute the result in one go. At any other step the notes are replayed to a stock context, which then
// does everything.
#include "hmac.h"
#include "operations.h"
#include "stock.h"

#include <openssl/core_names.h>
#include <openssl/params.h>
#include <string.h>

typedef struct {
    const Provider *provider;
    EVP_MAC_CTX *stock;
    enum { EMPTY, HAS_DIGEST, HAS_KEY, FINISHED, HANDED_OVER } stage;
    const Hash *hash;
    size_t key_bytes, message_bytes;
    uint8_t key[EVP_MAX_MD_SIZE], message[2 * EVP_MAX_MD_SIZE];
} Mac;

static bool replay(const Mac *mac, EVP_MAC_CTX *stock) {
    if (mac->stage == EMPTY)
        return true;
    OSSL_PARAM digest[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)mac->hash->name, 0), OSSL_PARAM_END};
    uint8_t result[EVP_MAX_MD_SIZE];
    bool ok = EVP_MAC_CTX_set_params(stock, digest) &&
              (mac->stage < HAS_KEY || (EVP_MAC_init(stock, mac->key, mac->key_bytes, NULL) &&
                                        EVP_MAC_update(stock, mac->message, mac->message_bytes))) &&
              (mac->stage < FINISHED || EVP_MAC_final(stock, result, NULL, sizeof result));
    explicit_bzero(result, sizeof result);
    return ok;
}

static bool hand_over(Mac *mac) {
    if (mac->stage != HANDED_OVER) {
        EVP_MAC *algorithm = EVP_MAC_fetch(mac->provider->library, OSSL_MAC_NAME_HMAC, STOCK_PROPERTIES);
        EVP_MAC_CTX *stock = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;
        EVP_MAC_free(algorithm);
        if (stock && replay(mac, stock))
            mac->stock = stock;
        else
            EVP_MAC_CTX_free(stock);
        mac->stage = HANDED_OVER;
    }
    return mac->stock;
}

static bool is_only(const OSSL_PARAM params[], const char *name) {
    return params && params[0].key && !params[1].key && strcmp(params[0].key, name) == 0;
}

static bool note_params(Mac *mac, const OSSL_PARAM params[]) {
    if (!params || !params->key)
        return true;
    if (mac->stage != EMPTY || !is_only(params, OSSL_MAC_PARAM_DIGEST) ||
        params->data_type != OSSL_PARAM_UTF8_STRING || !params->data)
        return false;
    mac->hash = direct_hash(params->data);
    mac->stage = mac->hash ? HAS_DIGEST : EMPTY;
    return mac->hash;
}

static int set_params(Mac *mac, const OSSL_PARAM params[]) {
    return note_params(mac, params) || (hand_over(mac) && EVP_MAC_CTX_set_params(mac->stock, params));
}

static int start(Mac *mac, const uint8_t *key, size_t length, const OSSL_PARAM params[]) {
    if (!key || length > sizeof mac->key || !note_params(mac, params) || mac->stage != HAS_DIGEST)
        return hand_over(mac) && EVP_MAC_init(mac->stock, key, length, params);
    memcpy(mac->key, key, length);
    mac->key_bytes = length;
    mac->stage = HAS_KEY;
    return 1;
}

static int update(Mac *mac, const uint8_t *piece, size_t length) {
    if (mac->stage != HAS_KEY || !piece || length > sizeof mac->message - mac->message_bytes)
        return hand_over(mac) && EVP_MAC_update(mac->stock, piece, length);
    memcpy(mac->message + mac->message_bytes, piece, length);
    mac->message_bytes += length;
    return 1;
}

static int finish(Mac *mac, uint8_t *out, size_t *length, size_t room) {
    if (mac->stage != HAS_KEY || room < mac->hash->size)
        return hand_over(mac) && EVP_MAC_final(mac->stock, out, length, room);
    mac->stage = FINISHED;
    *length = mac->hash->size;
    return mac->hash->hmac(mac->hash, out, (Bytes){mac->key, mac->key_bytes},
                           (Bytes){mac->message, mac->message_bytes});
}

static int get_params(Mac *mac, OSSL_PARAM params[]) {
    if (mac->stage == HAS_KEY && is_only(params, OSSL_MAC_PARAM_SIZE))
        return OSSL_PARAM_set_size_t(params, mac->hash->size);
    return hand_over(mac) && EVP_MAC_CTX_get_params(mac->stock, params);
}

static Mac *new_mac(const Provider *provider) {
    return OPENSSL_memdup(&(Mac){.provider = provider}, sizeof(Mac));
}

static void free_mac(Mac *mac) {
    if (mac) {
        EVP_MAC_CTX_free(mac->stock);
        explicit_bzero(mac, sizeof *mac);
    }
    OPENSSL_free(mac);
}

static Mac *copy_mac(const Mac *mac) {
    Mac *copy = OPENSSL_memdup(mac, sizeof *mac);
    if (!copy || !mac->stock)
        return copy;
    copy->stock = EVP_MAC_CTX_dup(mac->stock);
    if (copy->stock)
        return copy;
    free_mac(copy);
    return NULL;
}

static const OSSL_PARAM *settable_params(void *mac, void *provider) {
    (void)mac, (void)provider;
    static const OSSL_PARAM types[] = {
        OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, NULL, 0),
        OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_PROPERTIES, NULL, 0),
        OSSL_PARAM_octet_string(OSSL_MAC_PARAM_KEY, NULL, 0),
        OSSL_PARAM_int(OSSL_MAC_PARAM_DIGEST_NOINIT, NULL),
        OSSL_PARAM_int(OSSL_MAC_PARAM_DIGEST_ONESHOT, NULL),
        OSSL_PARAM_size_t(OSSL_MAC_PARAM_TLS_DATA_SIZE, NULL),
        OSSL_PARAM_END,
    };
    return types;
}

static const OSSL_PARAM *gettable_params(void *mac, void *provider) {
    (void)mac, (void)provider;
    static const OSSL_PARAM types[] = {OSSL_PARAM_size_t(OSSL_MAC_PARAM_SIZE, NULL),
                                       OSSL_PARAM_size_t(OSSL_MAC_PARAM_BLOCK_SIZE, NULL), OSSL_PARAM_END};
    return types;
}

static const OSSL_DISPATCH functions[] = {
    FUNCTION(MAC_NEWCTX, new_mac),
    FUNCTION(MAC_DUPCTX, copy_mac),
    FUNCTION(MAC_FREECTX, free_mac),
    FUNCTION(MAC_INIT, start),
    FUNCTION(MAC_UPDATE, update),
    FUNCTION(MAC_FINAL, finish),
    FUNCTION(MAC_SET_CTX_PARAMS, set_params),
    FUNCTION(MAC_SETTABLE_CTX_PARAMS, settable_params),
    FUNCTION(MAC_GET_CTX_PARAMS, get_params),
    FUNCTION(MAC_GETTABLE_CTX_PARAMS, gettable_params),
    OSSL_DISPATCH_END,
};

const OSSL_ALGORITHM macs[] = {{OSSL_MAC_NAME_HMAC, PROPERTIES, functions, NULL}, {0}};
