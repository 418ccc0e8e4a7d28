// The CPU time of a connection, step by step: measured, or drawn from a model and charged by sleeping.
// System calls are left out, so that both ways cover the same work.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A step is what an end does about one message from its peer, its answer included.
typedef enum {
    STEP_START,
    STEP_HELLO,
    STEP_SECOND_HELLO,
    STEP_EXTENSIONS,
    STEP_CERTIFICATE_REQUEST,
    STEP_CERTIFICATE,
    STEP_CERTIFICATE_VERIFY,
    STEP_END_OF_EARLY_DATA,
    STEP_FINISHED,
    STEP_TICKETS,
    STEP_RECORDS, // application data
    STEP_COUNT
} Step;
extern const char *const STEP_NAMES[STEP_COUNT];

enum { MAX_QUANTILES = 256 };

typedef struct {
    size_t count[STEP_COUNT];
    double quantiles_ns[STEP_COUNT][MAX_QUANTILES]; // equally likely; STEP_RECORDS holds the fixed part
    double byte_ns;                                 // of application data
} CpuModel;

typedef struct {
    double slowdown; // 0: no time is counted
    uint64_t seed;   // picks each step's time from a model, so that all arms get the same quantile
} CpuSetting;

typedef struct {
    const CpuModel *model; // NULL: measure
    double slowdown;
    uint64_t seed;
    Step step;
    unsigned steps_charged; // a bit each
    bool running;
    int64_t mark_ns; // of the thread's CPU clock
    double owed_ns;  // charged and not yet slept
    double spent_ns[STEP_COUNT];
} Cpu;

// Each line of the file has a step's name and its quantiles, or "byte" and one time. The caller frees.
CpuModel *cpu_model_read(const char *path);
// Unrelated numbers from one seed, for each `number` from 1.
uint64_t split_seed(uint64_t seed, uint64_t number);
// For one of several connections at once, numbered from 0. The first keeps the seed.
CpuSetting cpu_setting_among(CpuSetting first, size_t number);
Cpu cpu_create(const CpuModel *model, CpuSetting setting);

// Time counts between cpu_resume and cpu_pause.
void cpu_resume(Cpu *cpu);
void cpu_pause(Cpu *cpu);
// Measured time goes to this step from now on. A model charges for it only once it is entered.
void cpu_expect(Cpu *cpu, Step step);
void cpu_enter(Cpu *cpu, Step step);
void cpu_count_bytes(Cpu *cpu, size_t count);
// Pauses and sleeps off what is owed. Call before touching the network.
void cpu_settle(Cpu *cpu);
// The time at which the work so far is complete.
int64_t cpu_finish_time_ns(Cpu *cpu);
double cpu_total_ns(const Cpu *cpu);
