#include "groups.h"

#include <ctype.h>
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "process.h"

#define GROUP(...) {__VA_ARGS__},
const Group GROUPS[GROUP_COUNT] = {ALL_GROUPS(GROUP)};

static bool same_name(const char *left, const char *right) {
    for (;; left++, right++) {
        left += strspn(left, "-_");
        right += strspn(right, "-_");
        if (tolower((unsigned char)*left) != tolower((unsigned char)*right))
            return false;
        if (!*left)
            return true;
    }
}

const Group *group_find(const char *name) {
    for (const Group *group = GROUPS; group < GROUPS + GROUP_COUNT; group++)
        if (same_name(name, group->name) || same_name(name, group->openssl_name))
            return group;
    return NULL;
}

static const char *successor_of_draft(const char *name) {
    if (strstr(name, "25519"))
        return "X25519MLKEM768";
    if (strstr(name, "256"))
        return "SecP256r1MLKEM768";
    if (strstr(name, "384"))
        return "SecP384r1MLKEM1024";
    if (strstr(name, "512"))
        return "ML-KEM-512";
    return strstr(name, "1024") ? "ML-KEM-1024" : "ML-KEM-768";
}

const Group *group_parse(const char *flag, const char *name) {
    const Group *group = group_find(name);
    if (group)
        return group;
    if (strcasestr(name, "kyber"))
        errx(EXIT_BAD_INPUT, "%s %s is a draft's name: write its successor, %s", flag, name,
             successor_of_draft(name));
    char choices[32 * GROUP_COUNT], *end = choices;
    for (int i = 0; i < GROUP_COUNT; i++)
        end += sprintf(end, " %s", GROUPS[i].name);
    errx(EXIT_BAD_INPUT, "%s %s is unknown: choose from%s", flag, name, choices);
}
