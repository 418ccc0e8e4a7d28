// A key's DER, which is a fixed header and then the key's bytes.
#ifndef LASTBYTE_KEY_FILE_H
#define LASTBYTE_KEY_FILE_H

#include "schemes/scheme.h"

#define MAX_HEADER_BYTES 32
#define MAX_KEY_BYTES 2592

// Both return the header's length: of a SubjectPublicKeyInfo, and of a PrivateKeyInfo.
size_t write_public_header(uint8_t header[MAX_HEADER_BYTES], const Scheme *scheme);
size_t write_private_header(uint8_t header[MAX_HEADER_BYTES], const Scheme *scheme);

// Which of the two a decoder or an encoder is asked for.
int selects_public_key(void *provider, int selection);
int selects_private_key(void *provider, int selection);

#endif
