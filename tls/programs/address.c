#include "address.h"

#include <arpa/inet.h>
#include <err.h>
#include <netdb.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "process.h"

static Address local_address(const char *path) {
    Address address = {.local.sun_family = AF_UNIX, .size = sizeof address.local};
    size_t size = strlen(path) + 1;
    if (size > sizeof address.local.sun_path)
        errx(EXIT_BAD_INPUT, "%s is too long for a socket: give a relative path", path);
    memcpy(address.local.sun_path, path, size);
    return address;
}

static bool is_port(const char *text) {
    return *text && !text[strspn(text, "0123456789")] && strtol(text, NULL, 10) <= UINT16_MAX;
}

size_t address_resolve(const char *text, Address found[MAX_ADDRESSES]) {
    if (text[0] == '/' || strncmp(text, "./", 2) == 0) {
        *found = local_address(text);
        return 1;
    }
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    int host_size = colon ? (int)(colon - text) : 0;
    int bracket = host_size > 2 && text[0] == '[' && text[host_size - 1] == ']';
    if (!is_port(port))
        errx(EXIT_BAD_INPUT, "%s has no port from 0 to 65535: write one such as localhost:4433", text);
    char host[NI_MAXHOST] = "127.0.0.1";
    if (host_size > 0)
        snprintf(host, sizeof host, "%.*s", host_size - 2 * bracket, text + bracket);
    struct addrinfo *list, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int fault = getaddrinfo(host, port, &hints, &list);
    if (fault)
        errx(EXIT_BAD_INPUT, "cannot find the host in %s (%s): check its name", text, gai_strerror(fault));
    size_t count = 0;
    for (const struct addrinfo *entry = list; entry && count < MAX_ADDRESSES;
         entry = entry->ai_next, count++) {
        memcpy(&found[count], entry->ai_addr, entry->ai_addrlen);
        found[count].size = entry->ai_addrlen;
    }
    freeaddrinfo(list);
    return count;
}

Address address_choose(const char *text) {
    Address found[MAX_ADDRESSES] = {0};
    size_t count = address_resolve(text, found);
    for (size_t i = 0; i < count; i++)
        if (found[i].any.sa_family == AF_INET)
            return found[i];
    return found[0];
}

void address_format(const Address *address, char text[ADDRESS_TEXT_BYTES]) {
    char host[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_INET)
        snprintf(text, ADDRESS_TEXT_BYTES, "%s:%d",
                 inet_ntop(AF_INET, &address->ipv4.sin_addr, host, sizeof host), address_port(address));
    else if (address->any.sa_family == AF_INET6)
        snprintf(text, ADDRESS_TEXT_BYTES, "[%s]:%d",
                 inet_ntop(AF_INET6, &address->ipv6.sin6_addr, host, sizeof host), address_port(address));
    else
        snprintf(text, ADDRESS_TEXT_BYTES, "%s", address->local.sun_path);
}

bool address_is_tcp(const Address *address) {
    return address->any.sa_family != AF_UNIX;
}

int address_port(const Address *address) {
    if (!address_is_tcp(address))
        return 0;
    return ntohs(address->any.sa_family == AF_INET ? address->ipv4.sin_port : address->ipv6.sin6_port);
}
