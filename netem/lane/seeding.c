#include "seeding.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "channel.h"
#include "system.h"

enum { NETEM_SEED = 14 };                    // TCA_NETEM_PRNG_SEED, which older headers lack
#define BEHIND_QUEUE TC_H_MAKE(2U << 16, 1U) // the class 2:1 of commands.py

typedef struct __attribute__((packed, aligned(4))) {
    struct nlattr head;
    uint64_t value;
} number_attribute;

// A change keeps the qdisc's packets, rate and jitter table, and sets all else anew.
typedef struct {
    struct nlmsghdr head;
    struct tcmsg qdisc;
    struct nlattr kind_head;
    char kind[8];
    struct nlattr options_head;
    struct tc_netem_qopt options;
    number_attribute delay_ns, jitter_ns, seed;
    struct nlattr loss_head, bursts_head; // left off if losses are independent
    struct tc_netem_gemodel bursts;
} change;

static int routing;

void seeding_open(void) {
    routing = must(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "open a netlink socket");
}

static number_attribute number(uint16_t type, uint64_t value) {
    return (number_attribute){{sizeof(number_attribute), type}, value};
}

static uint32_t chance(int64_t fraction) {
    return (uint32_t)earlier(fraction, UINT32_MAX);
}

// netem always starts in its first state, so for a start inside a burst the two states change roles.
static struct tc_netem_gemodel burst_model(const shaper *shape, bool in_burst) {
    uint32_t start = chance(shape->burst_start_chance), end = chance(shape->burst_end_chance);
    return in_burst ? (struct tc_netem_gemodel){.p = end, .r = start, .h = UINT32_MAX, .k1 = UINT32_MAX}
                    : (struct tc_netem_gemodel){.p = start, .r = end};
}

static void change_qdisc(int device, uint32_t parent, const shaper *shape, uint64_t seed, bool in_burst) {
    uint16_t size = shape->bursty ? sizeof(change) : offsetof(change, loss_head);
    change request = {
        .head = {.nlmsg_len = size, .nlmsg_type = RTM_NEWQDISC, .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK},
        .qdisc = {.tcm_ifindex = device, .tcm_parent = parent},
        .kind_head = {NLA_HDRLEN + sizeof "netem", TCA_KIND},
        .kind = "netem",
        .options_head = {(uint16_t)(size - offsetof(change, options_head)), TCA_OPTIONS},
        .options = {.limit = (uint32_t)plan_number("most_held_packets"), .loss = chance(shape->loss_chance)},
        .delay_ns = number(TCA_NETEM_LATENCY64, (uint64_t)shape->delay_ns),
        .jitter_ns = number(TCA_NETEM_JITTER64, (uint64_t)shape->jitter_ns),
        .seed = number(NETEM_SEED, seed),
        .loss_head = {sizeof(change) - offsetof(change, loss_head), TCA_NETEM_LOSS},
        .bursts_head = {sizeof(change) - offsetof(change, bursts_head), NETEM_LOSS_GE},
        .bursts = burst_model(shape, in_burst),
    };
    struct {
        struct nlmsghdr head;
        struct nlmsgerr outcome;
    } answer = {0};
    must(send(routing, &request, size, 0), "seed netem");
    must(recv(routing, &answer, sizeof answer, 0), "seed netem");
    errno = -answer.outcome.error;
    must(answer.outcome.error, "seed netem");
}

void seeding_apply(int device, const shaper *shape, const luck *fate) {
    shaper root = *shape;
    if (shape->queue_bytes) {
        shaper timing = {.delay_ns = shape->delay_ns, .jitter_ns = shape->jitter_ns};
        change_qdisc(device, BEHIND_QUEUE, &timing, fate->behind_queue.seed, false);
        root.delay_ns = root.jitter_ns = 0;
    }
    change_qdisc(device, TC_H_ROOT, &root, fate->root.seed, fate->in_burst);
}

int seeding_trap_sockets(void) {
    enum { LOW_HALF = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0 };
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + LOW_HALF),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_INET, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_INET6, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    // Without SPEC_ALLOW, some kernels slow a filtered process's CPU down.
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    return must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter), "watch for new sockets");
}

// ENOENT: a signal has taken the process out of the call.
void seeding_answer(int trap, void (*prepare)(void)) {
    struct seccomp_notif call = {0};
    int result = ioctl(trap, SECCOMP_IOCTL_NOTIF_RECV, &call);
    if (result == 0) {
        prepare();
        struct seccomp_notif_resp go_on = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        result = ioctl(trap, SECCOMP_IOCTL_NOTIF_SEND, &go_on);
    }
    must(result < 0 && errno != ENOENT ? -1 : 0, "let the client make a socket");
}
