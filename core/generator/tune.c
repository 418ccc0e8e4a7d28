/* The search of tune.py: moves instructions at random, and keeps the order in which the kernel runs fastest.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <x86intrin.h>

enum {
    MOST_INSTRUCTIONS = 1024,
    MOST_BYTES = 15,
    MOST_MOVED = 12,
    PAGE_BYTES = 4096,
    TIMED_TICKS = 15000,
    TRIES_A_WALK = 1000
};

typedef struct {
    int at[MOST_INSTRUCTIONS];
} ordering;

typedef struct {
    uint8_t bytes[MOST_BYTES], length;
    int32_t offset;       /* from the block's start, as assembled */
    int32_t displacement; /* where its distance to a constant is, or 0 */
} instruction;

typedef struct {
    void (*kernel)(void *out, const void *in, uintptr_t third);
    uintptr_t third;
    uint8_t *code; /* of the block, inside the kernel */
    const instruction *instructions;
    const uint8_t *conflicts; /* for each pair, whether they must stay in order */
    int count, calls;
} block;

static uint64_t time_calls(const block *b) {
    static _Alignas(64) uint8_t out[128], in[384];
    _mm_lfence();
    uint64_t start = __rdtsc();
    for (int i = 0; i < b->calls; i++) {
        b->kernel(out, in, b->third ? b->third : (uintptr_t)in);
        _mm_lfence();
    }
    return __rdtsc() - start;
}

/* Writes the block in that order, and times the whole kernel. */
static double ticks(const block *b, const ordering *order) {
    int32_t offset = 0;
    for (int i = 0; i < b->count; i++) {
        instruction moved = b->instructions[order->at[i]];
        if (moved.displacement) {
            int32_t distance = 0;
            memcpy(&distance, moved.bytes + moved.displacement, sizeof distance);
            distance += moved.offset - offset;
            memcpy(moved.bytes + moved.displacement, &distance, sizeof distance);
        }
        memcpy(b->code + offset, moved.bytes, moved.length);
        offset += moved.length;
    }
    time_calls(b);
    uint64_t first = time_calls(b), second = time_calls(b);
    return (double)(first < second ? first : second);
}

static int below(int bound) {
    return (int)(random() % bound);
}

/* Moves one instruction up or down, with those on its way that it must not pass. */
static void move(const block *b, ordering *order) {
    int gap = below(b->count), direction = below(2) ? 1 : -1, distance = 1 + below(below(2) ? 12 : 50);
    int moved[MOST_MOVED] = {order->at[gap]}, count = 1;
    for (int i = gap + direction; distance > 0 && i >= 0 && i < b->count && count < MOST_MOVED;
         i += direction) {
        bool conflict = false;
        for (int j = 0; j < count; j++) {
            conflict |= b->conflicts[moved[j] * b->count + order->at[i]];
        }
        if (conflict) {
            moved[count++] = order->at[i];
        } else {
            order->at[gap] = order->at[i];
            gap += direction;
            distance--;
        }
    }
    for (int j = 0; j < count; j++) {
        order->at[gap + j * direction] = moved[j];
    }
}

static int by_size(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The first order's time over the second's: the middle half of many runs in turn. */
static double share(const block *b, const ordering *first, const ordering *second) {
    enum { RUNS = 64 };
    double ratios[RUNS], total = 0;
    for (int i = 0; i < RUNS; i++) {
        double first_ticks = ticks(b, first);
        ratios[i] = first_ticks / ticks(b, second);
    }
    qsort(ratios, RUNS, sizeof *ratios, by_size);
    for (int i = RUNS / 4; i < RUNS - RUNS / 4; i++) {
        total += ratios[i];
    }
    return 2 * total / RUNS;
}

/* Takes every move that seems no slower, which lets the search cross level ground. */
static void walk(const block *b, ordering *order) {
    double order_ticks = ticks(b, order);
    for (int i = 0; i < TRIES_A_WALK; i++) {
        ordering trial = *order;
        move(b, &trial);
        if (ticks(b, &trial) <= order_ticks) {
            order_ticks = ticks(b, order);
            double trial_ticks = ticks(b, &trial);
            if (trial_ticks <= order_ticks) {
                *order = trial;
                order_ticks = trial_ticks;
            }
        } else if (i % 16 == 0) {
            order_ticks = ticks(b, order);
        }
    }
}

/* Leaves the block in the best order, which it writes to `order`. Returns the new time over the old. */
double improve(block b, int *order, int tries) {
    uint8_t *page = b.code - (uintptr_t)b.code % PAGE_BYTES;
    size_t bytes = (size_t)(b.code - page) + (size_t)b.instructions[b.count - 1].offset + MOST_BYTES;
    if (b.count > MOST_INSTRUCTIONS || mprotect(page, bytes, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
        abort();
    }
    ordering first = {{0}};
    for (int i = 0; i < b.count; i++) {
        first.at[i] = i;
    }
    for (b.calls = 1; ticks(&b, &first) < TIMED_TICKS;) {
        b.calls++;
    }
    ordering best = first, current = first;
    for (int i = 0; i < tries; i += TRIES_A_WALK) {
        walk(&b, &current);
        double ratio = share(&b, &current, &best);
        if (ratio < 0.9995 && share(&b, &current, &best) < 0.9995) {
            best = current;
        } else if (ratio > 1.004) {
            current = best;
        }
    }
    double result = share(&b, &best, &first);
    if (result > 1) {
        best = first;
        result = 1;
    }
    memcpy(order, best.at, (size_t)b.count * sizeof *order);
    ticks(&b, &best);
    return result;
}
