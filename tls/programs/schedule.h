// A file of the connections to make, which both programs read.
#pragma once

#include "cpu.h"
#include "options.h"

typedef struct {
    size_t arm;
    int64_t bytes;      // 0: no request
    int port;           // the client's; 0: any
    CpuSetting cpu;     // of this end
    size_t connections; // at once, from `port` upwards
} Appointment;

typedef struct {
    Appointment *appointments; // the caller frees
    size_t count;
} Schedule;

// Empty without --schedule. Ends the program on a wrong line.
Schedule schedule_read(const Options *options);
// What a server is to expect of the connection from this port, be it in the schedule or not.
Appointment schedule_expect(const Schedule *schedule, const Options *options, int port);

// For a connection with no setting of its own: --slowdown, and a new seed that follows from --seed.
CpuSetting unscheduled_cpu(const Options *options);
