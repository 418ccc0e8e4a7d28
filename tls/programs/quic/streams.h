// QUIC's streams, joined to nghttp3.
#pragma once

#include "quic.h"

void streams_prepare(QuicSetup *setup, Role role);
// Starts HTTP/3 if it has not started. Returns false on failure.
bool streams_start(Quic *quic);
// Fills one datagram. Returns its size, 0 if nothing may be sent, or ngtcp2's error.
ngtcp2_ssize streams_write(Quic *quic, uint8_t *datagram, size_t capacity, ngtcp2_tstamp time);
// Lets the peer send as much again.
void streams_consume(Quic *quic, int64_t stream, size_t count);
nghttp3_nv streams_field(const char *name, const char *value);
