// Spares a program the parsing and checking of a chain that it has already accepted, byte for byte.
// Only for where a model gives the time of that work. The handshake's own signature is checked as ever.
#pragma once

#include <openssl/ssl.h>

typedef struct KnownChain KnownChain;

// All connections of `tls` must check for the same name, at the same fixed time.
KnownChain *known_chain_attach(SSL_CTX *tls);
// Call before OpenSSL works on a connection, with its context's chain or NULL.
void known_chain_expect(const KnownChain *known);
void known_chain_free(KnownChain *known);
