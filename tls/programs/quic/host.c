#include "host.h"

#include <err.h>
#include <search.h>
#include <string.h>
#include <unistd.h>

#include "cipher.h"
#include "clock.h"
#include "process.h"
#include "tokens.h"

// With this many handshakes open from addresses that may be forged, newcomers get a Retry, which holds no
// state.
enum { MOST_UNPROVEN = 128 };

struct Host {
    const Options *options;
    const Schedule *schedule;
    Alarm alarm;
    void *names;                // a tsearch tree
    TAILQ_HEAD(, Guest) guests; // by deadline
    int64_t guest_count, unproven_count;
    bool departed[UINT16_MAX + 1]; // by port: a scheduled client has said that it is done
};

typedef struct {
    int socket;
    const Context *context;
    bool warm_up;
    const Address *sender;
    const uint8_t *bytes;
    size_t size;
} Arrival;

Host *host_create(const Options *options, const Schedule *schedule) {
    Host *host = resize(NULL, sizeof *host);
    *host = (Host){.options = options, .schedule = schedule, .alarm = alarm_create()};
    TAILQ_INIT(&host->guests);
    return host;
}

int host_alarm(const Host *host) {
    return host->alarm.file;
}

static int compare(const void *one, const void *other) {
    const ngtcp2_cid *first = one, *second = other;
    return first->datalen != second->datalen ? (int)first->datalen - (int)second->datalen
                                             : memcmp(first->data, second->data, first->datalen);
}

static Guest *find(const Host *host, const uint8_t *id, size_t size) {
    ngtcp2_cid key;
    ngtcp2_cid_init(&key, id, size);
    struct Name **found = tfind(&key, &host->names, compare);
    key.datalen = ID_START_BYTES;
    if (!found && size == ID_BYTES)
        found = tfind(&key, &host->names, compare);
    return found ? (*found)->guest : NULL;
}

static void enqueue(Host *host, Guest *guest) {
    const Options *options = host->options;
    guest->deadline_ns = options->serial ? INT64_MAX : now_ns() + (int64_t)(options->timeout_s * NS_PER_S);
    TAILQ_INSERT_TAIL(&host->guests, guest, link);
}

static void dismiss(Host *host, Guest *guest, Status status, const char *error) {
    for (size_t i = 0; i < 2; i++)
        tdelete(&guest->names[i], &host->names, compare);
    TAILQ_REMOVE(&host->guests, guest, link);
    host->guest_count--;
    host->unproven_count -= guest->unproven;
    quic_close(&guest->quic);
    guest_close(guest, status, error);
    free(guest);
}

static void answer_once(const Arrival *arrival, const uint8_t *datagram, ngtcp2_ssize size) {
    if (size > 0)
        sendto(arrival->socket, datagram, (size_t)size, MSG_DONTWAIT, &arrival->sender->any,
               arrival->sender->size);
}

static Guest *add_guest(Host *host, const Arrival *arrival, const Admission *admission) {
    if (host->guest_count >= host->options->max_connections)
        dismiss(host, TAILQ_FIRST(&host->guests), STATUS_INTERRUPTED, "dropped for a newer connection");
    Guest *guest = resize(NULL, sizeof *guest);
    *guest = (Guest){.address = *arrival->sender,
                     .unreported = arrival->warm_up,
                     .unproven = admission->token == NGTCP2_TOKEN_TYPE_UNKNOWN};
    Appointment expected = schedule_expect(host->schedule, host->options, address_port(arrival->sender));
    connection_open(&guest->connection, arrival->context, arrival->socket, false, expected.cpu);
    if (arrival->warm_up)
        SSL_set_num_tickets(guest->connection.ssl, 1);
    guest_open(guest, admission);
    guest->names[0] = (struct Name){admission->header.dcid, guest};
    guest->names[1] = (struct Name){guest->quic.id, guest};
    guest->names[1].id.datalen = ID_START_BYTES;
    for (size_t i = 0; i < 2; i++)
        if (!tsearch(&guest->names[i], &host->names, compare))
            errx(EXIT_FAILURE, "out of memory");
    host->guest_count++;
    host->unproven_count += guest->unproven;
    enqueue(host, guest);
    return guest;
}

static Guest *admit(Host *host, const Arrival *arrival) {
    Admission admission;
    if (ngtcp2_accept(&admission.header, arrival->bytes, arrival->size) != 0 ||
        admission.header.dcid.datalen < NGTCP2_MIN_INITIAL_DCIDLEN ||
        host->departed[address_port(arrival->sender)])
        return NULL;
    tokens_check(&admission, arrival->sender);
    if (admission.token != NGTCP2_TOKEN_TYPE_UNKNOWN ||
        (!options_validate_by(arrival->context->arm, "retry") && host->unproven_count < MOST_UNPROVEN))
        return add_guest(host, arrival, &admission);
    uint8_t retry[NGTCP2_MAX_UDP_PAYLOAD_SIZE];
    answer_once(arrival, retry,
                (ngtcp2_ssize)tokens_write_retry(retry, sizeof retry, &admission.header, arrival->sender));
    return NULL;
}

static bool are_equal(const Address *one, const Address *other) {
    return one->size == other->size && memcmp(one, other, one->size) == 0;
}

// A connection stays on the path that it began on.
static Guest *recipient(Host *host, const Arrival *arrival) {
    ngtcp2_version_cid ids;
    int fault =
        arrival->size ? ngtcp2_pkt_decode_version_cid(&ids, arrival->bytes, arrival->size, ID_BYTES) : -1;
    if (fault == NGTCP2_ERR_VERSION_NEGOTIATION) {
        uint8_t versions[NGTCP2_MAX_UDP_PAYLOAD_SIZE];
        answer_once(arrival, versions,
                    ngtcp2_pkt_write_version_negotiation(versions, sizeof versions, 0, ids.scid, ids.scidlen,
                                                         ids.dcid, ids.dcidlen,
                                                         &(uint32_t){NGTCP2_PROTO_VER_V1}, 1));
    }
    if (fault || ids.dcidlen > NGTCP2_MAX_CIDLEN)
        return NULL;
    Guest *guest = find(host, ids.dcid, ids.dcidlen);
    if (!guest)
        return admit(host, arrival);
    return guest->connection.socket == arrival->socket && are_equal(&guest->address, arrival->sender) ? guest
                                                                                                      : NULL;
}

static void attend(Host *host, Guest *guest) {
    quic_send(&guest->quic);
    if (guest->quic.is_over) {
        dismiss(host, guest, STATUS_CLOSED, "the client left before it was served");
        return;
    }
    if (guest->unproven && guest->connection.handshake_end_ns) {
        guest->unproven = false;
        host->unproven_count--;
    }
    if (guest->progressed) {
        guest->progressed = false;
        TAILQ_REMOVE(&host->guests, guest, link);
        enqueue(host, guest);
    }
    guest->expiry_ns = quic_expiry_ns(&guest->quic);
    alarm_ring_by(&host->alarm,
                  guest->expiry_ns < guest->deadline_ns ? guest->expiry_ns : guest->deadline_ns);
}

// The client's word, off the path, that the connection from this port is over.
static void see_off(Host *host, const uint8_t *message) {
    uint16_t port;
    memcpy(&port, message, sizeof port);
    host->departed[port] = port && host->options->schedule;
    for (Guest *guest = TAILQ_FIRST(&host->guests), *next; guest; guest = next) {
        next = TAILQ_NEXT(guest, link);
        if (address_port(&guest->address) == port) {
            guest->quic.is_over = true;
            dismiss(host, guest, STATUS_CLOSED, "the client left before it was served");
        }
    }
}

// Each at most once, though one that makes progress moves to the end of the queue.
static void attend_those_due(Host *host, int64_t time_ns) {
    Guest *guest = TAILQ_FIRST(&host->guests);
    for (int64_t left = host->guest_count; guest && left > 0; left--) {
        Guest *next = TAILQ_NEXT(guest, link);
        if (guest->expiry_ns <= time_ns)
            attend(host, guest);
        guest = next;
    }
}

void host_receive(Host *host, int socket, const Context *context, bool warm_up) {
    static Batch batch;
    bool unanswered = false;
    cipher_set_up(context->arm->provider);
    datagrams_receive(socket, &batch, false);
    for (unsigned i = 0; i < batch.count; i++) {
        Arrival arrival = {
            socket, context, warm_up, &batch.senders[i], batch.bytes[i], batch.headers[i].msg_len};
        if (warm_up && arrival.size == sizeof(uint16_t)) {
            see_off(host, arrival.bytes);
            continue;
        }
        Guest *guest = recipient(host, &arrival);
        if (!guest)
            continue;
        quic_read(&guest->quic, arrival.bytes, arrival.size);
        // A run of one client's datagrams gets one answer.
        if (i + 1 < batch.count && are_equal(arrival.sender, &batch.senders[i + 1]) && !guest->quic.is_over) {
            cpu_pause(&guest->connection.cpu);
            guest->expiry_ns = 0;
            unanswered = true;
        } else {
            attend(host, guest);
        }
    }
    if (unanswered)
        attend_those_due(host, 0);
}

void host_expire(Host *host) {
    int64_t time_ns = now_ns(), next_ns = INT64_MAX;
    host->alarm.time_ns = 0; // so that it is set once, below
    attend_those_due(host, time_ns);
    for (Guest *guest = TAILQ_FIRST(&host->guests), *next; guest; guest = next) {
        next = TAILQ_NEXT(guest, link);
        int64_t due_ns = guest->expiry_ns < guest->deadline_ns ? guest->expiry_ns : guest->deadline_ns;
        if (guest->deadline_ns <= time_ns)
            dismiss(host, guest, STATUS_TIMEOUT, "the client made no progress");
        else if (due_ns < next_ns)
            next_ns = due_ns;
    }
    alarm_set(&host->alarm, next_ns);
}

void host_destroy(Host *host) {
    for (Guest *guest = TAILQ_FIRST(&host->guests), *next; guest; guest = next) {
        next = TAILQ_NEXT(guest, link);
        dismiss(host, guest, STATUS_INTERRUPTED, "the server was stopped");
    }
    close(host->alarm.file);
    free(host);
}
