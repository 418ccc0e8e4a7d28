// Hands to OpenSSL's own code the rare variants that ours lacks, so that loading the provider breaks nothing.
#ifndef LASTBYTE_STOCK_H
#define LASTBYTE_STOCK_H

#include "schemes/scheme.h"

#define STOCK_PROPERTIES "provider!=lastbyte"

// The same key, held by a stock provider.
EVP_PKEY *stock_key(const Key *key);
bool stock_derive_public_key(const Key *key);
bool stock_generate(Key *key, const OSSL_PARAM params[]);

// Stock code passes over a parameter that it does not know, as OpenSSL 3.0 does with Ed25519's `instance`.
// This refuses such a one, and so does stock_generate.
bool stock_signs_with(const Key *key, const OSSL_PARAM params[]);

// `properties` chooses where an algorithm's digests come from. We fetch none, but refuse a query that stock
// code would fail on.
bool stock_meets_properties(const Provider *provider, const char *digest, const OSSL_PARAM params[]);

// Adds to `*kept` a copy of those `params` that `known` names, to read or to replay to stock code later.
bool keep_params(OSSL_PARAM **kept, const OSSL_PARAM params[], const OSSL_PARAM known[]);
void forget_params(OSSL_PARAM **kept);

#endif
