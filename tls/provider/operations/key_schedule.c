// provider-kdf(7), for TLS13-KDF: the key schedule of RFC 8446, section 7.1. libssl makes a new context for
// each of a handshake's fifteen or so derivations, so what counts is that a context is cheap.
#include "hmac.h"
#include "operations.h"
#include "stock.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/kdf.h>
#include <openssl/params.h>
#include <openssl/proverr.h>
#include <string.h>
#include <strings.h>

#define MAX_FIELD_BYTES 255
#define MAX_BLOCKS 255

enum { KEY, PREFIX, LABEL, DATA, SALT, INPUT_COUNT };

// The inputs come first, in the order above.
static const OSSL_PARAM settable[] = {
    OSSL_PARAM_octet_string(OSSL_KDF_PARAM_KEY, NULL, 0),
    OSSL_PARAM_octet_string(OSSL_KDF_PARAM_PREFIX, NULL, 0),
    OSSL_PARAM_octet_string(OSSL_KDF_PARAM_LABEL, NULL, 0),
    OSSL_PARAM_octet_string(OSSL_KDF_PARAM_DATA, NULL, 0),
    OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SALT, NULL, 0),
    OSSL_PARAM_utf8_string(OSSL_KDF_PARAM_MODE, NULL, 0),
    OSSL_PARAM_int(OSSL_KDF_PARAM_MODE, NULL),
    OSSL_PARAM_utf8_string(OSSL_KDF_PARAM_DIGEST, NULL, 0),
    OSSL_PARAM_utf8_string(OSSL_KDF_PARAM_PROPERTIES, NULL, 0),
    OSSL_PARAM_END,
};

typedef struct {
    uint8_t *data; // NULL if unset, else `small` or an allocation
    size_t length;
    uint8_t small[64];
} Input;

typedef struct {
    const Provider *provider;
    int mode;
    Hash hash;
    Input inputs[INPUT_COUNT];
} Schedule;

static int fail(int reason) {
    ERR_raise(ERR_LIB_PROV, reason);
    return 0;
}

static void clear_input(Input *input) {
    if (input->data == input->small)
        explicit_bzero(input->small, sizeof input->small);
    else if (input->data)
        OPENSSL_clear_free(input->data, input->length);
    input->data = NULL;
    input->length = 0;
}

static bool set_input(Input *input, const void *data, size_t length) {
    clear_input(input);
    input->data = length <= sizeof input->small ? input->small : OPENSSL_malloc(length);
    if (!input->data)
        return false;
    if (length)
        memcpy(input->data, data, length);
    input->length = length;
    return true;
}

static Bytes input_or(const Schedule *schedule, int which, Bytes otherwise) {
    const Input *input = &schedule->inputs[which];
    return input->data ? (Bytes){input->data, input->length} : otherwise;
}

static bool set_mode(Schedule *schedule, const OSSL_PARAM *param) {
    int mode = -1;
    if (param->data_type != OSSL_PARAM_UTF8_STRING)
        OSSL_PARAM_get_int(param, &mode);
    else if (strcasecmp(param->data, "EXTRACT_ONLY") == 0)
        mode = EVP_KDF_HKDF_MODE_EXTRACT_ONLY;
    else if (strcasecmp(param->data, "EXPAND_ONLY") == 0)
        mode = EVP_KDF_HKDF_MODE_EXPAND_ONLY;
    schedule->mode = mode;
    return mode == EVP_KDF_HKDF_MODE_EXTRACT_ONLY || mode == EVP_KDF_HKDF_MODE_EXPAND_ONLY ||
           fail(PROV_R_INVALID_MODE);
}

static bool is_named(const OSSL_PARAM *param, const char *name) {
    return param->key[0] == name[0] && strcmp(param->key, name) == 0;
}

static bool set_param(Schedule *schedule, const OSSL_PARAM *param) {
    if (is_named(param, OSSL_KDF_PARAM_MODE))
        return set_mode(schedule, param);
    if (is_named(param, OSSL_KDF_PARAM_DIGEST))
        return (param->data_type == OSSL_PARAM_UTF8_STRING &&
                hash_by_name(&schedule->hash, schedule->provider->library, param->data)) ||
               fail(PROV_R_INVALID_DIGEST);
    for (int which = 0; which < INPUT_COUNT; which++)
        if (is_named(param, settable[which].key))
            return param->data_type == OSSL_PARAM_OCTET_STRING && (param->data || !param->data_size) &&
                   set_input(&schedule->inputs[which], param->data, param->data_size);
    return true;
}

static int set_params(Schedule *schedule, const OSSL_PARAM params[]) {
    // As in OpenSSL's, new parameters without `data` mean none.
    if (params && params->key)
        clear_input(&schedule->inputs[DATA]);
    bool has_properties = false;
    for (const OSSL_PARAM *param = params; param && param->key; param++) {
        if (!set_param(schedule, param))
            return 0;
        has_properties |= is_named(param, OSSL_KDF_PARAM_PROPERTIES);
    }
    return !has_properties || !schedule->hash.size ||
           stock_meets_properties(schedule->provider, schedule->hash.name, params);
}

static uint8_t *append(uint8_t *next, Bytes bytes) {
    return bytes.length ? mempcpy(next, bytes.data, bytes.length) : next;
}

// HKDF-Expand-Label
static bool expand(const Schedule *schedule, uint8_t *out, size_t length, Bytes secret, Bytes context) {
    const Hash *hash = &schedule->hash;
    Bytes prefix = input_or(schedule, PREFIX, (Bytes){0}), label = input_or(schedule, LABEL, (Bytes){0});
    if (!secret.data)
        return fail(PROV_R_MISSING_KEY);
    if (prefix.length + label.length > MAX_FIELD_BYTES || context.length > MAX_FIELD_BYTES ||
        length > MAX_BLOCKS * hash->size)
        return fail(PROV_R_BAD_LENGTH);

    // The previous block, HkdfLabel and the block's number.
    uint8_t message[EVP_MAX_MD_SIZE + 2 + 2 * (1 + MAX_FIELD_BYTES) + 1];
    uint8_t *start = message + hash->size, *next = start;
    *next++ = length >> 8;
    *next++ = length & 0xff;
    *next++ = prefix.length + label.length;
    next = append(append(next, prefix), label);
    *next++ = context.length;
    next = append(next, context);

    bool ok = true;
    for (size_t done = 0, block = 1; ok && done < length; done += hash->size, block++) {
        *next = block;
        ok = hash->hmac(hash, message, secret, (Bytes){start, next + 1 - start});
        memcpy(out + done, message, length - done < hash->size ? length - done : hash->size);
        start = message;
    }
    explicit_bzero(message, EVP_MAX_MD_SIZE);
    return ok;
}

// One step down the schedule: Derive-Secret on the previous secret, if there is one, then HKDF-Extract.
static bool extract(const Schedule *schedule, uint8_t *out, size_t length) {
    static const uint8_t zeros[EVP_MAX_MD_SIZE];
    const Hash *hash = &schedule->hash;
    if (length != hash->size)
        return fail(PROV_R_WRONG_OUTPUT_BUFFER_SIZE);
    Bytes previous = input_or(schedule, SALT, (Bytes){0});
    uint8_t salt[EVP_MAX_MD_SIZE] = {0};
    bool ok =
        (!previous.length || expand(schedule, salt, length, previous, (Bytes){hash->of_nothing, length})) &&
        hash->hmac(hash, out, (Bytes){salt, length}, input_or(schedule, KEY, (Bytes){zeros, length}));
    explicit_bzero(salt, sizeof salt);
    return ok;
}

static int derive(Schedule *schedule, uint8_t *out, size_t length, const OSSL_PARAM params[]) {
    if (!set_params(schedule, params))
        return 0;
    if (!schedule->hash.size)
        return fail(PROV_R_MISSING_MESSAGE_DIGEST);
    switch (schedule->mode) {
    case EVP_KDF_HKDF_MODE_EXTRACT_ONLY:
        trace(schedule->provider, OSSL_KDF_NAME_TLS1_3_KDF, "extract");
        return extract(schedule, out, length);
    case EVP_KDF_HKDF_MODE_EXPAND_ONLY:
        trace(schedule->provider, OSSL_KDF_NAME_TLS1_3_KDF, "expand");
        return expand(schedule, out, length, input_or(schedule, KEY, (Bytes){0}),
                      input_or(schedule, DATA, (Bytes){0}));
    default:
        return fail(PROV_R_INVALID_MODE);
    }
}

static int get_params(const Schedule *schedule, OSSL_PARAM params[]) {
    OSSL_PARAM *size = OSSL_PARAM_locate(params, OSSL_KDF_PARAM_SIZE);
    return !size ||
           OSSL_PARAM_set_size_t(size, schedule->mode == EVP_KDF_HKDF_MODE_EXTRACT_ONLY ? schedule->hash.size
                                                                                        : SIZE_MAX);
}

static void reset(Schedule *schedule) {
    for (int which = 0; which < INPUT_COUNT; which++)
        clear_input(&schedule->inputs[which]);
    schedule->mode = EVP_KDF_HKDF_MODE_EXTRACT_AND_EXPAND;
    schedule->hash.size = 0;
}

static Schedule *new_schedule(const Provider *provider) {
    Schedule *schedule = OPENSSL_zalloc(sizeof *schedule);
    if (schedule)
        schedule->provider = provider;
    return schedule;
}

static void free_schedule(Schedule *schedule) {
    if (schedule)
        reset(schedule);
    OPENSSL_free(schedule);
}

static Schedule *copy_schedule(const Schedule *schedule) {
    Schedule *copy = new_schedule(schedule->provider);
    if (!copy)
        return NULL;
    copy->mode = schedule->mode;
    copy->hash = schedule->hash;
    for (int which = 0; which < INPUT_COUNT; which++) {
        const Input *input = &schedule->inputs[which];
        if (input->data && !set_input(&copy->inputs[which], input->data, input->length)) {
            free_schedule(copy);
            return NULL;
        }
    }
    return copy;
}

static const OSSL_PARAM *settable_params(void *schedule, void *provider) {
    (void)schedule, (void)provider;
    return settable;
}

static const OSSL_PARAM *gettable_params(void *schedule, void *provider) {
    (void)schedule, (void)provider;
    static const OSSL_PARAM types[] = {OSSL_PARAM_size_t(OSSL_KDF_PARAM_SIZE, NULL), OSSL_PARAM_END};
    return types;
}

static const OSSL_DISPATCH functions[] = {
    FUNCTION(KDF_NEWCTX, new_schedule),
    FUNCTION(KDF_DUPCTX, copy_schedule),
    FUNCTION(KDF_FREECTX, free_schedule),
    FUNCTION(KDF_RESET, reset),
    FUNCTION(KDF_DERIVE, derive),
    FUNCTION(KDF_SET_CTX_PARAMS, set_params),
    FUNCTION(KDF_SETTABLE_CTX_PARAMS, settable_params),
    FUNCTION(KDF_GET_CTX_PARAMS, get_params),
    FUNCTION(KDF_GETTABLE_CTX_PARAMS, gettable_params),
    OSSL_DISPATCH_END,
};

const OSSL_ALGORITHM key_derivations[] = {{OSSL_KDF_NAME_TLS1_3_KDF, PROPERTIES, functions, NULL}, {0}};
