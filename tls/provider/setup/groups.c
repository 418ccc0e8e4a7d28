#include "groups.h"

#include <string.h>
#include <strings.h>

#define DEFAULT_CONTEXT "system_default"
#define GROUPS_BEFORE_3_5 "X25519:P-256:X448:P-521:P-384:ffdhe2048:ffdhe3072:ffdhe4096:ffdhe6144:ffdhe8192"

// libssl ignores a command's name up to its first dot.
static bool gains_hybrid(const CONF_VALUE *entry) {
    const char *dot = strchr(entry->name, '.'), *command = dot ? dot + 1 : entry->name;
    return (strcasecmp(command, "Groups") == 0 || strcasecmp(command, "Curves") == 0) &&
           strcasestr(entry->value, "X25519") && !strcasestr(entry->value, "MLKEM");
}

// Every list is extended where it stands, since the one in force is the last that libssl accepts.
static void copy_commands(Addition *addition, const Host *host, const char *section, bool extend) {
    const CONF_VALUE *entry;
    for (int i = 0; (entry = host_entry(host, section, i)); i++)
        addition_assign(addition, entry->name, extend && gains_hybrid(entry) ? HYBRID ":" : "", entry->value);
}

bool prefer_hybrid(const Host *host, const char *contexts) {
    Addition addition;
    if (!addition_open(&addition))
        return false;
    // ssl_conf replaces all contexts when it runs again, so the named ones are copied too.
    fputs("ssl_conf = contexts\n", addition.stream);
    const CONF_VALUE *context;
    for (int i = 0; (context = host_entry(host, contexts, i)); i++) {
        fprintf(addition.stream, "[contexts]\n%s = named_%d\n[named_%d]\n", context->name, i, i);
        copy_commands(&addition, host, context->value, false);
    }
    fputs("[contexts]\n" DEFAULT_CONTEXT " = with_hybrid\n[with_hybrid]\n", addition.stream);
    addition_assign(&addition, "lastbyte.Groups", HYBRID ":", GROUPS_BEFORE_3_5);
    copy_commands(&addition, host, host_value(host, contexts, DEFAULT_CONTEXT), true);
    return addition_apply(&addition, host);
}
