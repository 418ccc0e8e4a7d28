#include "url.h"

#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "process.h"

static const char SCHEME[] = "https://";

static void check(const char *text) {
    if (strlen(text) >= MAX_URL_BYTES)
        errx(EXIT_BAD_INPUT, "the URL is too long: keep it under %d bytes", MAX_URL_BYTES);
    for (const char *letter = text; *letter; letter++)
        if ((unsigned char)*letter <= ' ' || (unsigned char)*letter > '~')
            errx(EXIT_BAD_INPUT, "the URL has a space or a special character: write it as %%%02X",
                 (unsigned char)*letter);
}

void url_parse(Url *url, const char *text) {
    check(text);
    const char *start = strncasecmp(text, SCHEME, strlen(SCHEME)) == 0 ? text + strlen(SCHEME) : text;
    int size = (int)strcspn(start, "/?#"), bracket = start[0] == '[';
    int host_size = (int)strcspn(start + bracket, bracket ? "]/?#" : ":/?#");
    int port_at = host_size + 2 * bracket;
    bool has_port = port_at < size;
    if (host_size == 0 || port_at > size || memchr(start, '@', (size_t)size) ||
        (has_port && (start[port_at] != ':' || port_at + 1 == size)))
        errx(EXIT_BAD_INPUT, "%s is not an https URL: write one such as https://localhost:4433/bytes/1000",
             text);
    const char *path = start + size;
    snprintf(url->host, sizeof url->host, "%.*s", host_size, start + bracket);
    snprintf(url->host_field, sizeof url->host_field, "%.*s", size, start);
    snprintf(url->authority, sizeof url->authority, "%.*s%s", size, start, has_port ? "" : ":443");
    snprintf(url->target, sizeof url->target, "%s%.*s", *path == '/' ? "" : "/", (int)strcspn(path, "#"),
             path);
    struct in6_addr address;
    url->host_is_address = inet_pton(bracket ? AF_INET6 : AF_INET, url->host, &address) == 1;
}
