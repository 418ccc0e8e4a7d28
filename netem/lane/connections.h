// What a lane remembers of each connection, which it knows by the client's port.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "namespaces.h"
#include "shaper.h"

typedef struct {
    uint64_t value;
    bool planned; // else drawn at random
} seed_choice;

typedef struct {
    uint16_t port;
    seed_choice seed;
    luck fate[ENDS]; // by sender, on the relay
    bool entered;    // netem has had a packet of it
    int64_t first_ns, last_ns;
    int64_t worst_lateness_ns; // of a packet
    int64_t worst_stall_ns;    // of the two ends, waiting for a CPU
    bool dropped;              // by accident
} connection;

// A new connection takes its seed from the plan, or at random if the plan has none for its port.
connection *connection_for(uint16_t port, const shaper shapers[ENDS], int64_t arrival_ns);
// The plan's seed after that of the last connection seen, or a random one if the plan has no more.
seed_choice connections_next_seed(void);
// Charges the newest connection with the ends' waits for a CPU since the last look.
void connections_note_stalls(int64_t time_ns);
// For drops whose victims are unknown: marks every connection seen since then, and the next new one.
void connections_mark_dropped_since(int64_t time_ns);
void connections_report(void);
