// Times in nanoseconds.
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_S INT64_C(1000000000)
#define NS_PER_MS INT64_C(1000000)

// CLOCK_MONOTONIC, which both ends of a lane share.
int64_t now_ns(void);
int64_t thread_cpu_ns(void);
struct timespec to_timespec(int64_t time_ns);
