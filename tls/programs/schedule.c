#include "schedule.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "declared.h"
#include "process.h"

CpuSetting unscheduled_cpu(const Options *options) {
    static uint64_t connections;
    return (CpuSetting){options->slowdown, split_seed((uint64_t)options->seed, ++connections)};
}

// Reads the line's next number, or gives -1 if there is none from 0 to `most`.
static int64_t take_number(char **line, int64_t most) {
    char *start = *line;
    int64_t number = strtoll(start, line, 10);
    return *line > start && number >= 0 && number <= most ? number : -1;
}

static double take_slowdown(char **line) {
    char *start = *line;
    double slowdown = strtod(start, line);
    return *line > start && slowdown >= 0 && slowdown <= MOST_CLIENT_SLOWDOWN ? slowdown : -1;
}

static bool is_blank(const char *text) {
    return strspn(text, " \r\n") == strlen(text);
}

static bool take_cpu(char **line, const Options *options, Appointment *appointment) {
    int64_t seed = take_number(line, INT64_MAX);
    double client = take_slowdown(line), server = take_slowdown(line);
    double slowdown = options->role == CLIENT ? client : server;
    appointment->cpu = (CpuSetting){slowdown, split_seed((uint64_t)seed, 1 + options->role)};
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): read_line has held it to the count
    bool possible = slowdown == 0 || slowdown >= 1 || options->arms[appointment->arm].cpu_model;
    return seed >= 0 && client >= 0 && server >= 0 && possible;
}

static bool read_line(char *line, const Options *options, Appointment *appointment) {
    int64_t arm = take_number(&line, (int64_t)options->arm_count - 1);
    int64_t bytes = take_number(&line, INT64_MAX - 1);
    int64_t port = take_number(&line, UINT16_MAX);
    if (arm < 0 || bytes < 0 || port < 0)
        return false;
    *appointment = (Appointment){(size_t)arm, bytes, (int)port, unscheduled_cpu(options), 0};
    if (!is_blank(line) && !take_cpu(&line, options, appointment))
        return false;
    int64_t connections = is_blank(line) ? options->connections : take_number(&line, MOST_CONNECTIONS);
    appointment->connections = (size_t)connections;
    return connections > 0 && port + connections - 1 <= UINT16_MAX && is_blank(line);
}

Schedule schedule_read(const Options *options) {
    Schedule schedule = {0};
    if (!options->schedule)
        return schedule;
    FILE *file = fopen(options->schedule, "r");
    if (!file)
        err(EXIT_BAD_INPUT, "--schedule %s", options->schedule);
    char line[256];
    for (size_t capacity = 0; fgets(line, sizeof line, file); schedule.count++) {
        if (schedule.count == capacity) {
            capacity = 2 * capacity + 256;
            schedule.appointments = resize(schedule.appointments, capacity * sizeof(Appointment));
        }
        if (!read_line(line, options, &schedule.appointments[schedule.count]))
            errx(EXIT_BAD_INPUT,
                 "--schedule %s, line %zu: write an arm's number from 0, the bytes and a port, and perhaps a "
                 "seed, the two ends' slowdowns and the connections at once",
                 options->schedule, schedule.count + 1);
    }
    fclose(file);
    return schedule;
}

// The search goes on from where it was, as connections come in order.
Appointment schedule_expect(const Schedule *schedule, const Options *options, int port) {
    static size_t next;
    for (size_t tried = 0; port && tried < schedule->count; tried++, next++) {
        Appointment found = schedule->appointments[next % schedule->count];
        size_t number = (size_t)(port - found.port);
        if (found.port && number < found.connections) {
            found.cpu = cpu_setting_among(found.cpu, number);
            next += found.connections == 1;
            return found;
        }
    }
    return (Appointment){.cpu = unscheduled_cpu(options), .connections = 1};
}
