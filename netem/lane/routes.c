#include "routes.h"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <string.h>

#include "channel.h"
#include "netlink.h"

static struct {
    int routing;
    uint32_t device;
    struct in_addr far_address;
    route in_force;
} ends[ENDS];

void routes_open(const route built[ENDS]) {
    for (place end = CLIENT; end <= SERVER; end++) {
        enter_place(end);
        ends[end].routing = netlink_open();
        ends[end].device = if_nametoindex(plan_require("end_device")->value);
        inet_aton(plan_require(end == CLIENT ? "server.address" : "client.address")->value,
                  &ends[end].far_address);
        ends[end].in_force = built[end];
    }
}

static void replace_route(place end, const route *wanted) {
    const struct rtmsg to_one_host = {.rtm_family = AF_INET,
                                      .rtm_dst_len = 32,
                                      .rtm_table = RT_TABLE_MAIN,
                                      .rtm_protocol = RTPROT_BOOT,
                                      .rtm_scope = RT_SCOPE_LINK,
                                      .rtm_type = RTN_UNICAST};
    netlink_request(RTM_NEWROUTE, NLM_F_REPLACE, "a route's windows and congestion control");
    netlink_append(&to_one_host, sizeof to_one_host);
    netlink_put_checked(RTA_DST, &ends[end].far_address, sizeof(struct in_addr));
    netlink_put_checked(RTA_OIF, &ends[end].device, sizeof(uint32_t));
    size_t metrics = netlink_nest(RTA_METRICS);
    if (wanted->window_bytes)
        netlink_put_checked(RTAX_WINDOW, &wanted->window_bytes, sizeof(uint32_t));
    netlink_put_checked(RTAX_INITCWND, &wanted->initcwnd, sizeof(uint32_t));
    netlink_put_checked(RTAX_INITRWND, &wanted->initrwnd, sizeof(uint32_t));
    netlink_put_checked(RTAX_CC_ALGO, wanted->congestion, strlen(wanted->congestion) + 1);
    netlink_end_nest(metrics);
    netlink_exchange(ends[end].routing);
}

void routes_apply(const route wanted[ENDS]) {
    for (place end = CLIENT; end <= SERVER; end++) {
        // The kernel does not echo a route that changes nothing.
        if (memcmp(&ends[end].in_force, &wanted[end], sizeof(route)) != 0)
            replace_route(end, &wanted[end]);
        ends[end].in_force = wanted[end];
    }
}
