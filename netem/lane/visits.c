#include "visits.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge.h"
#include "channel.h"
#include "cpu.h"
#include "meter.h"
#include "processes.h"
#include "programs.h"
#include "sockets.h"
#include "system.h"
#include "tail.h"
#include "turns.h"
#include "wire.h"

#define POLL_NS (2 * NS_PER_MS)
#define CLOSING_POLL_NS (20 * NS_PER_MS)

typedef enum { EXITED, TIMED_OUT, SPUN, SERVER_EXITED, SERVER_NOT_READY } ending;

// As visits.py unpacks it. The packets and the two ends' last words follow.
typedef struct {
    int64_t ending, wait_status, retransmits, duration_ns, worst_stall_ns, missed_packets, charged_ns[ENDS];
} visit;

static tail words[ENDS];
static int child_signals;
static int64_t timeout_ns;
static bool paced;
// Packets carry their own times, and waking for each is dear in a guest. On the host, waking finds stalls.
static int64_t wire_rest_ns, wire_rests_until_ns;

// What is being waited for.
static pid_t awaited;
static int awaited_status;
static bool has_children = true;

bool visits_are_planned(void) {
    return plan_find("visit", NULL);
}

static void reap(void) {
    must(read(child_signals, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)),
         "read a signal");
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0)
        if (child == awaited) {
            awaited = 0;
            awaited_status = status;
        }
    has_children = child == 0;
}

// Waits for one thing to happen, but not past `limit_ns`, and deals with it. False: that time has come.
static bool attend(int64_t limit_ns) {
    enum { CHILDREN, WIRE, WORDS, SERVERS_WORDS, BRIDGE };
    int64_t time_ns = now_ns();
    bool rests = time_ns < wire_rests_until_ns && wire_saw_syn();
    struct pollfd fds[BRIDGE + BRIDGE_FDS] = {{child_signals, POLLIN, 0},
                                              {rests ? -1 : wire_fd(), POLLIN, 0},
                                              {words[CLIENT].source, POLLIN, 0},
                                              {words[SERVER].source, POLLIN, 0}};
    bridge_watch(&fds[BRIDGE]);
    int64_t wait_ns = later(earlier(limit_ns, rests ? wire_rests_until_ns : NEVER) - time_ns, 0);
    ppoll(fds, sizeof fds / sizeof *fds, &(struct timespec){wait_ns / NS_PER_S, wait_ns % NS_PER_S}, NULL);
    wire_drain();
    if (fds[WIRE].revents)
        wire_rests_until_ns = now_ns() + wire_rest_ns;
    for (place end = CLIENT; end <= SERVER; end++)
        if (fds[WORDS + end].revents)
            tail_take(&words[end]);
    bridge_step(&fds[BRIDGE]);
    if (fds[CHILDREN].revents)
        reap();
    return time_ns < limit_ns;
}

static void start(place end, const char *command) {
    awaited = start_apart(end, plan_require(command), words[end].sink);
}

static bool start_server(ending *failure) {
    start(SERVER, "server");
    int64_t start_ns = now_ns(), ready_by_ns = start_ns + plan_number("server_start_ns");
    while (!sockets_listen_on(SERVER, (uint16_t)plan_number("server_port"))) {
        // It may leave a daemon behind, and exit. One that fails does not.
        bool gone = !has_children || (!awaited && awaited_status);
        if (gone || now_ns() >= ready_by_ns) {
            *failure = meter_spinners() ? SPUN : gone ? SERVER_EXITED : SERVER_NOT_READY;
            return false;
        }
        attend(now_ns() + later(POLL_NS, (now_ns() - start_ns) / 8));
    }
    return true;
}

// Its first connections are part of the server's start. Whether they work is for the visits to show.
static void warm_server_up(void) {
    int nowhere = must(open("/dev/null", O_WRONLY | O_CLOEXEC), "open /dev/null");
    awaited = start_apart(SERVER, plan_require("warm_up"), nowhere);
    while (awaited)
        attend(now_ns() + NS_PER_S);
}

static void ask_for_turn(void) {
    char line = '\n';
    must(write(turns_clients_fd(), &line, 1), "ask for a turn");
    must(read(turns_clients_fd(), &line, 1), "wait for a turn");
}

// The entry holds each end's thousandths of its CPU time to charge, then variables.
static visit run_visit(const entry *planned) {
    uint32_t shares[ENDS];
    memcpy(shares, planned->value, sizeof shares);
    visit result = {.retransmits = -sockets_retransmits()};
    wire_forget();
    for (size_t at = sizeof shares; at < planned->size; at += strlen(planned->value + at) + 1)
        putenv(planned->value + at);
    start(CLIENT, "client");
    pid_t group = awaited;

    int64_t start_ns = now_ns();
    while (awaited && !wire_saw_syn() && attend(start_ns + timeout_ns)) {
    }
    if (wire_saw_syn()) {
        start_ns = now_ns();
        bridge_hang_up();
        meter_start(shares);
        processes_forget_stalls();
        if (!paced && planned == plan_find("visit", NULL))
            processes_hold_programs_in(CLIENT);
    }
    for (bool in_time = true; awaited && in_time; in_time = attend(start_ns + timeout_ns))
        if (paced)
            result.worst_stall_ns = later(result.worst_stall_ns, processes_stall_ns());
    meter_stop(result.charged_ns);
    result.duration_ns = now_ns() - start_ns;
    result.ending = meter_spinners() ? SPUN : awaited ? TIMED_OUT : EXITED;
    result.wait_status = awaited_status;
    result.retransmits += sockets_retransmits();

    kill(-group, SIGKILL);
    processes_kill_in(CLIENT);
    return result;
}

static bool went_well(const visit *result) {
    return result->ending == EXITED && result->wait_status == 0;
}

// The last ACKs tell how much the client took, and no packet may be left over for the next turn.
static bool let_connections_close(void) {
    int64_t start_ns = now_ns();
    for (int64_t time_ns = start_ns; sockets_are_open(CLIENT); time_ns = now_ns()) {
        if (time_ns >= start_ns + timeout_ns)
            return false;
        attend(time_ns + (paced ? CLOSING_POLL_NS : 10 * CLOSING_POLL_NS));
    }
    return true;
}

static void write_visit(FILE *output, visit *result) {
    attend(0);
    result->missed_packets = wire_missed();
    fwrite(result, sizeof *result, 1, output);
    wire_write(output);
    for (place end = CLIENT; end <= SERVER; end++) {
        tail_write(&words[end], output);
        tail_forget(&words[end]);
    }
    must(fflush(output) == 0 ? 0 : -1, "write a visit");
}

// Each entry is a size, a zero byte and a name. They take no memory.
static void make_blank_files(void) {
    FOR_EACH_ENTRY(blank, "blank") {
        char *name = strchr(blank->value, '\0') + 1, *slash = strchr(name, '/');
        if (slash) {
            *slash = '\0';
            mkdir(name, 0755);
            *slash = '/';
        }
        int fd = must(open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0644), "make a job's file");
        must(ftruncate(fd, strtoll(blank->value, NULL, 10)), "make a job's file");
        close(fd);
    }
}

static void prepare(void) {
    // It must see a SYN before the client goes on. What it starts has no such priority.
    cpu_set_urgency(0, ENDPOINT);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    child_signals = must(signalfd(-1, &signals, SFD_CLOEXEC), "watch for exits");
    timeout_ns = plan_number("visit_timeout_ns");
    paced = plan_find("paced", NULL);
    wire_rest_ns = paced ? 0 : plan_number("wire_rest_ns");
    FOR_EACH_ENTRY(variable, "variable") {
        putenv(variable->value);
    }
    make_blank_files();
    for (place end = CLIENT; end <= SERVER; end++)
        tail_open(&words[end]);
    sockets_open();
    wire_open();
    bridge_open();
    enter_place(LINK); // where its own CPU time is not charged
    meter_open();
}

pid_t visits_start(int output_fd) {
    pid_t child = must(fork(), "start a process");
    if (child != 0)
        return child;
    FILE *output = fdopen(output_fd, "w");
    if (!output)
        fail("error", "out of memory");
    prepare();
    ending failure = EXITED;
    if (!start_server(&failure)) {
        write_visit(output, &(visit){.ending = failure, .wait_status = awaited_status});
        _exit(EXIT_SUCCESS);
    }
    warm_server_up();
    FOR_EACH_ENTRY(planned, "visit") {
        ask_for_turn();
        visit result = run_visit(planned);
        // After a failure nothing is known of the server's state, so the rest get a fresh one.
        bool goes_on = went_well(&result) && let_connections_close();
        write_visit(output, &result);
        if (!goes_on)
            break;
    }
    _exit(EXIT_SUCCESS);
}
