// What really crossed a connection, from OpenSSL's message callback, which also tells the CPU's steps apart.
#pragma once

#include <openssl/ssl.h>
#include <stddef.h>

#include "cpu.h"

enum { RECORD_OVERHEAD_BYTES = SSL3_RT_HEADER_LENGTH + 1 + EVP_GCM_TLS_TAG_LEN };

typedef struct {
    size_t handshake_bytes; // whole records, tickets included; no application data or alert
    size_t chain_bytes;     // of DER
    size_t largest_record;  // its application data
    size_t last_record_bytes;
    int alert; // 0: none but close_notify
} Direction;

typedef struct {
    size_t bytes;         // with the record's header
    size_t padding_bytes; // the filler's contents
    size_t ticket_bytes;  // the extensions for the ticket and for early data
    int key_shares;
} SentHello;

typedef struct {
    Direction sent, received;
    SentHello first_hello;
    int client_hellos, hellos_received, tickets;
    Cpu *cpu;
} Transcript;

void transcript_attach(Transcript *transcript, SSL *ssl, Cpu *cpu);
