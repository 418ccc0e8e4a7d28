// The last of what programs write to a pipe, in bounded memory.
#pragma once

#include <stddef.h>
#include <stdio.h>

typedef struct {
    int source, sink;
    size_t size;
    char bytes[2000];
} tail;

void tail_open(tail *self);
// Call when `source` is readable.
void tail_take(tail *self);
void tail_forget(tail *self);
// After its length in 8 bytes.
void tail_write(const tail *self, FILE *output);
