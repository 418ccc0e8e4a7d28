// System calls that either work or end the lane with a report of the cause.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define NEVER INT64_MAX

// Reports the message under the name `kind`, and exits.
_Noreturn void fail(const char *kind, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Passes on a result that is not negative. Otherwise fails with "cannot ACTION" and errno's text.
int must(long result, const char *action);
void *allocate(size_t size);

bool write_all(int fd, const void *bytes, size_t size);
// Opens `path` with `flags` and writes the bytes. On failure errno says why.
bool write_file(const char *path, int flags, const void *bytes, size_t size);
// Each leaves the start of the file in `text` as a string, which is empty if it cannot be read.
void read_text(int fd, char *text, size_t capacity);
void read_file(const char *path, char *text, size_t capacity);
// An empty file in memory, without a name.
int scratch_file(void);

int64_t clock_ns(clockid_t clock);
int64_t now_ns(void);
// CLOCK_REALTIME less now_ns. It changes only when the wall clock is set.
int64_t wall_clock_lead_ns(void);

static inline int64_t earlier(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t later(int64_t a, int64_t b) {
    return a > b ? a : b;
}
