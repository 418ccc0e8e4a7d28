// OpenSSL's handshake without its records (SSL_set_quic_tls_cbs), joined to ngtcp2's CRYPTO streams.
#pragma once

#include "quic.h"

// With the connection's `early` set, it offers or accepts early data.
void handshake_attach(Quic *quic);
void handshake_release(Quic *quic);
