// The client's side of connections over TCP. One alone blocks on its socket, which saves system calls.
#pragma once

#include "fetch.h"

void fetch_tcp_run(Fetch *fetches, size_t count, int64_t patience_ns);
