// What a lane remembers of each connection, which it knows by its turn and the client's port.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "turns.h"

typedef struct {
    int64_t turn;
    uint16_t port;
    luck *fates; // by sender, on the relay; null until its first packet
    int64_t first_ns, last_ns;
    int64_t worst_lateness_ns; // of a packet
    int64_t worst_stall_ns;    // of the two ends, waiting for a CPU
    bool dropped;              // by accident
} connection;

connection *connection_for(uint16_t port, int64_t arrival_ns);
// Charges the newest connection with the ends' waits for a CPU since the last look.
void connections_note_stalls(int64_t time_ns);
// For drops whose victims are unknown: marks every connection seen since then, and the next new one.
void connections_mark_dropped_since(int64_t time_ns);
void connections_report(void);
