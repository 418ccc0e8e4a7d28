// What the relay remembers of each connection, which it knows by the client's port.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "namespaces.h"
#include "shaper.h"

typedef struct {
    uint16_t port;
    luck fate[ENDS]; // by sender
    int64_t first_ns, last_ns;
    int64_t worst_lateness_ns; // of the relay
    int64_t worst_stall_ns;    // of the two ends, waiting for a CPU
    bool dropped;              // by accident
} connection;

// A new connection takes its seed from the plan, or at random if the plan has none for its port.
connection *connection_for(uint16_t port, const shaper shapers[ENDS], int64_t arrival_ns);
// Charges the newest connection with the ends' waits for a CPU since the last look.
void connections_note_stalls(int64_t time_ns);
// For drops whose victims are unknown: marks every connection seen since then, and the next new one.
void connections_mark_dropped_since(int64_t time_ns);
void connections_report(void);
