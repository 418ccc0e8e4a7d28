// The client's side of connections over QUIC.
#pragma once

#include "fetch.h"

// Does the rest of fetch_run, once the connections are open and TLS is configured.
void visit_run(Fetch *fetches, size_t count, int64_t patience_ns);
