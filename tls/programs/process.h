// What both programs do to their own process.
#pragma once

#include <stddef.h>

enum { EXIT_BAD_INPUT = 2 };

void process_set_up(void);

// As realloc, but ends the program when memory has run out.
void *resize(void *memory, size_t size);
