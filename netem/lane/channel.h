// The socket to the caller. A plan comes in and a report goes out, both as named entries.
// supervisor.py is the other end and gives the format.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CHANNEL_FD = 3 };

typedef struct plan_entry {
    const char *name;
    char *value; // followed by a zero byte
    size_t size;
    struct plan_entry *next;
} entry;

void plan_receive(void);
// The first entry of this name that follows `after`, or the first of all if that is null.
const entry *plan_find(const char *name, const entry *after);
const entry *plan_require(const char *name);
int64_t plan_number(const char *name);

#define FOR_EACH_ENTRY(item, name)                                                                           \
    for (const entry *(item) = plan_find(name, NULL); (item); (item) = plan_find(name, item))

void report(const char *name, const void *value, size_t size);
void report_number(const char *name, int64_t value);
void report_file(const char *name, int fd);
