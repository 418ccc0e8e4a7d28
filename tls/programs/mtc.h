// Merkle Tree Certificates in TLS: the trust_anchors extension, the server's choice and the client's check.
#pragma once

#include <openssl/ssl.h>

#include "library.h"
#include "options.h"

// Both leave `tls` alone unless the certificates are of this kind, and end the program on wrong input.
// Call this one before `leaf` is given to `tls`.
void mtc_serve(SSL_CTX *tls, const Library *library, const ArmOptions *arm, X509 *leaf);
// Takes the Merkle Tree CAs and their cosigners out of `trusted`.
void mtc_ask(SSL_CTX *tls, const Library *library, const ArmOptions *arm, STACK_OF(X509) * trusted);
// Whether mtc_ask has taken over the check of the peer's chain.
bool mtc_is_asked(const SSL_CTX *tls);

// Why the peer's proof was refused, or NULL.
const char *mtc_refusal(const SSL *ssl);
// "x509", "mtc-standalone" or "mtc-landmark". NULL if the peer sent no certificate.
const char *mtc_peer_form(const SSL *ssl);
