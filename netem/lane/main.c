// lastbyte-lane: builds one lane, runs a server and a client at its ends, and reports how that went.
// It is process 1 of the lane, so nothing outlives it, and it ends when its caller closes the channel.
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture.h"
#include "channel.h"
#include "connections.h"
#include "cpu.h"
#include "namespaces.h"
#include "programs.h"
#include "relay.h"
#include "system.h"
#include "turns.h"
#include "visits.h"
#include "watch.h"

#define READINESS_POLL_NS (2 * NS_PER_MS)
#define LONGEST_CLIENT_START_NS NS_PER_S
#define SERVER_GRACE_NS (5 * NS_PER_S)

typedef struct {
    streams files;
    pid_t pid; // 0 until it starts
    bool exited;
    capture packets;
} endpoint;

static endpoint ends[ENDS];
static bool attached; // the programs share the caller's folder and terminal
static bool relayed, captured;
static bool watched; // netem carries the packets, in real time
static bool paced;   // a job on the host's clock, among other lanes
static bool visited; // one child runs both ends' programs
static int child_signals;

static void write_planned_files(void) {
    FOR_EACH_ENTRY(file, "file") {
        size_t name_size = strlen(file->value) + 1;
        bool written = write_file(file->value, O_CREAT, file->value + name_size, file->size - name_size);
        must(written ? 0 : -1, "write a job's file");
    }
}

static void open_streams(place end) {
    int nothing = must(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null");
    if (attached) {
        ends[end].files =
            end == CLIENT ? (streams){INHERIT, INHERIT, INHERIT} : (streams){nothing, STDERR_FILENO, INHERIT};
        return;
    }
    const entry *path = plan_find(end == CLIENT ? "client.output" : "server.output", NULL);
    int output = path ? must(open(path->value, O_RDWR | O_CLOEXEC), "open an output file") : scratch_file();
    ends[end].files = (streams){nothing, output, scratch_file()};
}

static void build_lane(void) {
    attached = plan_find("attached", NULL);
    relayed = plan_find("relay", NULL);
    watched = plan_find("watch", NULL);
    captured = plan_find("capture", NULL);
    paced = plan_find("paced", NULL);
    visited = visits_are_planned();
    if (paced)
        cpu_set_urgency(0, BACKGROUND);
    create_places();
    run_setup();
    turns_open();
    if (attached)
        mount_own_proc(); // only programs such as ps notice a refusal
    else if (visited)
        enter_scratch_folder(plan_require("scratch")->value);
    else
        enter_private_folder();
    write_planned_files();
    if (relayed)
        relay_open();
    if (watched)
        watch_open();
    for (place end = CLIENT; end <= SERVER; end++) {
        open_streams(end);
        if (captured)
            capture_open(&ends[end].packets, end);
    }
}

static void report_about(place end, const char *what, int64_t value) {
    char name[32];
    snprintf(name, sizeof name, "%s.%s", place_names[end], what);
    report_number(name, value);
}

static void reap_children(void) {
    struct signalfd_siginfo signal_info;
    must(read(child_signals, &signal_info, sizeof signal_info), "read a signal");
    cpu_watched_waits(); // the last chance to read them
    int status = 0;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;)
        for (place end = CLIENT; end <= SERVER; end++)
            if (child == ends[end].pid) {
                ends[end].exited = true;
                report_about(end, "status", status);
            }
}

// Moves packets until `limit_ns` or until a child exits. False: the caller wants the lane to end.
static bool serve_until(int64_t limit_ns) {
    enum { CALLER, CHILDREN, TURNS, OTHERS };
    struct pollfd fds[OTHERS + WATCH_FDS + 2 * ENDS] = {
        {CHANNEL_FD, POLLIN, 0}, {child_signals, POLLIN, 0}, {turns_fd(), POLLIN, 0}};
    nfds_t count = watched ? OTHERS + WATCH_FDS : OTHERS;
    for (place end = CLIENT; end <= SERVER; end++) {
        if (relayed)
            fds[count++] = (struct pollfd){relay_fd(end), POLLIN, 0};
        if (captured)
            fds[count++] = (struct pollfd){ends[end].packets.source.fd, POLLIN, 0};
    }
    do {
        int64_t wake_ns = earlier(relayed   ? relay_step()
                                  : watched ? watch_step(&fds[OTHERS])
                                            : NEVER,
                                  limit_ns);
        wake_ns = earlier(wake_ns, turns_step(relay_is_empty()));
        for (place end = CLIENT; captured && end <= SERVER; end++)
            capture_drain(&ends[end].packets);
        int64_t wait_ns = later(wake_ns - now_ns(), 0);
        ppoll(fds, count, &(struct timespec){wait_ns / NS_PER_S, wait_ns % NS_PER_S}, NULL);
        if (fds[TURNS].revents)
            turns_take_request();
    } while (!fds[CALLER].revents && !fds[CHILDREN].revents && now_ns() < limit_ns);
    if (fds[CHILDREN].revents)
        reap_children();
    return !fds[CALLER].revents;
}

static bool server_has_written_a_line(void) {
    static off_t searched;
    char text[512];
    ssize_t size = must(pread(ends[SERVER].files.output, text, sizeof text, searched), "read an output file");
    searched += size;
    return memchr(text, '\n', (size_t)size);
}

// Each of these two returns why the run ended, or null if it goes on.
static const char *start_server(void) {
    int64_t ready_by_ns = now_ns() + plan_number("server_start_ns");
    ends[SERVER].pid = start_end(SERVER, ends[SERVER].files);
    while (!(attached ? place_has_a_socket() : server_has_written_a_line())) {
        // A user's server may leave a daemon behind, and exit.
        if (ends[SERVER].exited && !(attached && kill(-1, 0) == 0))
            return "server exited";
        if (now_ns() > ready_by_ns)
            return "server not ready";
        if (!serve_until(now_ns() + READINESS_POLL_NS))
            return "stopped";
    }
    return NULL;
}

static const char *serve_client_until(int64_t limit_ns) {
    while (!ends[CLIENT].exited) {
        if (ends[SERVER].exited && !attached)
            return "server exited";
        int64_t extended_ns = limit_ns + turns_waited_ns();
        if (now_ns() >= extended_ns)
            return NULL;
        if (!serve_until(extended_ns))
            return "stopped";
    }
    return "client exited";
}

// Also reports how long the two ends waited for a CPU, from the client's first socket on.
static const char *serve_paced_client(int64_t start_ns, int64_t deadline_ns) {
    cpu_watch(ends[SERVER].pid);
    cpu_watch(ends[CLIENT].pid);
    const char *ending = NULL;
    int64_t started_by_ns = earlier(start_ns + LONGEST_CLIENT_START_NS, deadline_ns);
    while (!ending && now_ns() < started_by_ns && !place_has_a_socket())
        ending = serve_client_until(now_ns() + READINESS_POLL_NS);
    cpu_waits before = cpu_watched_waits();
    if (!ending) {
        cpu_set_urgency(ends[SERVER].pid, ENDPOINT);
        cpu_set_urgency(ends[CLIENT].pid, ENDPOINT);
        ending = serve_client_until(deadline_ns);
    }
    cpu_waits after = cpu_watched_waits();
    report_number("waited_ns", after.waited_ns - before.waited_ns);
    report_number("turns", after.turns - before.turns);
    return ending;
}

static const char *run_client(void) {
    if (watched)
        watch_expect_client();
    report("started", "", 0);
    ends[CLIENT].pid =
        visited ? visits_start(ends[CLIENT].files.output) : start_end(CLIENT, ends[CLIENT].files);
    if (relayed || paced)
        cpu_set_urgency(0, SUPERVISOR);
    int64_t start_ns = now_ns(), deadline_ns = attached ? NEVER : start_ns + plan_number("deadline_ns");
    const char *ending =
        paced && !visited ? serve_paced_client(start_ns, deadline_ns) : serve_client_until(deadline_ns);
    report_number("run_ns", now_ns() - start_ns);
    return ending ? ending : "deadline";
}

// The link stays up meanwhile, so that both ends can finish their last connection.
static void end_programs(void) {
    kill(-1, SIGTERM);
    int64_t limit_ns = now_ns() + SERVER_GRACE_NS;
    siginfo_t child;
    while (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && now_ns() < limit_ns &&
           serve_until(limit_ns)) {
    }
    kill(-1, SIGKILL);
    while (wait(NULL) > 0) {
    }
}

static void report_outputs(void) {
    report_file("client.output", ends[CLIENT].files.output);
    report_file("client.errors", ends[CLIENT].files.errors);
    report_file("server.output", ends[SERVER].files.output);
    report_file("server.errors", ends[SERVER].files.errors);
    FOR_EACH_ENTRY(wanted, "collect") {
        int fd = open(strchr(wanted->value, ':') + 1, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            report_file(wanted->value, fd);
    }
    for (place end = CLIENT; captured && end <= SERVER; end++)
        capture_report(&ends[end].packets, end);
}

static void block_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    child_signals = must(signalfd(-1, &signals, SFD_CLOEXEC), "watch for exits");
    // The terminal's signals are for the client and the caller.
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGQUIT);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
}

int main(void) {
    int type = 0;
    if (getsockopt(CHANNEL_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) != 0) {
        fputs("lastbyte-lane is a part of lastbyte. To run programs over a link, use `lastbyte shell`.\n",
              stderr);
        return 2;
    }
    fcntl(CHANNEL_FD, F_SETFD, FD_CLOEXEC);
    plan_receive();
    block_signals();
    become_init();
    prctl(PR_SET_TIMERSLACK, 1);
    build_lane();
    const char *ending = visited ? NULL : start_server();
    if (!ending)
        ending = run_client();
    end_programs();
    if (paced) {
        cpu_set_urgency(0, BACKGROUND);
        report_number("cpu_ns", cpu_used_ns());
    }
    if (!attached)
        report_outputs();
    if (watched)
        watch_finish();
    connections_report();
    report("ending", ending, strlen(ending));
    _exit(EXIT_SUCCESS);
}
