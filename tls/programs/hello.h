// The size of a client's ClientHello. An extension that servers ignore fills it up.
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

#include "groups.h"

typedef enum { HELLO_LEAN, HELLO_BROWSER, HELLO_SIZED } HelloKind;

typedef struct {
    HelloKind kind;
    size_t size;       // with the record's header; a browser's ticket comes on top
    size_t bare_bytes; // the same with no filling, server name or ticket
} Hello;

// A GREASE value, which RFC 8701 lets a client send with any contents. OpenSSL keeps RFC 7685's padding
// extension for itself.
enum { HELLO_FILLER_TYPE = 0x4a4a, EXTENSION_HEADER_BYTES = 4 };

// From the value of --client-hello, or NULL. Ends the program on wrong input.
Hello hello_parse(const char *text);
// Call once all else that goes into a ClientHello is set. `shares` are the groups whose shares it sends.
void hello_set_up(Hello *hello, SSL_CTX *tls, const Group *const *shares, int share_count);
// Call once the server's name and the session are set. Ends the program if they do not fit.
void hello_fill(const Hello *hello, SSL *ssl, bool early_data);
