// What /proc says of the TCP sockets at a lane's two ends.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "namespaces.h"

void sockets_open(void);
bool sockets_listen_on(place end, uint16_t port);
// Those in TIME-WAIT do not count.
bool sockets_are_open(place end);
// Of both ends, so far.
int64_t sockets_retransmits(void);
