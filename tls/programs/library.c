#include "library.h"

#include <err.h>
#include <libgen.h>
#include <limits.h>
#include <nghttp3/version.h>
#include <ngtcp2/version.h>
#include <openssl/err.h>
#include <openssl/provider.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "process.h"

static OSSL_PROVIDER *load_our_provider(OSSL_LIB_CTX *context, bool with_falcon) {
    char program[PATH_MAX] = "", folder[PATH_MAX + 32];
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        err(EXIT_FAILURE, "cannot find the provider without /proc/self/exe");
    snprintf(folder, sizeof folder, "%s/../lib/ossl-modules", dirname(program));
    OSSL_PROVIDER_set_default_search_path(context, folder);
    OSSL_PARAM settings[] = {OSSL_PARAM_utf8_string("falcon", with_falcon ? "1" : "0", 1), OSSL_PARAM_END};
    OSSL_PROVIDER *provider = OSSL_PROVIDER_load_ex(context, "lastbyte", settings);
    if (!provider)
        errx(EXIT_FAILURE, "cannot load %s/lastbyte.so (%s): reinstall, or give --provider openssl", folder,
             library_error());
    return provider;
}

void library_start(void) {
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
}

const Library *library_open(const char *provider, bool with_falcon) {
    static Library libraries[3];
    bool ours = strcasecmp(provider, "lastbyte") == 0;
    if (!ours && strcasecmp(provider, "openssl") != 0)
        errx(EXIT_BAD_INPUT, "--provider %s: write lastbyte or openssl", provider);
    if (with_falcon && !ours)
        errx(EXIT_BAD_INPUT, "stock OpenSSL has no Falcon: leave out --provider openssl");
    Library *library = &libraries[ours + with_falcon];
    if (library->context)
        return library;
    library_start();
    library->context = OSSL_LIB_CTX_new();
    library->stock = library->context ? OSSL_PROVIDER_load(library->context, "default") : NULL;
    if (!library->stock)
        errx(EXIT_FAILURE, "cannot start OpenSSL: %s", library_error());
    if (ours) {
        library->ours = load_our_provider(library->context, with_falcon);
        // As the default it also reaches the parts of OpenSSL that pass on no query.
        EVP_set_default_properties(library->context, "?provider=lastbyte");
    }
    return library;
}

void library_require_ours(const Library *library, const char *key_type) {
    EVP_KEYMGMT *manager = EVP_KEYMGMT_fetch(library->context, key_type, NULL);
    if (!manager || EVP_KEYMGMT_get0_provider(manager) != library->ours)
        errx(EXIT_FAILURE, "the lastbyte provider lacks %s: reinstall, or give --provider openssl", key_type);
    EVP_KEYMGMT_free(manager);
}

void library_print_versions(void) {
    const char *liboqs = NULL, *backend = NULL;
    OSSL_PARAM wanted[] = {
        OSSL_PARAM_utf8_ptr("liboqs-version", &liboqs, 0),
        OSSL_PARAM_utf8_ptr("curve-backend", &backend, 0),
        OSSL_PARAM_END,
    };
    if (!OSSL_PROVIDER_get_params(library_open("lastbyte", false)->ours, wanted) || !liboqs || !backend)
        errx(EXIT_FAILURE, "the lastbyte provider does not tell its versions: reinstall");
    printf("{\"openssl\":\"%s\",\"liboqs\":\"%s\",\"ngtcp2\":\"%s\",\"nghttp3\":\"%s\",\"curve_backend\":\"%"
           "s\"}\n",
           OpenSSL_version(OPENSSL_VERSION_STRING), liboqs, NGTCP2_VERSION, NGHTTP3_VERSION, backend);
}

const char *library_error(void) {
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason ? reason : "unknown error";
}
