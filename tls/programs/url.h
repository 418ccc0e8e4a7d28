// An https URL.
#pragma once

#include <stdbool.h>

enum { MAX_URL_BYTES = 4096 };

typedef struct {
    char host[MAX_URL_BYTES];           // an IPv6 address loses its brackets
    char authority[MAX_URL_BYTES + 8];  // HOST:PORT
    char host_field[MAX_URL_BYTES + 8]; // the same without the default port
    char target[MAX_URL_BYTES + 2];     // the path and the query
    bool host_is_address;
} Url;

// Ends the program on wrong input.
void url_parse(Url *url, const char *text);
