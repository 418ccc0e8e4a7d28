// Socket addresses.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/un.h>

typedef struct {
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    };
    socklen_t size;
} Address;

enum { ADDRESS_TEXT_BYTES = 128, MAX_ADDRESSES = 8 };

// Takes HOST:PORT, [IPV6]:PORT, a port alone for loopback, or a Unix socket's path that starts with ./ or /.
// Returns how many addresses it found, at least one. Ends the program on wrong input.
size_t address_resolve(const char *text, Address found[MAX_ADDRESSES]);
// One of those: IPv4 if there is such an address, as every client tries that for "localhost".
Address address_choose(const char *text);
void address_format(const Address *address, char text[ADDRESS_TEXT_BYTES]);
bool address_is_tcp(const Address *address);
int address_port(const Address *address); // 0 for a Unix socket
