// A configuration module (config(5)) that adds the provider to whatever the configuration has set up so far.
// Plain lines cannot: they replace a setting rather than extend it, and one file is read by programs on
// different versions of OpenSSL, whose group lists differ in syntax and in their defaults.
#include "groups.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define PREFERENCE "?provider=lastbyte"

static bool find_own_folder(char folder[PATH_MAX]) {
    Dl_info place;
    if (!dladdr(find_own_folder, &place) || !realpath(place.dli_fname, folder))
        return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

// OPENSSL_MODULES names one folder only. Where that is ours, it hides `legacy` and the other providers.
static bool uncover_other_providers(const Host *host, const char *own_folder) {
    const char *named = secure_getenv("OPENSSL_MODULES");
    char folder[PATH_MAX];
    return !named || !realpath(named, folder) || strcmp(folder, own_folder) != 0 ||
           host->OSSL_PROVIDER_set_default_search_path(host->library,
                                                       host->OPENSSL_info(OPENSSL_INFO_MODULES_DIR));
}

// The section that one of OpenSSL's modules last ran with. Its name may have a suffix after a dot.
static const char *section_of(const Host *host, const char *module) {
    const char *modules = host_value(host, "default", "openssl_conf"), *section = NULL;
    const CONF_VALUE *entry;
    for (int i = 0; (entry = host_entry(host, modules, i)); i++)
        if (strcspn(entry->name, ".") == strlen(module) && strncmp(entry->name, module, strlen(module)) == 0)
            section = entry->value;
    return section;
}

// Asking for `default` also activates it, where the configuration has chosen no providers.
static bool policy_admits_us(const Host *host, const char *properties) {
    return !strcasestr(properties, "provider") &&
           !host->EVP_default_properties_is_fips_enabled(host->library) &&
           host->OSSL_PROVIDER_available(host->library, "default");
}

static bool load_provider(const Host *host, const char *folder, const char *properties) {
    Addition addition;
    if (!addition_open(&addition))
        return false;
    fputs("providers = providers\nalg_section = algorithms\n"
          "[providers]\nlastbyte = ours\n[ours]\nactivate = 1\n",
          addition.stream);
    addition_assign(&addition, "module", folder, "/lastbyte.so");
    fputs("[algorithms]\n", addition.stream);
    addition_assign(&addition, "default_properties", properties, *properties ? "," PREFERENCE : PREFERENCE);
    return addition_apply(&addition, host);
}

static bool has_hybrid(const Host *host, const char *properties) {
    host->ERR_set_mark();
    EVP_KEYMGMT *manager = host->EVP_KEYMGMT_fetch(host->library, HYBRID, properties);
    bool found = manager;
    host->EVP_KEYMGMT_free(manager);
    host->ERR_pop_to_mark();
    return found;
}

// OpenSSL looks for the name OPENSSL_init, which its headers declare as another function.
__attribute__((visibility("default"))) int set_up(CONF_IMODULE *module,
                                                  const CONF *configuration) __asm__("OPENSSL_init");

int set_up(CONF_IMODULE *module, const CONF *configuration) {
    Host host;
    // A program with an OpenSSL linked into it, or an older one, goes on as it was.
    if (!host_find(&host, __builtin_return_address(0), configuration))
        return 1;
    char folder[PATH_MAX];
    if (!find_own_folder(folder) || !uncover_other_providers(&host, folder))
        return 0;
    if (host_value(&host, host.CONF_imodule_get_value(module), "only_uncover_providers"))
        return 1;

    const char *properties = host_value(&host, section_of(&host, "alg_section"), "default_properties");
    properties = properties ? properties : "";
    if (!policy_admits_us(&host, properties))
        return 1;
    if (!load_provider(&host, folder, properties))
        return 0;
    // An OpenSSL that knows the hybrid offers it already, unless the policy leaves it out on purpose.
    return has_hybrid(&host, "provider=default") || !has_hybrid(&host, NULL) ||
           prefer_hybrid(&host, section_of(&host, "ssl_conf"));
}
