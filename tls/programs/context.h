// One end of an arm, ready to make connections.
#pragma once

#include <openssl/ssl.h>

#include "cpu.h"
#include "hello.h"
#include "known_chain.h"
#include "options.h"

#define TICKET_LIFETIME_S 7200

typedef struct {
    const Options *options;
    const ArmOptions *arm;
    SSL_CTX *tls;
    Hello hello;
    KnownChain *known_chain; // NULL: check every time
    CpuModel *cpu_model;     // NULL: measure
} Context;

// Ends the program on wrong input.
Context context_create(const Options *options, const ArmOptions *arm);
void context_destroy(Context *context);
