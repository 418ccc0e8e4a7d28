// The server's QUIC connections: which one a datagram is for, who is let in, and whose timer is due.
#pragma once

#include "context.h"
#include "schedule.h"

typedef struct Host Host;

Host *host_create(const Options *options, const Schedule *schedule);
// When this file is readable, call host_expire.
int host_alarm(const Host *host);
void host_expire(Host *host);
// Call when a listener's socket is readable.
void host_receive(Host *host, int socket, const Context *context, bool warm_up);
// Ends the connections that are left.
void host_destroy(Host *host);
