#include "host.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// dlsym also searches an object's dependencies, where another libcrypto may be.
static void *find_own(void *object, const void *base, const char *name) {
    Dl_info place;
    void *function = dlsym(object, name);
    return function && dladdr(function, &place) && place.dli_fbase == base ? function : NULL;
}

bool host_find(Host *host, const void *caller, const CONF *configuration) {
    Dl_info place;
    void *object = dladdr(caller, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!object)
        return false;
    bool found = true;
#define FIND_FUNCTION(name)                                                                                  \
    host->name = find_own(object, place.dli_fbase, #name);                                                   \
    found = found && host->name;
    HOST_FUNCTIONS(FIND_FUNCTION)
    dlclose(object);
    host->configuration = configuration;
    host->library = found ? host->NCONF_get0_libctx(configuration) : NULL;
    return found;
}

const CONF_VALUE *host_entry(const Host *host, const char *section, int index) {
    const OPENSSL_STACK *entries =
        section ? (const OPENSSL_STACK *)host->NCONF_get_section(host->configuration, section) : NULL;
    return index < host->OPENSSL_sk_num(entries) ? host->OPENSSL_sk_value(entries, index) : NULL;
}

const char *host_value(const Host *host, const char *section, const char *name) {
    const CONF_VALUE *entry;
    for (int i = 0; (entry = host_entry(host, section, i)); i++)
        if (strcmp(entry->name, name) == 0)
            return entry->value;
    return NULL;
}

bool addition_open(Addition *addition) {
    addition->stream = open_memstream(&addition->text, &addition->length);
    return addition->stream && fputs("openssl_conf = modules\n[modules]\n", addition->stream) >= 0;
}

static void write_escaped(FILE *stream, const char *text) {
    for (; *text; text++) {
        if (!isalnum((unsigned char)*text))
            fputc('\\', stream);
        fputc(*text == '\n' ? 'n' : *text, stream);
    }
}

void addition_assign(Addition *addition, const char *name, const char *start, const char *end) {
    fprintf(addition->stream, "%s = ", name);
    write_escaped(addition->stream, start);
    write_escaped(addition->stream, end);
    // Empty quotes keep a last space from being trimmed, and a last backslash from joining two lines.
    fputs("\"\"\n", addition->stream);
}

bool addition_apply(Addition *addition, const Host *host) {
    BIO *input = fclose(addition->stream) == 0 ? host->BIO_new_mem_buf(addition->text, -1) : NULL;
    CONF *parsed = host->NCONF_new_ex(host->library, NULL);
    long bad_line;
    bool ok = input && parsed && host->NCONF_load_bio(parsed, input, &bad_line) > 0 &&
              host->CONF_modules_load(parsed, NULL, 0) > 0;
    host->NCONF_free(parsed);
    host->BIO_free(input);
    free(addition->text);
    return ok;
}
