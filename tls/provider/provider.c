// The provider's entry point, parameters and trace. It calls nothing that OpenSSL 3.0 lacks.
#include "provider.h"

#include "operations/operations.h"
#include "schemes/liboqs.h"
#include "schemes/scheme.h"

#include <errno.h>
#include <fcntl.h>
#include <lb25519.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/obj_mac.h>
#include <openssl/params.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRACE_VARIABLE "LASTBYTE_PROVIDER_TRACE"
#define PARAM_FALCON "falcon"
#define PARAM_CURVE_BACKEND "curve-backend"
#define PARAM_KECCAK_BACKEND "keccak-backend"
#define PARAM_LIBOQS_VERSION "liboqs-version"

void trace(const Provider *provider, const char *algorithm, const char *operation) {
    if (provider->trace_file >= 0)
        dprintf(provider->trace_file, "%s %s\n", algorithm, operation);
}

static const OSSL_ALGORITHM *unless_falcon(const Provider *provider, const OSSL_ALGORITHM *table) {
    while (!provider->with_falcon && table->algorithm_names && !strcmp(table->algorithm_names, FALCON_NAMES))
        table++;
    return table;
}

static const OSSL_ALGORITHM *query_operation(const Provider *provider, int operation, int *no_store) {
    *no_store = 0;
    switch (operation) {
    case OSSL_OP_KEYMGMT:
        return unless_falcon(provider, key_managers);
    case OSSL_OP_KEYEXCH:
        return key_exchanges;
    case OSSL_OP_KEM:
        return kems;
    case OSSL_OP_SIGNATURE:
        return unless_falcon(provider, signatures);
    case OSSL_OP_KDF:
        return key_derivations;
    case OSSL_OP_MAC:
        return macs;
    case OSSL_OP_DECODER:
        return unless_falcon(provider, decoders);
    case OSSL_OP_ENCODER:
        return provider->with_falcon ? encoders : NULL;
    default:
        return NULL;
    }
}

static const OSSL_PARAM *gettable_params(void *provider) {
    (void)provider;
    static const OSSL_PARAM types[] = {
        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_NAME, NULL, 0),
        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_VERSION, NULL, 0),
        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_BUILDINFO, NULL, 0),
        OSSL_PARAM_int(OSSL_PROV_PARAM_STATUS, NULL),
        OSSL_PARAM_utf8_ptr(PARAM_CURVE_BACKEND, NULL, 0),
        OSSL_PARAM_utf8_ptr(PARAM_KECCAK_BACKEND, NULL, 0),
        OSSL_PARAM_utf8_ptr(PARAM_LIBOQS_VERSION, NULL, 0),
        OSSL_PARAM_END,
    };
    return types;
}

static bool set_text(OSSL_PARAM params[], const char *name, const char *value) {
    OSSL_PARAM *param = OSSL_PARAM_locate(params, name);
    return !param || OSSL_PARAM_set_utf8_ptr(param, value);
}

static int get_params(const Provider *provider, OSSL_PARAM params[]) {
    OSSL_PARAM *status = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_STATUS);
    return (!status || OSSL_PARAM_set_int(status, 1)) && set_text(params, OSSL_PROV_PARAM_NAME, "lastbyte") &&
           set_text(params, OSSL_PROV_PARAM_VERSION, LASTBYTE_VERSION) &&
           set_text(params, OSSL_PROV_PARAM_BUILDINFO, provider->build_info) &&
           set_text(params, PARAM_CURVE_BACKEND, lb25519_backend()) &&
           set_text(params, PARAM_KECCAK_BACKEND, liboqs_keccak_name()) &&
           set_text(params, PARAM_LIBOQS_VERSION, OQS_version());
}

static void tear_down(Provider *provider) {
    if (provider->trace_file >= 0)
        close(provider->trace_file);
    EC_GROUP_free(provider->p256);
    EC_GROUP_free(provider->p384);
    OSSL_LIB_CTX_free(provider->library);
    OPENSSL_free(provider);
}

static bool open_trace(Provider *provider) {
    const char *path = secure_getenv(TRACE_VARIABLE);
    if (!path || !*path)
        return true;
    provider->trace_file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (provider->trace_file < 0)
        ERR_raise_data(ERR_LIB_SYS, errno, "cannot open %s, which " TRACE_VARIABLE " names", path);
    return provider->trace_file >= 0;
}

static bool meet_host(Provider *provider, const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *host) {
    const char *version = NULL, *falcon = NULL;
    OSSL_PARAM params[] = {OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_CORE_VERSION, &version, 0),
                           OSSL_PARAM_utf8_ptr(PARAM_FALCON, &falcon, 0), OSSL_PARAM_END};
    for (const OSSL_DISPATCH *function = host; function->function_id; function++) {
        if (function->function_id == OSSL_FUNC_CORE_GET_PARAMS)
            OSSL_FUNC_core_get_params(function)(core, params);
        if (function->function_id == OSSL_FUNC_BIO_READ_EX)
            provider->read_input = OSSL_FUNC_BIO_read_ex(function);
    }
    provider->host_has_ml_dsa = version && strverscmp(version, "3.5") >= 0;
    provider->with_falcon = falcon && strcmp(falcon, "1") == 0;
    provider->library = OSSL_LIB_CTX_new_child(core, host);
    return provider->library;
}

// X.509 finds a signature's algorithm by its OID.
static bool register_falcon(const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *host) {
    OSSL_FUNC_core_obj_create_fn *create = NULL;
    OSSL_FUNC_core_obj_add_sigid_fn *add_signature = NULL;
    for (const OSSL_DISPATCH *function = host; function->function_id; function++) {
        if (function->function_id == OSSL_FUNC_CORE_OBJ_CREATE)
            create = OSSL_FUNC_core_obj_create(function);
        if (function->function_id == OSSL_FUNC_CORE_OBJ_ADD_SIGID)
            add_signature = OSSL_FUNC_core_obj_add_sigid(function);
    }
    return create && add_signature && create(core, FALCON_512_OID, falcon_512.name, falcon_512.name) &&
           add_signature(core, FALCON_512_OID, "", FALCON_512_OID);
}

static bool load_curves(Provider *provider) {
    provider->p256 = EC_GROUP_new_by_curve_name_ex(provider->library, NULL, NID_X9_62_prime256v1);
    provider->p384 = EC_GROUP_new_by_curve_name_ex(provider->library, NULL, NID_secp384r1);
    return provider->p256 && provider->p384;
}

__attribute__((visibility("default"))) int OSSL_provider_init(const OSSL_CORE_HANDLE *core,
                                                              const OSSL_DISPATCH *host,
                                                              const OSSL_DISPATCH **functions,
                                                              void **context) {
    static const OSSL_DISPATCH provider_functions[] = {
        FUNCTION(PROVIDER_QUERY_OPERATION, query_operation),
        FUNCTION(PROVIDER_GET_CAPABILITIES, get_capabilities),
        FUNCTION(PROVIDER_GETTABLE_PARAMS, gettable_params),
        FUNCTION(PROVIDER_GET_PARAMS, get_params),
        FUNCTION(PROVIDER_TEARDOWN, tear_down),
        OSSL_DISPATCH_END,
    };
    Provider *provider = OPENSSL_zalloc(sizeof *provider);
    if (!provider)
        return 0;
    provider->trace_file = -1;
    if (!open_trace(provider) || !meet_host(provider, core, host) || !load_curves(provider) ||
        (provider->with_falcon && !register_falcon(core, host))) {
        tear_down(provider);
        return 0;
    }
    liboqs_start();
    snprintf(provider->build_info, sizeof provider->build_info, "curve back end %s, liboqs %s, Keccak %s",
             lb25519_backend(), OQS_version(), liboqs_keccak_name());
    *functions = provider_functions;
    *context = provider;
    return 1;
}
