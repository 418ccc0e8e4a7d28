/* Chooses the back end, once. */
#include "backend.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "lb25519.h"

typedef struct {
    const lb_backend *backend;
    bool usable;
} candidate;

enum { MOST_CANDIDATES = 4 };

/* Best first. Places left over are not usable. */
typedef struct {
    candidate at[MOST_CANDIDATES];
} ranking;

extern const lb_backend lb_portable_backend;

#if defined(__x86_64__)
#include <cpuid.h>

extern const lb_backend lb_x86_64_backend, lb_adx_backend, lb_ifma_backend;

static ranking rank_backends(void) {
    /* The built-in also checks that the kernel saves the vector registers. Not every compiler's knows ADX. */
    __builtin_cpu_init();
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
    bool adx = (ebx & bit_ADX) && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
               __builtin_cpu_supports("avx2");
    bool ifma = adx && __builtin_cpu_supports("avx512ifma") && __builtin_cpu_supports("avx512dq") &&
                __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return (ranking){{{&lb_ifma_backend, ifma},
                      {&lb_adx_backend, adx},
                      {&lb_x86_64_backend, true},
                      {&lb_portable_backend, true}}};
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

extern const lb_backend lb_arm64_backend, lb_arm64_karatsuba_backend;

/* Arm's own cores up to Cortex-A77 and Neoverse N1 have part numbers below 0xd40. */
static bool multiplier_is_narrow(void) {
    if (!(getauxval(AT_HWCAP) & HWCAP_CPUID)) {
        return false;
    }
    uint64_t midr = 0;
    __asm__ volatile("mrs %0, midr_el1" : "=r"(midr));
    return (midr >> 24 & 0xff) == 'A' && (midr >> 4 & 0xfff) < 0xd40;
}

static ranking rank_backends(void) {
    return (ranking){{{&lb_arm64_karatsuba_backend, multiplier_is_narrow()},
                      {&lb_arm64_backend, true},
                      {&lb_arm64_karatsuba_backend, true},
                      {&lb_portable_backend, true}}};
}
#else
static ranking rank_backends(void) {
    return (ranking){{{&lb_portable_backend, true}}};
}
#endif

static LB_NOINLINE const lb_backend *choose(void) {
    const char *wanted = getenv("LB25519_BACKEND");
    ranking ranked = rank_backends();
    const lb_backend *best = NULL;
    for (const candidate *c = ranked.at; c < ranked.at + MOST_CANDIDATES; c++) {
        if (c->usable && (!best || (wanted && strcmp(wanted, c->backend->name) == 0))) {
            best = c->backend;
        }
    }
    return best;
}

/* Threads that race here store the same pointer, to constant data. */
const lb_backend *lb_chosen_backend(void) {
    static const lb_backend *_Atomic chosen;
    const lb_backend *backend = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (!backend) {
        backend = choose();
        atomic_store_explicit(&chosen, backend, memory_order_relaxed);
    }
    return backend;
}

const char *lb25519_backend(void) {
    return lb_chosen_backend()->name;
}
