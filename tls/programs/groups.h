// The key exchange groups.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "declared.h"

typedef struct {
    const char *name, *openssl_name;
    bool in_our_provider, classical;
    size_t client_share_bytes;
} Group;

extern const Group GROUPS[GROUP_COUNT]; // the most preferred first

// Letter case and hyphens do not matter. NULL if unknown.
const Group *group_find(const char *name);
// The same for a name that the user gave to `flag`. Ends the program if it is unknown.
const Group *group_parse(const char *flag, const char *name);
