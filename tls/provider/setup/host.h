// The libcrypto that is reading the configuration. A process may hold several, so this module links to none.
#ifndef LASTBYTE_HOST_H
#define LASTBYTE_HOST_H

#include <openssl/conf.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <stdbool.h>

#define HOST_FUNCTIONS(X)                                                                                    \
    X(BIO_free)                                                                                              \
    X(BIO_new_mem_buf)                                                                                       \
    X(CONF_imodule_get_value)                                                                                \
    X(CONF_modules_load)                                                                                     \
    X(ERR_pop_to_mark)                                                                                       \
    X(ERR_set_mark)                                                                                          \
    X(EVP_KEYMGMT_fetch)                                                                                     \
    X(EVP_KEYMGMT_free)                                                                                      \
    X(EVP_default_properties_is_fips_enabled)                                                                \
    X(NCONF_free)                                                                                            \
    X(NCONF_get0_libctx)                                                                                     \
    X(NCONF_get_section)                                                                                     \
    X(NCONF_load_bio)                                                                                        \
    X(NCONF_new_ex)                                                                                          \
    X(OPENSSL_info)                                                                                          \
    X(OPENSSL_sk_num)                                                                                        \
    X(OPENSSL_sk_value)                                                                                      \
    X(OSSL_PROVIDER_available)                                                                               \
    X(OSSL_PROVIDER_set_default_search_path)

typedef struct {
#define DECLARE_FUNCTION(name) __typeof__(name) *(name);
    HOST_FUNCTIONS(DECLARE_FUNCTION)
    const CONF *configuration;
    OSSL_LIB_CTX *library;
} Host;

// False unless `caller` is an address in a shared libcrypto of version 3.0 or later.
bool host_find(Host *host, const void *caller, const CONF *configuration);

// A section's entries in order, then NULL. A section that is NULL or missing has none.
const CONF_VALUE *host_entry(const Host *host, const char *section, int index);
// NULL if the section has no such entry.
const char *host_value(const Host *host, const char *section, const char *name);

// More configuration, written as text.
typedef struct {
    FILE *stream;
    char *text;
    size_t length;
} Addition;

// What is written next goes in the section that names the modules to run.
bool addition_open(Addition *addition);
// Writes the line `name = value`, whose value is `start` followed by `end`.
void addition_assign(Addition *addition, const char *name, const char *start, const char *end);
// Runs the addition's modules, and frees it.
bool addition_apply(Addition *addition, const Host *host);

#endif
