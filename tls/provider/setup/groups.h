// OpenSSL before 3.5 offers a provider's group only if the configuration lists it.
#ifndef LASTBYTE_GROUPS_H
#define LASTBYTE_GROUPS_H

#include "host.h"

#define HYBRID "X25519MLKEM768"

// Puts the hybrid before the default groups, if they include X25519, and keeps every other TLS setting.
// `contexts` is the section that `ssl_conf` names, or NULL.
bool prefer_hybrid(const Host *host, const char *contexts);

#endif
