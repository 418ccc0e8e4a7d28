#include <time.h>

#include "contender.h"

enum { EVICTION_BYTES = 8 << 20, CACHE_LINE_BYTES = 64 };

/* Pushes everything out of the first two levels of cache. */
__attribute__((visibility("default"))) void evict_caches(void) {
    static volatile uint8_t memory[EVICTION_BYTES];
    for (size_t i = 0; i < sizeof memory; i += CACHE_LINE_BYTES) {
        memory[i]++;
    }
}

static double now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* Runs the steps on each job. Returns the time a job, or -1 if a step failed. */
__attribute__((visibility("default"))) double time_jobs_us(operation *const *steps, size_t step_count,
                                                           job *jobs, size_t job_count) {
    int ok = 1;
    now_us();
    double start_us = now_us();
    for (size_t i = 0; i < job_count; i++) {
        for (size_t step = 0; step < step_count; step++) {
            ok &= steps[step](&jobs[i]);
        }
    }
    return ok ? (now_us() - start_us) / (double)job_count : -1;
}
