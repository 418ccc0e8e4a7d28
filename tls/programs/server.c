// lastbyte-server: the listeners and the event loop.
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>

#include "address.h"
#include "clock.h"
#include "deadline.h"
#include "process.h"
#include "quic/datagrams.h"
#include "quic/host.h"
#include "report.h"
#include "schedule.h"
#include "serve.h"

enum { MAX_EVENTS = 64 };

// An event points to this, which a Listener and a Client start with.
typedef enum { LISTENER, WARM_UP_LISTENER, CONNECTED, QUIC_ALARM } Source;

typedef struct {
    Source source;
    int socket;
    Address address;
    const Context *context;
} Listener;

typedef struct Client {
    Source source;
    Exchange exchange;
    Io awaited;
    int64_t deadline_ns;
    TAILQ_ENTRY(Client) link;
} Client;

typedef struct {
    const Options *options;
    Schedule schedule;
    int epoll;
    Listener *listeners;
    size_t listener_count;
    TAILQ_HEAD(, Client) clients; // by deadline
    int64_t client_count;
    bool out_of_files;
    Host *quic; // NULL: no arm has it
} Server;

static void watch(const Server *server, int operation, int socket, Io awaited, void *source) {
    struct epoll_event event = {.events = awaited == IO_WAIT_READ ? EPOLLIN : EPOLLOUT, .data.ptr = source};
    if (epoll_ctl(server->epoll, operation, socket, &event) != 0)
        err(EXIT_FAILURE, "cannot watch a socket");
}

static void listen_for_datagrams(Server *server, Listener *listener, const char *where) {
    static Source alarm = QUIC_ALARM;
    if (!server->quic) {
        server->quic = host_create(server->options, &server->schedule);
        watch(server, EPOLL_CTL_ADD, host_alarm(server->quic), IO_WAIT_READ, &alarm);
    }
    Address *address = &listener->address;
    listener->socket = datagrams_socket(address->any.sa_family);
    if (bind(listener->socket, &address->any, address->size) != 0 ||
        getsockname(listener->socket, &address->any, &address->size) != 0)
        err(EXIT_FAILURE, "cannot listen on %s (choose another address with --listen)", where);
    watch(server, EPOLL_CTL_ADD, listener->socket, IO_WAIT_READ, listener);
}

static void add_listener(Server *server, Source source, const char *where, const Context *context) {
    Listener *listener = &server->listeners[server->listener_count++];
    *listener = (Listener){.source = source, .address = address_choose(where), .context = context};
    if (context->arm->quic) {
        listen_for_datagrams(server, listener, where);
        return;
    }
    Address *address = &listener->address;
    int listening = listener->socket = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (listening < 0)
        err(EXIT_FAILURE, "cannot listen on %s", where);
    if (address_is_tcp(address)) {
        setsockopt(listening, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        setsockopt(listening, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); // connections inherit it
        // Megabytes of unsent data would only go cold in the kernel. A serial server leaves TCP as it is.
        if (!context->options->serial)
            setsockopt(listening, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){MAX_RECORD_BYTES}, sizeof(int));
    }
    if (bind(listening, &address->any, address->size) != 0 || listen(listening, SOMAXCONN) != 0 ||
        getsockname(listening, &address->any, &address->size) != 0)
        err(EXIT_FAILURE, "cannot listen on %s (choose another address with --listen)", where);
    watch(server, EPOLL_CTL_ADD, listening, IO_WAIT_READ, listener);
}

static void announce(const Server *server) {
    printf("{\"listening\":");
    for (size_t i = 0; i < server->listener_count; i++) {
        char text[ADDRESS_TEXT_BYTES];
        address_format(&server->listeners[i].address, text);
        putchar(i ? ',' : '[');
        report_string(text);
    }
    puts("]}");
    fflush(stdout);
}

static void enqueue(Server *server, Client *client) {
    const Options *options = server->options;
    client->deadline_ns = options->serial ? INT64_MAX : now_ns() + (int64_t)(options->timeout_s * NS_PER_S);
    TAILQ_INSERT_TAIL(&server->clients, client, link);
}

static void remove_client(Server *server, Client *client) {
    TAILQ_REMOVE(&server->clients, client, link);
    server->client_count--;
    serve_close(&client->exchange);
    free(client);
}

static void cut_off_stalest(Server *server, Status status, const char *error) {
    Client *client = TAILQ_FIRST(&server->clients);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): TAILQ_REMOVE updates the head through a pointer
    serve_cut_off(&client->exchange, status, error);
    remove_client(server, client);
}

static void serve(Server *server, Client *client) {
    Exchange *exchange = &client->exchange;
    exchange->connection.readable = client->awaited == IO_WAIT_READ;
    exchange->progressed = false;
    Io io = serve_advance(exchange);
    if (io != IO_WAIT_READ && io != IO_WAIT_WRITE) {
        remove_client(server, client);
        return;
    }
    if (io != client->awaited)
        watch(server, EPOLL_CTL_MOD, exchange->connection.socket, io, client);
    client->awaited = io;
    if (exchange->progressed) {
        TAILQ_REMOVE(&server->clients, client, link);
        enqueue(server, client);
    }
}

static void accept_client(Server *server, const Listener *listener) {
    bool serial = server->options->serial;
    Address peer = {.size = sizeof peer.local};
    int socket = accept(listener->socket, &peer.any, &peer.size);
    if (socket < 0) {
        server->out_of_files = errno == EMFILE || errno == ENFILE;
        return;
    }
    Client *client = resize(NULL, sizeof *client);
    *client = (Client){.source = CONNECTED, .awaited = IO_WAIT_READ};
    Appointment expected = schedule_expect(&server->schedule, server->options, address_port(&peer));
    // Blocking on the one connection saves a system call for each flight.
    bool blocking = serial && expected.connections == 1;
    serve_open(&client->exchange, listener->context, socket, address_port(&peer), blocking, expected.cpu);
    if (listener->source == WARM_UP_LISTENER) {
        SSL_set_num_tickets(client->exchange.connection.ssl, 1);
        client->exchange.reported = true;
    }
    server->client_count++;
    enqueue(server, client);
    if (!blocking)
        watch(server, EPOLL_CTL_ADD, socket, IO_WAIT_READ, client);
    if (serial)
        serve(server, client);
}

// Returns the milliseconds until the next deadline, or -1. No event may be pending, as it frees clients.
static int drop_stale_clients(Server *server) {
    while (server->client_count > 0) {
        int64_t left_ns = TAILQ_FIRST(&server->clients)->deadline_ns - now_ns();
        if (server->out_of_files || server->client_count > server->options->max_connections)
            cut_off_stalest(server, STATUS_INTERRUPTED, "dropped for a newer connection");
        else if (left_ns <= 0)
            cut_off_stalest(server, STATUS_TIMEOUT, "the client made no progress");
        else
            return server->options->serial ? -1 : (int)(left_ns / NS_PER_MS) + 1;
        server->out_of_files = false;
    }
    if (server->out_of_files)
        errx(EXIT_FAILURE, "no file is left for a connection: raise `ulimit -n`");
    return -1;
}

static void run(Server *server) {
    while (!deadline_forced()) {
        struct epoll_event events[MAX_EVENTS];
        int count = epoll_wait(server->epoll, events, MAX_EVENTS, drop_stale_clients(server));
        for (int i = 0; i < count; i++) {
            Source source = *(Source *)events[i].data.ptr;
            const Listener *listener = events[i].data.ptr;
            if (source == CONNECTED)
                serve(server, events[i].data.ptr);
            else if (source == QUIC_ALARM)
                host_expire(server->quic);
            else if (listener->context->arm->quic)
                host_receive(server->quic, listener->socket, listener->context, source == WARM_UP_LISTENER);
            else
                accept_client(server, events[i].data.ptr);
        }
    }
    while (server->client_count > 0)
        cut_off_stalest(server, STATUS_INTERRUPTED, "the server was stopped");
    if (server->quic)
        host_destroy(server->quic);
}

static void stop(int signal_number) {
    (void)signal_number;
    deadline_force();
}

static void raise_file_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int main(int argc, char **argv) {
    process_set_up();
    Options options = options_parse(SERVER, argc, argv);
    deadline_set_up();
    report_set_up();
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = stop}, NULL);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = stop}, NULL);
    raise_file_limit();

    Context *contexts = resize(NULL, options.arm_count * sizeof *contexts);
    Server server = {.options = &options, .schedule = schedule_read(&options), .epoll = epoll_create1(0)};
    server.listeners = resize(NULL, 2 * options.arm_count * sizeof *server.listeners);
    TAILQ_INIT(&server.clients);
    for (size_t i = 0; i < options.arm_count; i++) {
        const ArmOptions *arm = &options.arms[i];
        contexts[i] = context_create(&options, arm);
        add_listener(&server, LISTENER, arm->address ? arm->address : "127.0.0.1:4433", &contexts[i]);
        if (arm->warm_up)
            add_listener(&server, WARM_UP_LISTENER, arm->warm_up, &contexts[i]);
    }
    announce(&server);
    run(&server);

    for (size_t i = 0; i < server.listener_count; i++)
        if (!address_is_tcp(&server.listeners[i].address))
            unlink(server.listeners[i].address.local.sun_path);
    for (size_t i = 0; i < options.arm_count; i++)
        context_destroy(&contexts[i]);
    free(server.schedule.appointments);
    free(server.listeners);
    free(contexts);
    free(options.arms);
    return EXIT_SUCCESS;
}
