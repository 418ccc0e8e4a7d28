// The client's side of one QUIC connection.
#pragma once

#include "fetch.h"

// Does the rest of fetch_run, once the connection is open and TLS is configured.
void visit_run(Fetch *fetch);
