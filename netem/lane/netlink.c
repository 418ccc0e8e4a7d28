#include "netlink.h"

#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "system.h"

enum { MOST_REQUESTS = 10, MOST_EXPECTATIONS = 8, EXPECTATION_BYTES = 32, ANSWER_BYTES = 1024 };

typedef struct {
    const char *what;
    bool echoed;
    size_t count;
    struct {
        size_t size;
        uint8_t bytes[EXPECTATION_BYTES];
    } expected[MOST_EXPECTATIONS];
} request;

static request requests[MOST_REQUESTS];
static size_t request_count;
static _Alignas(struct nlmsghdr) uint8_t outgoing[1 << 17]; // two jitter tables of the largest size fit
static size_t used, head_at;

int netlink_open(void) {
    return must(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "open a netlink socket");
}

static struct nlmsghdr *head(void) {
    return (struct nlmsghdr *)(outgoing + head_at);
}

void netlink_append(const void *bytes, size_t size) {
    if (NLMSG_ALIGN(size) > sizeof outgoing - used)
        fail("error", "a request to the kernel is too long");
    memset(outgoing + used, 0, NLMSG_ALIGN(size));
    memcpy(outgoing + used, bytes, size);
    used += NLMSG_ALIGN(size);
    head()->nlmsg_len = (uint32_t)(used - head_at);
}

void netlink_request(uint16_t type, uint16_t flags, const char *what) {
    struct nlmsghdr start = {
        .nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags, .nlmsg_seq = (uint32_t)request_count};
    requests[request_count++] = (request){.what = what};
    head_at = used;
    netlink_append(&start, sizeof start);
}

void netlink_put(uint16_t type, const void *value, size_t size) {
    netlink_append(&(struct nlattr){(uint16_t)(NLA_HDRLEN + size), type}, NLA_HDRLEN);
    netlink_append(value, size);
}

size_t netlink_nest(uint16_t type) {
    netlink_append(&(struct nlattr){0, type}, NLA_HDRLEN);
    return used - NLA_HDRLEN;
}

void netlink_end_nest(size_t nest) {
    ((struct nlattr *)(outgoing + nest))->nla_len = (uint16_t)(used - nest);
}

void netlink_expect(const void *bytes, size_t size) {
    request *latest = &requests[request_count - 1];
    head()->nlmsg_flags |= NLM_F_ECHO;
    latest->expected[latest->count].size = size;
    memcpy(latest->expected[latest->count++].bytes, bytes, size);
}

void netlink_put_checked(uint16_t type, const void *value, size_t size) {
    size_t start = used;
    netlink_put(type, value, size);
    netlink_expect(outgoing + start, NLA_HDRLEN + size);
}

static size_t held_packets(struct nlmsghdr *qdisc, size_t size) {
    struct tc_stats counts = {0};
    size -= NLMSG_LENGTH(sizeof(struct tcmsg));
    for (struct rtattr *item = TCA_RTA(NLMSG_DATA(qdisc)); RTA_OK(item, size); item = RTA_NEXT(item, size))
        if (item->rta_type == TCA_STATS)
            memcpy(&counts, RTA_DATA(item), sizeof counts);
    return counts.qlen;
}

static size_t take_answer(struct nlmsghdr *answer, size_t size) {
    request *asked = &requests[answer->nlmsg_seq % MOST_REQUESTS];
    if (answer->nlmsg_type == NLMSG_ERROR)
        fail("refused", "%s: %s", asked->what, strerror(-((struct nlmsgerr *)NLMSG_DATA(answer))->error));
    asked->echoed = true;
    for (size_t index = 0; index < asked->count; index++)
        asked->echoed &= memmem(answer, size, asked->expected[index].bytes, asked->expected[index].size) != 0;
    return answer->nlmsg_type == RTM_NEWQDISC ? held_packets(answer, size) : 0;
}

size_t netlink_exchange(int fd) {
    static _Alignas(struct nlmsghdr) uint8_t answers[MOST_REQUESTS][ANSWER_BYTES];
    struct iovec rooms[MOST_REQUESTS];
    struct mmsghdr messages[MOST_REQUESTS];
    for (size_t index = 0; index < MOST_REQUESTS; index++) {
        rooms[index] = (struct iovec){answers[index], ANSWER_BYTES};
        messages[index] = (struct mmsghdr){.msg_hdr = {.msg_iov = &rooms[index], .msg_iovlen = 1}};
    }
    // The kernel has answered by the time that the call returns.
    must(send(fd, outgoing, used, 0), "change the link");
    int count = must(recvmmsg(fd, messages, MOST_REQUESTS, MSG_DONTWAIT, NULL), "read the link back");
    size_t held = 0;
    for (int index = 0; index < count; index++)
        held += take_answer((struct nlmsghdr *)answers[index], messages[index].msg_len);
    for (size_t index = 0; index < request_count; index++)
        if (requests[index].count && !requests[index].echoed)
            fail("differs", "the kernel shows other settings for %s", requests[index].what);
    request_count = used = 0;
    return held;
}
