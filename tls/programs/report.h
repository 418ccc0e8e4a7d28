// JSON lines on standard output. Each is one write, so a killed program loses no finished connection. With
// --shortcuts, those of small connections, which are soon made again, are written several at a time.
#pragma once

#include "connection.h"

// Call before anything is printed.
void report_set_up(void);

// Opens the object with what both ends know. The caller may add members before report_end.
void report_begin(const Connection *connection, int port, int retransmits);
void report_text(const char *name, const char *text); // NULL gives null
void report_count(const char *name, int64_t count);
void report_flag(const char *name, bool flag);
void report_ms(const char *name, int64_t duration_ns); // a negative one gives null
void report_string(const char *text);
void report_end(const Connection *connection, int64_t body_bytes);
