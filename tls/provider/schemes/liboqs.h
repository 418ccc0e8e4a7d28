// Connects liboqs to the provider's entropy and to its Keccak.
#ifndef LASTBYTE_LIBOQS_H
#define LASTBYTE_LIBOQS_H

#include <oqs/oqs.h>
#include <stdbool.h>

void liboqs_start(void);
const char *liboqs_keccak_name(void);

// liboqs draws entropy through a callback that cannot fail. So the caller draws it first and lends it to
// this thread's next call, which also gives keys from seeds and deterministic signatures.
void liboqs_lend_entropy(const uint8_t *entropy, size_t length);
// Whether that call succeeded and took exactly what it was lent.
bool liboqs_succeeded(OQS_STATUS status);

// liboqs leaves unpacked private keys and masks in its dead stack frames.
void liboqs_wipe_stack(size_t bytes);

#endif
