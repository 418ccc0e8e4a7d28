// OpenSSL with our provider or without, and with nothing from the system's configuration.
#pragma once

#include <openssl/types.h>
#include <stdbool.h>

typedef struct {
    OSSL_LIB_CTX *context;
    OSSL_PROVIDER *stock, *ours; // `ours` is NULL for stock code
} Library;

// `provider` is "lastbyte" or "openssl". The result lasts as long as the process.
const Library *library_open(const char *provider, bool with_falcon);
// Ends the program unless our provider is the one that would handle this type of key.
void library_require_ours(const Library *library, const char *key_type);
void library_print_versions(void);
// The first reason in OpenSSL's error queue, which it empties.
const char *library_error(void);

// Must come before any other use of OpenSSL, which would read the machine's configuration.
void library_start(void);
