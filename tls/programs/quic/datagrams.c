#include "datagrams.h"

#include <err.h>
#include <errno.h>
#include <linux/sock_diag.h>
#include <stdlib.h>
#include <sys/timerfd.h>

enum { BUFFER_BYTES = 64 << 20 };

// Without privilege, the host's limit caps the request.
static void grow_buffer(int socket, int forced, int capped) {
    if (setsockopt(socket, SOL_SOCKET, forced, &(int){BUFFER_BYTES}, sizeof(int)) != 0)
        setsockopt(socket, SOL_SOCKET, capped, &(int){BUFFER_BYTES}, sizeof(int));
}

int datagrams_socket(sa_family_t family) {
    int opened = socket(family, SOCK_DGRAM, 0);
    if (opened < 0)
        err(EXIT_FAILURE, "cannot make a socket");
    grow_buffer(opened, SO_RCVBUFFORCE, SO_RCVBUF);
    if (family == AF_UNIX) // whose datagrams count against their sender until they are read
        grow_buffer(opened, SO_SNDBUFFORCE, SO_SNDBUF);
    return opened;
}

static void describe(Batch *batch, unsigned place, size_t size, const Address *peer, socklen_t peer_size) {
    batch->contents[place] = (struct iovec){batch->bytes[place], size};
    batch->headers[place].msg_hdr = (struct msghdr){.msg_name = (void *)peer,
                                                    .msg_namelen = peer_size,
                                                    .msg_iov = &batch->contents[place],
                                                    .msg_iovlen = 1};
}

// Well below LONGEST_RECEIVE_NS, as the kernel rounds it up to its ticks.
void datagrams_allow_waiting(int socket) {
    struct timeval patience = {.tv_usec = LONGEST_RECEIVE_NS / 2 / 1000};
    if (setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0)
        err(EXIT_FAILURE, "cannot give a socket a time-out");
}

int datagrams_receive(int socket, Batch *batch, bool waits) {
    for (unsigned i = 0; i < BATCH_DATAGRAMS; i++)
        describe(batch, i, sizeof batch->bytes[i], &batch->senders[i], sizeof batch->senders[i].local);
    int count =
        recvmmsg(socket, batch->headers, BATCH_DATAGRAMS, waits ? MSG_WAITFORONE : MSG_DONTWAIT, NULL);
    batch->count = count < 0 ? 0 : (unsigned)count;
    for (unsigned i = 0; i < batch->count; i++)
        batch->senders[i].size = batch->headers[i].msg_hdr.msg_namelen;
    return count < 0 && errno != EAGAIN && errno != EINTR ? errno : 0;
}

void datagrams_add(Batch *batch, size_t size, const Address *to) {
    describe(batch, batch->count++, size, to, to ? to->size : 0);
}

int datagrams_send(int socket, Batch *batch) {
    unsigned count = batch->count;
    batch->count = 0;
    for (unsigned sent = 0; sent < count;) {
        int flags = batch->headers->msg_hdr.msg_name ? MSG_DONTWAIT : 0;
        int more = sendmmsg(socket, batch->headers + sent, count - sent, flags);
        if (more < 0) // QUIC takes a lack of room for a loss
            return errno == EAGAIN || errno == ENOBUFS || errno == EINTR ? 0 : errno;
        sent += (unsigned)more;
    }
    return 0;
}

int64_t datagrams_overflows(int socket) {
    uint32_t counts[SK_MEMINFO_VARS] = {0};
    getsockopt(socket, SOL_SOCKET, SO_MEMINFO, counts, &(socklen_t){sizeof counts});
    return counts[SK_MEMINFO_DROPS];
}

Alarm alarm_create(void) {
    Alarm alarm = {timerfd_create(CLOCK_MONOTONIC, 0), INT64_MAX};
    if (alarm.file < 0)
        err(EXIT_FAILURE, "cannot create a timer");
    return alarm;
}

void alarm_set(Alarm *alarm, int64_t time_ns) {
    struct itimerspec setting = {.it_value = to_timespec(time_ns == INT64_MAX ? 0 : time_ns)};
    timerfd_settime(alarm->file, TFD_TIMER_ABSTIME, &setting, NULL);
    alarm->time_ns = time_ns;
}

void alarm_ring_by(Alarm *alarm, int64_t time_ns) {
    if (time_ns < alarm->time_ns)
        alarm_set(alarm, time_ns);
}

// A datagram mostly comes first. So poll's own time-out does for all but the last hundredth of the wait.
void datagrams_await(struct pollfd *files, size_t count, int64_t time_ns) {
    static Alarm alarm;
    int64_t left_ns = time_ns - now_ns();
    struct timespec most = to_timespec(left_ns > 0 ? left_ns - left_ns / 100 - 1 : 0);
    if (ppoll(files, count, &most, NULL) > 0 || now_ns() >= time_ns)
        return;
    if (!alarm.time_ns)
        alarm = alarm_create();
    alarm_set(&alarm, time_ns);
    files[count] = (struct pollfd){alarm.file, POLLIN, 0};
    poll(files, count + 1, -1);
}
