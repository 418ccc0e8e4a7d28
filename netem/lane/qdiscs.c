#include "qdiscs.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include "channel.h"
#include "netlink.h"
#include "system.h"

enum { NETEM_SEED = 14 }; // TCA_NETEM_PRNG_SEED, which older headers lack
enum { TICK_NS = 64 };
// As in commands.py.
#define POLICER_HOLDER TC_H_MAKE(2U << 16, 0U)
#define BEHIND_QUEUE TC_H_MAKE(2U << 16, 1U)
enum { POLICER_PREFERENCE = 1, POLICER_HANDLE = 1, POLICER_MTU = 131072 };

static int routing;
static int devices[ENDS]; // by sender
static bool has_policers, has_tables;
static uint32_t most_held;
static struct {
    int64_t bytes_per_s, queue_bytes;
} policed[ENDS];

void qdiscs_open(void) {
    enter_place(LINK);
    routing = netlink_open();
    has_policers = plan_find("policers", NULL);
    most_held = (uint32_t)plan_number("most_held_packets");
    devices[CLIENT] = (int)if_nametoindex(plan_require("server.device")->value);
    devices[SERVER] = (int)if_nametoindex(plan_require("client.device")->value);
}

bool qdiscs_are_empty(void) {
    for (place sender = CLIENT; sender <= SERVER; sender++) {
        netlink_request(RTM_GETQDISC, NLM_F_ECHO, "netem");
        netlink_append(&(struct tcmsg){.tcm_ifindex = devices[sender], .tcm_parent = TC_H_ROOT},
                       sizeof(struct tcmsg));
    }
    return netlink_exchange(routing) == 0;
}

static uint32_t clipped(int64_t number) {
    return (uint32_t)earlier(number, UINT32_MAX);
}

// netem always starts in its first state, so for a start inside a burst the two states change roles.
static void put_bursts(const shaper *shape, bool in_burst) {
    uint32_t start = clipped(shape->burst_start_chance), end = clipped(shape->burst_end_chance);
    struct tc_netem_gemodel model = {.p = start, .r = end};
    if (in_burst)
        model = (struct tc_netem_gemodel){.p = end, .r = start, .h = UINT32_MAX, .k1 = UINT32_MAX};
    size_t loss = netlink_nest(TCA_NETEM_LOSS);
    netlink_put_checked(NETEM_LOSS_GE, &model, sizeof model);
    netlink_end_nest(loss);
}

// A change keeps the qdisc's packets and its jitter table.
static void change_netem(int device, uint32_t parent, const shaper *shape, uint64_t seed, bool in_burst) {
    netlink_request(RTM_NEWQDISC, 0, "netem");
    netlink_append(&(struct tcmsg){.tcm_ifindex = device, .tcm_parent = parent}, sizeof(struct tcmsg));
    netlink_put(TCA_KIND, "netem", sizeof "netem");
    size_t nest = netlink_nest(TCA_OPTIONS);
    struct tc_netem_qopt options = {.latency = clipped(shape->delay_ns / TICK_NS),
                                    .jitter = clipped(shape->jitter_ns / TICK_NS),
                                    .limit = most_held,
                                    .loss = clipped(shape->loss_chance)};
    netlink_append(&options, sizeof options);
    netlink_expect(&options, sizeof options);
    netlink_put_checked(TCA_NETEM_LATENCY64, &shape->delay_ns, sizeof(int64_t));
    netlink_put_checked(TCA_NETEM_JITTER64, &shape->jitter_ns, sizeof(int64_t));
    struct tc_netem_rate rate = {.rate = clipped(shape->bytes_per_s)};
    netlink_put_checked(TCA_NETEM_RATE, &rate, sizeof rate);
    if (shape->bytes_per_s > UINT32_MAX)
        netlink_put_checked(TCA_NETEM_RATE64, &shape->bytes_per_s, sizeof(int64_t));
    if (shape->bursty)
        put_bursts(shape, in_burst);
    if (!has_tables && shape->jitter_table_size)
        netlink_put(TCA_NETEM_DELAY_DIST, shape->jitter_table, shape->jitter_table_size * sizeof(int16_t));
    netlink_put(NETEM_SEED, &seed, sizeof seed);
    netlink_end_nest(nest);
}

static struct tc_police policer_for(const shaper *shape) {
    if (!shape->queue_bytes)
        return (struct tc_police){.action = TC_ACT_OK, .mtu = POLICER_MTU};
    return (struct tc_police){
        .action = TC_ACT_SHOT,
        .burst = clipped(shaper_sending_ns(shape, shape->queue_bytes) / TICK_NS + 1),
        .mtu = POLICER_MTU,
        .rate = {.rate = clipped(shape->bytes_per_s), .linklayer = TC_LINKLAYER_ETHERNET}};
}

static void put_police_action(struct tc_police policer, int64_t bytes_per_s) {
    size_t actions = netlink_nest(TCA_MATCHALL_ACT), first_action = netlink_nest(1);
    netlink_put(TCA_ACT_KIND, "police", sizeof "police");
    size_t options = netlink_nest(TCA_ACT_OPTIONS);
    // The kernel asks for a table of sending times and the size of its cells, and uses neither.
    static const uint8_t unused_table[TC_RTAB_SIZE];
    policer.rate.cell_log = 1;
    netlink_put(TCA_POLICE_TBF, &policer, sizeof policer);
    netlink_put(TCA_POLICE_RATE, unused_table, sizeof unused_table);
    netlink_put(TCA_POLICE_RATE64, &bytes_per_s, sizeof bytes_per_s);
    netlink_end_nest(options);
    netlink_end_nest(first_action);
    netlink_end_nest(actions);
}

static void request_filter(uint16_t type, uint16_t flags, int device, uint32_t handle) {
    const struct tcmsg filter = {.tcm_ifindex = device,
                                 .tcm_handle = handle,
                                 .tcm_parent = POLICER_HOLDER,
                                 .tcm_info = TC_H_MAKE(POLICER_PREFERENCE << 16, htons(ETH_P_ALL))};
    netlink_request(type, flags, "the queue");
    netlink_append(&filter, sizeof filter);
    netlink_put(TCA_KIND, "matchall", sizeof "matchall");
}

// matchall cannot be changed, and a policer by itself only with privilege on the host.
static void replace_policer(int device, const shaper *shape) {
    struct tc_police policer = policer_for(shape);
    request_filter(RTM_DELTFILTER, 0, device, 0);
    request_filter(RTM_NEWTFILTER, NLM_F_CREATE | NLM_F_EXCL, device, POLICER_HANDLE);
    size_t options = netlink_nest(TCA_OPTIONS);
    netlink_put(TCA_MATCHALL_CLASSID, &(uint32_t){BEHIND_QUEUE}, sizeof(uint32_t));
    put_police_action(policer, shape->bytes_per_s);
    netlink_end_nest(options);
    // A new matchall's echo leaves out its settings.
    request_filter(RTM_GETTFILTER, 0, device, POLICER_HANDLE);
    netlink_expect((uint8_t *)&policer + offsetof(struct tc_police, action),
                   offsetof(struct tc_police, peakrate) - offsetof(struct tc_police, action));
    if (shape->queue_bytes && shape->bytes_per_s > UINT32_MAX)
        netlink_expect(&shape->bytes_per_s, sizeof(int64_t));
}

static void change_direction(place sender, const shaper *shape, const luck *fate) {
    // A finite queue stands between the loss and the rest. Without one, the first netem does it all.
    shaper first = *shape;
    shaper second = {.jitter_table = shape->jitter_table, .jitter_table_size = shape->jitter_table_size};
    if (shape->queue_bytes) {
        second.delay_ns = shape->delay_ns;
        second.jitter_ns = shape->jitter_ns;
        second.bytes_per_s = shape->bytes_per_s;
        first.delay_ns = first.jitter_ns = first.bytes_per_s = 0;
    }
    change_netem(devices[sender], TC_H_ROOT, &first, fate->root.seed, fate->in_burst);
    if (!has_policers)
        return;
    change_netem(devices[sender], BEHIND_QUEUE, &second, fate->behind_queue.seed, false);
    if (policed[sender].bytes_per_s != shape->bytes_per_s ||
        policed[sender].queue_bytes != shape->queue_bytes)
        replace_policer(devices[sender], shape);
    policed[sender].bytes_per_s = shape->bytes_per_s;
    policed[sender].queue_bytes = shape->queue_bytes;
}

bool qdiscs_apply(const shaper shapers[ENDS], const luck fates[ENDS]) {
    for (place sender = CLIENT; sender <= SERVER; sender++)
        change_direction(sender, &shapers[sender], &fates[sender]);
    has_tables = true;
    return netlink_exchange(routing) == 0;
}
