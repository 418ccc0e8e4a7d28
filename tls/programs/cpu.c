#include "cpu.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "deadline.h"
#include "process.h"

// A smaller debt is not worth a system call. It joins the next, and timestamps include it.
#define SHORTEST_SLEEP_NS 5000

const char *const STEP_NAMES[STEP_COUNT] = {
    [STEP_START] = "start",
    [STEP_HELLO] = "hello",
    [STEP_SECOND_HELLO] = "second_hello",
    [STEP_EXTENSIONS] = "extensions",
    [STEP_CERTIFICATE_REQUEST] = "certificate_request",
    [STEP_CERTIFICATE] = "certificate",
    [STEP_CERTIFICATE_VERIFY] = "certificate_verify",
    [STEP_END_OF_EARLY_DATA] = "end_of_early_data",
    [STEP_FINISHED] = "finished",
    [STEP_TICKETS] = "tickets",
    [STEP_RECORDS] = "records",
};

// SplitMix64 (Steele, Lea and Flood, 2014).
uint64_t split_seed(uint64_t seed, uint64_t number) {
    uint64_t bits = seed + number * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

CpuSetting cpu_setting_among(CpuSetting first, size_t number) {
    return (CpuSetting){first.slowdown, number ? split_seed(~first.seed, number) : first.seed};
}

Cpu cpu_create(const CpuModel *model, CpuSetting setting) {
    static const CpuModel FREE;
    return (Cpu){
        .model = setting.slowdown > 0 ? model : &FREE, .slowdown = setting.slowdown, .seed = setting.seed};
}

// Returns how many times the rest of the line holds, or 0 if anything else is there.
static size_t read_times(char *text, double *times_ns, size_t capacity) {
    size_t count = 0;
    for (char *end; count < capacity; text = end, count++) {
        double time_ns = strtod(text, &end);
        if (end == text || !(time_ns >= 0 && time_ns <= 100.0 * NS_PER_S))
            break;
        times_ns[count] = time_ns;
    }
    return text[strspn(text, " \r\n")] ? 0 : count;
}

static bool read_model_line(CpuModel *model, char *line) {
    const char *name = strsep(&line, " ");
    if (!line)
        return false;
    for (Step step = STEP_START; step < STEP_COUNT; step++) {
        if (strcmp(name, STEP_NAMES[step]) == 0) {
            model->count[step] = read_times(line, model->quantiles_ns[step], MAX_QUANTILES);
            return model->count[step] > 0;
        }
    }
    return strcmp(name, "byte") == 0 && read_times(line, &model->byte_ns, 1) == 1;
}

CpuModel *cpu_model_read(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        err(EXIT_BAD_INPUT, "--cpu-model %s", path);
    CpuModel *model = resize(NULL, sizeof *model);
    memset(model->count, 0, sizeof model->count);
    model->byte_ns = 0;
    char *line = NULL;
    size_t capacity = 0;
    for (int number = 1; getline(&line, &capacity, file) > 0; number++)
        if (!read_model_line(model, line))
            errx(EXIT_BAD_INPUT, "--cpu-model %s, line %d: write a step's name and up to %d times in ns",
                 path, number, MAX_QUANTILES);
    free(line);
    fclose(file);
    return model;
}

static void charge(Cpu *cpu, double native_ns) {
    cpu->spent_ns[cpu->step] += native_ns * cpu->slowdown;
    // Measured work has already taken its native time.
    cpu->owed_ns += native_ns * (cpu->model ? cpu->slowdown : cpu->slowdown - 1);
}

static void measure_since_mark(Cpu *cpu) {
    if (!cpu->running)
        return;
    int64_t mark_ns = thread_cpu_ns();
    charge(cpu, (double)(mark_ns - cpu->mark_ns));
    cpu->mark_ns = mark_ns;
}

void cpu_resume(Cpu *cpu) {
    if (cpu->model || cpu->running)
        return;
    cpu->running = true;
    cpu->mark_ns = thread_cpu_ns();
}

void cpu_pause(Cpu *cpu) {
    measure_since_mark(cpu);
    cpu->running = false;
}

void cpu_expect(Cpu *cpu, Step step) {
    if (step != cpu->step)
        measure_since_mark(cpu);
    cpu->step = step;
}

void cpu_enter(Cpu *cpu, Step step) {
    cpu_expect(cpu, step);
    if (!cpu->model || cpu->steps_charged & 1U << step)
        return;
    cpu->steps_charged |= 1U << step;
    size_t count = cpu->model->count[step];
    if (count > 0)
        charge(cpu, cpu->model->quantiles_ns[step][split_seed(cpu->seed, 1 + step) % count]);
}

void cpu_count_bytes(Cpu *cpu, size_t count) {
    cpu_enter(cpu, STEP_RECORDS);
    if (cpu->model)
        charge(cpu, cpu->model->byte_ns * (double)count);
}

void cpu_settle(Cpu *cpu) {
    cpu_pause(cpu);
    if (cpu->owed_ns < SHORTEST_SLEEP_NS)
        return;
    struct timespec left = to_timespec((int64_t)cpu->owed_ns);
    while (nanosleep(&left, &left) != 0 && !deadline_passed())
        continue;
    cpu->owed_ns = 0;
}

int64_t cpu_finish_time_ns(Cpu *cpu) {
    measure_since_mark(cpu);
    return now_ns() + (int64_t)cpu->owed_ns;
}

double cpu_total_ns(const Cpu *cpu) {
    double total_ns = 0;
    for (Step step = STEP_START; step < STEP_COUNT; step++)
        total_ns += cpu->spent_ns[step];
    return total_ns;
}
