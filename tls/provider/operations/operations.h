// The tables of algorithms that the provider offers, one for each of OpenSSL's operations.
#ifndef LASTBYTE_OPERATIONS_H
#define LASTBYTE_OPERATIONS_H

#include <openssl/core.h>

#define PROPERTIES "provider=lastbyte"

extern const OSSL_ALGORITHM key_managers[], key_exchanges[], kems[], signatures[], key_derivations[], macs[],
    decoders[], encoders[];

#endif
