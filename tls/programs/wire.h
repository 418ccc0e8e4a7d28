// The buffers between OpenSSL and a socket. OpenSSL never touches the socket itself, so a flight leaves in
// one write and many records come in one read.
#pragma once

#include <openssl/bio.h>
#include <stddef.h>

typedef struct {
    unsigned char *bytes;
    size_t start, end, capacity;
} Buffer;

typedef struct {
    Buffer in, out;
    size_t wanted; // by OpenSSL, when it last found `in` empty
    size_t taken;  // by OpenSSL, since this was last cleared
} Wire;

// Makes room for `count` more bytes after `end`.
void buffer_reserve(Buffer *buffer, size_t count);
BIO *wire_bio(Wire *wire);
void wire_release(Wire *wire);
