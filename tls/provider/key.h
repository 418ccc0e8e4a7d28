// The life of a Key: its memory, and its way in and out of OSSL_PARAM lists.
#ifndef LASTBYTE_KEY_H
#define LASTBYTE_KEY_H

#include "schemes/scheme.h"

Key *key_new(const Provider *provider, const Scheme *scheme);
Key *key_copy(const Key *key, int selection);
void key_free(Key *key);

// These replace what the key held. A failure leaves it empty.
bool key_generate(Key *key, const uint8_t *entropy);
bool key_set_public(Key *key, Bytes public_key);
bool key_set_private(Key *key, Bytes private_key);
bool key_import(Key *key, int selection, const OSSL_PARAM params[]);

int key_export(const Key *key, int selection, OSSL_CALLBACK *callback, void *argument);

// Leaves `value` alone if the parameter is absent; false if it is there with another type.
bool find_bytes(const OSSL_PARAM params[], const char *name, Bytes *value);

// Fills `entropy` from OpenSSL's private generator.
bool draw_entropy(const Provider *provider, uint8_t entropy[MAX_ENTROPY_BYTES], size_t length);

#endif
