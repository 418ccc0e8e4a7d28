// A log of the packets at the client's end. It keeps the data at the start of each stream, and the last bytes
// of later segments.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

void wire_open(void);
int wire_fd(void);
void wire_drain(void);
void wire_forget(void);

// These tell of the time since wire_forget.
bool wire_saw_syn(void);
int64_t wire_missed(void);
// After its length in 8 bytes.
void wire_write(FILE *output);
