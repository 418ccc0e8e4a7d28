// PEM files, which may hold other text and other blocks too. Any fault ends the program.
#pragma once

#include <openssl/x509.h>
#include <stdbool.h>

#include "library.h"

// Returns at least one certificate.
STACK_OF(X509) * pem_read_certificates(const Library *library, const char *flag, const char *path);
// Whether a certificate in the file has Falcon's OID. A pipe can be read only once, so it is passed over.
bool pem_has_falcon(const char *flag, const char *path);
EVP_PKEY *pem_read_key(const Library *library, const char *path);
