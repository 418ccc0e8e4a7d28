// An ECDSA signature and a session ticket differ in length by chance, as DER drops a number's leading zeros.
// A byte can move a packet past a timer or into another segment, so that a seed would not repeat its sample.
// These fill each up to its longest form.
#pragma once

#include <openssl/ssl.h>

// After the key has been set.
void steady_sizes_attach(SSL_CTX *tls);
