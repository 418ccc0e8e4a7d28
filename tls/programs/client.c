// lastbyte-client: which connections to make, and in what order.
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "deadline.h"
#include "declared.h"
#include "fetch.h"
#include "process.h"
#include "report.h"
#include "schedule.h"

typedef struct {
    Context context;
    Url url;
    Address addresses[MAX_ADDRESSES];
    size_t address_count, address_in_use;
    SSL_SESSION *session;
    QuicMemory memory;
    int64_t next_warm_up_ns;
} Arm;

static void arm_create(Arm *arm, const Options *options, const ArmOptions *settings) {
    url_parse(&arm->url, settings->url);
    arm->context = context_create(options, settings);
    arm->address_count =
        address_resolve(settings->address ? settings->address : arm->url.authority, arm->addresses);
    arm->address_in_use = 0;
    arm->session = NULL;
    arm->memory = (QuicMemory){0};
    arm->next_warm_up_ns = 0;
}

static FetchPlan plan_for(const Arm *arm, const Address *address, const char *target) {
    return (FetchPlan){.context = &arm->context,
                       .url = &arm->url,
                       .address = address,
                       .target = target,
                       .session = arm->session,
                       .memory = &arm->memory,
                       .cpu = unscheduled_cpu(arm->context.options)};
}

static void keep_ticket(Arm *arm, const Fetch *fetch) {
    const Connection *connection = &fetch->connection;
    if (connection->status == STATUS_OK)
        arm->memory = fetch->learned;
    if (!arm->context.arm->resume || connection->status != STATUS_OK || connection->transcript.tickets == 0)
        return;
    SSL_SESSION_free(arm->session);
    arm->session = SSL_SESSION_dup(SSL_get0_session(connection->ssl));
}

// A process's first connections pay for lazy set-up and page faults, so they are made off the path and go
// unreported. They also bring the ticket to resume with, and are repeated before it expires.
static void warm_up(Arm *arm) {
    const ArmOptions *settings = arm->context.arm;
    bool returns = settings->resume || options_validate_by(settings, "token");
    // QUIC has another use for the socket, so it is given one even where a model makes warming up needless.
    bool needless = settings->quic && settings->cpu_model && !returns;
    if (!settings->warm_up || needless || now_ns() < arm->next_warm_up_ns)
        return;
    Address address = address_choose(settings->warm_up);
    SSL_SESSION_free(arm->session);
    arm->session = NULL;
    // Neither is held to a time-out that was chosen for the path.
    Options patient = *arm->context.options;
    patient.timeout_s += 3600;
    Context context = arm->context;
    context.options = &patient;
    for (int round = 0; round < 2; round++) {
        Fetch fetch;
        FetchPlan plan = plan_for(arm, &address, "/bytes/300000");
        plan.context = &context;
        plan.leave_idle = true;
        fetch_run(&fetch, 1, plan);
        keep_ticket(arm, &fetch);
        connection_release(&fetch.connection);
    }
    arm->next_warm_up_ns = returns ? now_ns() + TICKET_LIFETIME_S / 2 * NS_PER_S : INT64_MAX;
}

// The answer comes once the link is that of the next connection.
static void await_turn(int fd) {
    char signal = '\n';
    ssize_t count = write(fd, &signal, 1);
    while (count > 0 && (count = read(fd, &signal, 1)) < 0 && errno == EINTR) {
        deadline_start(TICKET_LIFETIME_S * NS_PER_S); // the last connection's alarm would go on ringing
        count = 1;
    }
    if (count <= 0)
        errx(EXIT_FAILURE, "--turn-fd %d gives no answer", fd);
    deadline_forget();
}

typedef struct {
    const char *error; // of the first connection that failed, or NULL
    bool idle;         // no packet is left on the path
} Ending;

static bool any_connected(const Fetch *fetches, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fetches[i].connected_ns)
            return true;
    return false;
}

static Ending conclude(Arm *arm, Fetch *fetches, size_t count) {
    Ending ending = {.idle = true};
    for (Fetch *fetch = fetches; fetch < fetches + count; fetch++) {
        fetch_report(fetch);
        if (!arm->context.arm->warm_up)
            keep_ticket(arm, fetch);
        if (!ending.error && fetch->connection.status != STATUS_OK)
            ending.error = fetch->connection.error;
        ending.idle &= fetch->idle;
        connection_release(&fetch->connection);
    }
    return ending;
}

// Tries the host's addresses in turn until one answers. Each try has a clock of its own.
static Ending fetch_from_host(Arm *arm, const char *target, const Appointment *appointment) {
    static Fetch fetches[MOST_CONNECTIONS];
    const Options *options = arm->context.options;
    size_t count = appointment ? appointment->connections : (size_t)options->connections;
    warm_up(arm);
    if (appointment && options->turn_fd)
        await_turn((int)options->turn_fd);
    for (size_t tries = 1;; tries++) {
        FetchPlan plan = plan_for(arm, &arm->addresses[arm->address_in_use], target);
        if (appointment) {
            plan.port = appointment->port;
            plan.cpu = appointment->cpu;
            plan.leave_idle = true;
        }
        fetch_run(fetches, count, plan);
        if (any_connected(fetches, count) || tries == arm->address_count)
            return conclude(arm, fetches, count);
        for (size_t i = 0; i < count; i++)
            connection_release(&fetches[i].connection);
        arm->address_in_use = (arm->address_in_use + 1) % arm->address_count;
    }
}

static int run_urls(const Options *options, Arm *arms) {
    int exit_status = EXIT_SUCCESS;
    for (int64_t round = 0; round < options->count; round++) {
        for (Arm *arm = arms; arm < arms + options->arm_count; arm++) {
            Ending ending =
                fetch_from_host(arm, arm->context.arm->handshake_only ? NULL : arm->url.target, NULL);
            if (ending.error) {
                warnx("%s: %s", arm->context.arm->url, ending.error);
                exit_status = EXIT_FAILURE;
            }
        }
    }
    return exit_status;
}

// A failure is a result like any other here. The run ends early when packets may be left on the path.
static int run_schedule(const Options *options, Arm *arms) {
    Schedule schedule = schedule_read(options);
    bool idle = true;
    for (size_t i = 0; idle && i < schedule.count; i++) {
        const Appointment *next = &schedule.appointments[i];
        char target[32];
        snprintf(target, sizeof target, "/bytes/%" PRId64, next->bytes);
        idle = fetch_from_host(&arms[next->arm], next->bytes ? target : NULL, next).idle;
    }
    free(schedule.appointments);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    process_set_up();
    Options options = options_parse(CLIENT, argc, argv);
    deadline_set_up();
    report_set_up();
    Arm *arms = resize(NULL, options.arm_count * sizeof *arms);
    for (size_t i = 0; i < options.arm_count; i++)
        arm_create(&arms[i], &options, &options.arms[i]);

    int exit_status = options.schedule ? run_schedule(&options, arms) : run_urls(&options, arms);

    for (size_t i = 0; i < options.arm_count; i++) {
        SSL_SESSION_free(arms[i].session);
        context_destroy(&arms[i].context);
    }
    free(arms);
    free(options.arms);
    return exit_status;
}
