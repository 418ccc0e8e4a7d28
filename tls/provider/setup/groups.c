#include "groups.h"

#include <string.h>
#include <strings.h>

#define DEFAULT_CONTEXT "system_default"
#define GROUPS_BEFORE_3_5 "X25519:P-256:X448:P-521:P-384:ffdhe2048:ffdhe3072:ffdhe4096:ffdhe6144:ffdhe8192"

// The last command that sets the groups decides. libssl ignores a name up to its first dot.
static const char *allowed_groups(const Host *host, const char *commands) {
    const char *groups = GROUPS_BEFORE_3_5;
    const CONF_VALUE *entry;
    for (int i = 0; (entry = host_entry(host, commands, i)); i++) {
        const char *dot = strchr(entry->name, '.'), *command = dot ? dot + 1 : entry->name;
        if (strcasecmp(command, "Groups") == 0 || strcasecmp(command, "Curves") == 0)
            groups = entry->value;
        // This one holds servers alone to one curve, which a later list would undo.
        if (strcasecmp(command, "ECDHParameters") == 0 && !strcasestr(entry->value, "auto"))
            groups = "";
    }
    return groups;
}

static void copy_section(Addition *addition, const Host *host, const char *section) {
    const CONF_VALUE *entry;
    for (int i = 0; (entry = host_entry(host, section, i)); i++)
        addition_assign(addition, entry->name, entry->value, "");
}

bool prefer_hybrid(const Host *host, const char *contexts) {
    const char *commands = host_value(host, contexts, DEFAULT_CONTEXT);
    const char *groups = allowed_groups(host, commands);
    if (!strcasestr(groups, "X25519") || strcasestr(groups, "MLKEM"))
        return true;

    // ssl_conf replaces all contexts when it runs again, so the named ones are copied too.
    Addition addition;
    if (!addition_open(&addition))
        return false;
    fputs("ssl_conf = contexts\n", addition.stream);
    const CONF_VALUE *context;
    for (int i = 0; (context = host_entry(host, contexts, i)); i++) {
        fprintf(addition.stream, "[contexts]\n%s = named_%d\n[named_%d]\n", context->name, i, i);
        copy_section(&addition, host, context->value);
    }
    fputs("[contexts]\n" DEFAULT_CONTEXT " = with_hybrid\n[with_hybrid]\n", addition.stream);
    copy_section(&addition, host, commands);
    addition_assign(&addition, "lastbyte.Groups", HYBRID ":", groups);
    return addition_apply(&addition, host);
}
