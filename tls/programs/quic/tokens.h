// The tokens by which a client shows that its address is its own (RFC 9000, 8.1). They last for one process.
#pragma once

#include "guest.h"

// Returns its size, or 0 on failure. One that is given over a Unix socket is good from any address.
size_t tokens_for_next_visit(uint8_t token[NGTCP2_CRYPTO_MAX_REGULAR_TOKENLEN], const Address *client);
// Returns the size of the Retry packet, or 0 on failure.
size_t tokens_write_retry(uint8_t *datagram, size_t capacity, const ngtcp2_pkt_hd *header,
                          const Address *client);
// Fills in the rest of an admission from its header.
void tokens_check(Admission *admission, const Address *client);
