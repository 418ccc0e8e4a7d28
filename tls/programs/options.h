// The command line of both programs. `--next` starts the settings of another arm.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { CLIENT, SERVER, BOTH } Role;

typedef struct {
    const char *url, *address, *warm_up;
    const char *cert, *key, *ca, *landmark_cert, *landmarks;
    bool falcon;
    const char *group, *first_key_share, *client_hello, *provider, *cpu_model;
    bool resume, early_data, handshake_only, shortcuts;
    int64_t tickets, record_size;
    bool quic, initial_pacing;
    const char *congestion, *address_validation;
    int64_t initcwnd, amplification_factor, datagram_size, initial_padding;
} ArmOptions;

typedef struct {
    Role role;
    const char *key_log, *qlog, *schedule;
    double timeout_s, slowdown;
    int64_t count, connections, seed, turn_fd, verify_time, max_bytes, max_connections;
    bool serial, steps, version, help;
    size_t arm_count;
    ArmOptions *arms; // the caller frees
} Options;

// Whether the arm's --address-validation is this.
bool options_validate_by(const ArmOptions *arm, const char *way);
// Ends the program on wrong input, and after --help or --version.
Options options_parse(Role role, int argc, char **argv);
