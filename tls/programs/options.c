#include "options.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "declared.h"
#include "library.h"
#include "process.h"

typedef enum { SWITCH, TEXT, WHOLE, REAL, NEXT } Kind;

typedef struct {
    const char *name, *value_name;
    Role role;
    Kind kind;
    bool of_arm;
    size_t offset;
    const char *help;
    double least, most;
} Flag;

#define ARM(member) true, offsetof(ArmOptions, member)
#define ALL(member) false, offsetof(Options, member)
#define RANGE(setting) LEAST_##setting, MOST_##setting
#define NO_RANGE 0, 0

// clang-format off
static const Flag FLAGS[] = {
    {"listen", "HOST:PORT", SERVER, TEXT, ARM(address), "or ./SOCKET; default 127.0.0.1:4433", NO_RANGE},
    {"ca", "FILE", CLIENT, TEXT, ARM(ca), "the certificates to trust", NO_RANGE},
    {"cert", "FILE", BOTH, TEXT, ARM(cert), "the chain to send, leaf first", NO_RANGE},
    {"key", "FILE", BOTH, TEXT, ARM(key), "its private key; default: in the chain's file", NO_RANGE},
    {"landmark-cert", "FILE", SERVER, TEXT, ARM(landmark_cert), "--cert's landmark-relative form", NO_RANGE},
    {"landmarks", "FILE", BOTH, TEXT, ARM(landmarks), "the subtrees of a Merkle Tree CA's landmarks", NO_RANGE},
    {"falcon", NULL, BOTH, SWITCH, ARM(falcon), "accept Falcon, even if no file here has it", NO_RANGE},
    {"client-ca", "FILE", SERVER, TEXT, ARM(ca), "require a client certificate under these", NO_RANGE},
    {"group", "NAME", BOTH, TEXT, ARM(group), "the only key exchange group; default: any", NO_RANGE},
    {"first-key-share", "NAME", CLIENT, TEXT, ARM(first_key_share), "send this group's share first", NO_RANGE},
    {"client-hello", "KIND", CLIENT, TEXT, ARM(client_hello), "lean (default), browser, or bytes to pad to", NO_RANGE},
    {"provider", "NAME", BOTH, TEXT, ARM(provider), "lastbyte (default), or openssl for stock code", NO_RANGE},
    {"resume", NULL, CLIENT, SWITCH, ARM(resume), "resume with an earlier connection's ticket", NO_RANGE},
    {"early-data", NULL, BOTH, SWITCH, ARM(early_data), "a resumed request goes in the first flight", NO_RANGE},
    {"tickets", "N", SERVER, WHOLE, ARM(tickets), "session tickets to send; default 0", RANGE(TICKETS)},
    {"record-size", "BYTES", SERVER, WHOLE, ARM(record_size), "of the response; default 16384", RANGE(RECORD_SIZE)},
    {"handshake-only", NULL, CLIENT, SWITCH, ARM(handshake_only), "send no request", NO_RANGE},
    {"connect", "HOST:PORT", CLIENT, TEXT, ARM(address), "or ./SOCKET, in place of the URL's", NO_RANGE},
    {"warm-up", "./SOCKET", BOTH, TEXT, ARM(warm_up), "for first connections and their tickets", NO_RANGE},
    {"cpu-model", "FILE", BOTH, TEXT, ARM(cpu_model), "charge these CPU times by sleeping", NO_RANGE},
    {"shortcuts", NULL, BOTH, SWITCH, ARM(shortcuts), "save work whose time --cpu-model gives", NO_RANGE},
    {"quic", NULL, BOTH, SWITCH, ARM(quic), "HTTP/3 over QUIC, which the next options are for", NO_RANGE},
    {"congestion", "NAME", BOTH, TEXT, ARM(congestion), "cubic (default), reno or bbr", NO_RANGE},
    {"initcwnd", "N", BOTH, WHOLE, ARM(initcwnd), "the first window, in datagrams; default 10", RANGE(INITCWND)},
    {"datagram-size", "BYTES", BOTH, WHOLE, ARM(datagram_size), "the largest to send; default 1200", RANGE(DATAGRAM_SIZE)},
    {"amplification-factor", "N", SERVER, WHOLE, ARM(amplification_factor), "default 3", RANGE(AMPLIFICATION_FACTOR)},
    {"address-validation", "BY", BOTH, TEXT, ARM(address_validation), "handshake (default), retry or token", NO_RANGE},
    {"initial-padding", "BYTES", CLIENT, WHOLE, ARM(initial_padding), "pad the first flight to this", RANGE(INITIAL_PADDING)},
    {"initial-pacing", NULL, BOTH, SWITCH, ARM(initial_pacing), "pace the first flight from an RTT of 333 ms", NO_RANGE},
    {"next", NULL, BOTH, NEXT, false, 0, "start another arm, with the options above afresh", NO_RANGE},
    {"count", "N", CLIENT, WHOLE, ALL(count), "times to connect, for each arm; default 1", 1, 1e9},
    {"connections", "N", CLIENT, WHOLE, ALL(connections), "to make at once each time; default 1", RANGE(CONNECTIONS)},
    {"schedule", "FILE", BOTH, TEXT, ALL(schedule), "a line each: ARM BYTES PORT [SEED SLOWDOWNS [N]]", NO_RANGE},
    {"turn-fd", "N", CLIENT, WHOLE, ALL(turn_fd), "ask here for each scheduled connection's link", 3, 1e6},
    {"timeout", "SECONDS", CLIENT, REAL, ALL(timeout_s), "for each connection; default 60", 1e-6, 1e6},
    {"timeout", "SECONDS", SERVER, REAL, ALL(timeout_s), "for a client to make progress; default 60", 1e-6, 1e6},
    {"max-bytes", "N", SERVER, WHOLE, ALL(max_bytes), "the largest response; default 1 GiB", 0, 1e15},
    {"max-connections", "N", SERVER, WHOLE, ALL(max_connections), "then the stalest goes; default 4096", 1, 1e6},
    {"serial", NULL, SERVER, SWITCH, ALL(serial), "only the schedule's connections overlap; no time-out", NO_RANGE},
    {"verify-time", "SECONDS", BOTH, WHOLE, ALL(verify_time), "check certificates at this Unix time", 1, 1e11},
    {"key-log", "FILE", BOTH, TEXT, ALL(key_log), "append the TLS secrets, for Wireshark", NO_RANGE},
    {"qlog", "FILE", BOTH, TEXT, ALL(qlog), "append each QUIC connection's events", NO_RANGE},
    {"slowdown", "FACTOR", BOTH, REAL, ALL(slowdown), "stand for a CPU this much slower", RANGE(CLIENT_SLOWDOWN)},
    {"seed", "N", BOTH, WHOLE, ALL(seed), "for draws from a CPU model", 0, 1e15},
    {"steps", NULL, BOTH, SWITCH, ALL(steps), "report the CPU time of each step", NO_RANGE},
    {"version", NULL, BOTH, SWITCH, ALL(version), "print the libraries' versions as JSON", NO_RANGE},
    {"help", NULL, BOTH, SWITCH, ALL(help), "print this", NO_RANGE},
};
// clang-format on
enum { FLAG_COUNT = sizeof FLAGS / sizeof *FLAGS, POSITIONAL = 1, FIRST_FLAG = 256 };

static bool applies(const Flag *flag, Role role) {
    return flag->role == role || flag->role == BOTH;
}

static void print_help(Role role) {
    puts(role == SERVER ? "Usage: lastbyte-server --listen HOST:PORT --cert chain.pem --key key.pem\n"
                          "Serves GET /bytes/N over TLS 1.3, and prints a JSON line for each connection.\n"
                        : "Usage: lastbyte-client URL --ca root.pem [--group NAME]\n"
                          "Fetches the URL over TLS 1.3, and prints a JSON line for each connection.\n");
    for (const Flag *flag = FLAGS; flag < FLAGS + FLAG_COUNT; flag++) {
        if (applies(flag, role)) {
            int width = printf("  --%s %s", flag->name, flag->value_name ? flag->value_name : "");
            printf("%*s%s\n", 28 - width, "", flag->help);
        }
    }
}

static double parse_number(const Flag *flag, const char *text) {
    char *end;
    double number = strtod(text, &end);
    bool in_range = end != text && !*end && number >= flag->least && number <= flag->most;
    if (!in_range || (flag->kind == WHOLE && number != (double)(int64_t)number))
        errx(EXIT_BAD_INPUT, "--%s %s: write a %snumber from %.15g to %.15g, with no unit", flag->name, text,
             flag->kind == WHOLE ? "whole " : "", flag->least, flag->most);
    return number;
}

static void add_arm(Options *options) {
    options->arms = resize(options->arms, (options->arm_count + 1) * sizeof *options->arms);
    options->arms[options->arm_count++] =
        (ArmOptions){.provider = "lastbyte", .record_size = MOST_RECORD_SIZE};
}

static void apply(Options *options, const Flag *flag, const char *text) {
    char *owner = flag->of_arm ? (char *)&options->arms[options->arm_count - 1] : (char *)options;
    void *member = owner + flag->offset;
    switch (flag->kind) {
    case SWITCH:
        *(bool *)member = true;
        break;
    case TEXT:
        *(const char **)member = text;
        break;
    case WHOLE:
        *(int64_t *)member = (int64_t)parse_number(flag, text);
        break;
    case REAL:
        *(double *)member = parse_number(flag, text);
        break;
    case NEXT:
        add_arm(options);
        break;
    }
}

// A second value would replace the first unseen. Each arm has its own turn at an arm's flags.
static void refuse_repeat(const Options *options, const Flag *flag, size_t *last_turn) {
    size_t turn = flag->of_arm ? options->arm_count : 1;
    if (flag->value_name && *last_turn == turn)
        errx(EXIT_BAD_INPUT, "--%s is given twice, but takes one value: keep one", flag->name);
    *last_turn = turn;
}

static void take_url(Options *options, const char *text) {
    ArmOptions *arm = &options->arms[options->arm_count - 1];
    if (options->role == SERVER || arm->url)
        errx(EXIT_BAD_INPUT, "unexpected argument '%s': see --help", text);
    arm->url = text;
}

bool options_validate_by(const ArmOptions *arm, const char *way) {
    return arm->quic && strcmp(arm->address_validation, way) == 0;
}

// The first of the three is the default.
static const char *one_of(const char *flag, const char *text, const char *const choices[3]) {
    for (size_t i = 0; i < 3; i++)
        if (!text || strcasecmp(text, choices[i]) == 0)
            return choices[i];
    errx(EXIT_BAD_INPUT, "--%s %s: write %s, %s or %s", flag, text, choices[0], choices[1], choices[2]);
}

static void settle_transport(ArmOptions *arm) {
    if (!arm->quic && (arm->congestion || arm->initcwnd || arm->datagram_size || arm->amplification_factor ||
                       arm->address_validation || arm->initial_padding || arm->initial_pacing))
        errx(EXIT_BAD_INPUT, "an option that --help lists after --quic is for QUIC only: add --quic");
    if (arm->quic && arm->record_size != MOST_RECORD_SIZE)
        errx(EXIT_BAD_INPUT, "QUIC has no records: leave out --record-size");
    arm->congestion = one_of("congestion", arm->congestion, (const char *[]){"cubic", "reno", "bbr"});
    arm->address_validation = one_of("address-validation", arm->address_validation,
                                     (const char *[]){"handshake", "retry", "token"});
    arm->initcwnd = arm->initcwnd ? arm->initcwnd : USUAL_INITCWND;
    arm->datagram_size = arm->datagram_size ? arm->datagram_size : USUAL_DATAGRAM_SIZE;
    arm->amplification_factor =
        arm->amplification_factor ? arm->amplification_factor : USUAL_AMPLIFICATION_FACTOR;
}

static void check_arm(const Options *options, const ArmOptions *arm) {
    if (options->role == CLIENT && !arm->url)
        errx(EXIT_BAD_INPUT, "no URL: give one such as https://localhost:4433/bytes/1000, or see --help");
    if (options->role == CLIENT && !arm->ca)
        errx(EXIT_BAD_INPUT, "--ca is missing: name the PEM file of the certificates to trust");
    if (!arm->cert && (options->role == SERVER || arm->key))
        errx(EXIT_BAD_INPUT, "--cert is missing: name a PEM chain, such as `lastbyte certs` makes");
    if (options->role == CLIENT && arm->early_data && !arm->resume)
        errx(EXIT_BAD_INPUT, "--early-data needs a resumed session: add --resume");
    if (arm->shortcuts && !(arm->cpu_model && options->verify_time))
        errx(EXIT_BAD_INPUT, "--shortcuts would skip work that is timed: add --cpu-model and --verify-time");
    if (options->slowdown < 1 && !arm->cpu_model)
        errx(EXIT_BAD_INPUT, "--slowdown cannot make a real CPU faster: give 1 or more, or a --cpu-model");
}

Options options_parse(Role role, int argc, char **argv) {
    struct option known[FLAG_COUNT + 1] = {0}, *next = known;
    for (int i = 0; i < FLAG_COUNT; i++)
        if (applies(&FLAGS[i], role))
            *next++ = (struct option){FLAGS[i].name, FLAGS[i].value_name ? required_argument : no_argument,
                                      NULL, FIRST_FLAG + i};
    Options options = {.role = role,
                       .timeout_s = 60,
                       .slowdown = 1,
                       .count = 1,
                       .connections = 1,
                       .max_bytes = MOST_TRANSFER,
                       .max_connections = 4096};
    add_arm(&options);
    size_t last_turns[FLAG_COUNT] = {0};
    for (int found; (found = getopt_long(argc, argv, "-h", known, NULL)) != -1;) {
        if (found >= FIRST_FLAG)
            refuse_repeat(&options, &FLAGS[found - FIRST_FLAG], &last_turns[found - FIRST_FLAG]);
        if (found >= FIRST_FLAG)
            apply(&options, &FLAGS[found - FIRST_FLAG], optarg);
        else if (found == POSITIONAL)
            take_url(&options, optarg);
        else if (found == 'h')
            options.help = true;
        else
            errx(EXIT_BAD_INPUT, "see --help for the options");
    }
    while (optind < argc)
        take_url(&options, argv[optind++]);
    if (options.help)
        print_help(role);
    else if (options.version)
        library_print_versions();
    if (options.help || options.version)
        exit(EXIT_SUCCESS);
    bool any_quic = false;
    for (size_t i = 0; i < options.arm_count; i++) {
        check_arm(&options, &options.arms[i]);
        settle_transport(&options.arms[i]);
        any_quic |= options.arms[i].quic;
    }
    if (options.qlog && !any_quic)
        errx(EXIT_BAD_INPUT, "--qlog is for QUIC only: add --quic");
    return options;
}
