/* The probe runs library functions for the Python tests, natively or under qemu. */
#ifndef PROBE_H
#define PROBE_H

#include "backend.h"

typedef struct {
    const char *name;
    const uint8_t *input;
    size_t length;
} probe_request;

bool probe_asks_for(const probe_request *request, const char *name);
void probe_reply(const void *bytes, size_t length);

/* Returns false if the request names no operation of the field. */
typedef bool probe_field(const probe_request *request);

#endif
