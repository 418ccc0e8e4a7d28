// The programs that a lane runs: `ip` and `tc`, then the server and the client.
#pragma once

#include <sys/types.h>

#include "channel.h"
#include "namespaces.h"

enum { INHERIT = -1 };

typedef struct {
    int input, output, errors; // each a descriptor or INHERIT
} streams;

// Runs the plan's `ip` and `tc` batches. Fails as "refused", with the tool's words, if one does.
void run_setup(void);
// Starts the plan's command for this end.
pid_t start_end(place end, streams files);
// Starts a command in a session of its own, without input. The caller is then at the link.
pid_t start_apart(place end, const entry *command, int output);
