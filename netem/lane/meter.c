#include "meter.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "channel.h"
#include "system.h"

#define PARAMETERS "/sys/module/cpu_meter/parameters/"

static int shares_fd = -1, spinners_fd = -1, charged_fd = -1;
static unsigned inodes[ENDS];
static int64_t earlier_spinners, earlier_charged_ns[ENDS];

static void set_shares(const uint32_t shares[ENDS], bool timed) {
    char text[64];
    int size = snprintf(text, sizeof text, "%u,%u,%u,%u,%d", inodes[CLIENT], shares[CLIENT], inodes[SERVER],
                        shares[SERVER], timed);
    if (shares_fd >= 0)
        must(pwrite(shares_fd, text, (size_t)size, 0), "set the CPU meter");
}

static void read_charged(int64_t charged_ns[ENDS]) {
    char text[64], *rest = NULL;
    read_text(charged_fd, text, sizeof text);
    charged_ns[CLIENT] = strtoll(text, &rest, 10);
    charged_ns[SERVER] = strtoll(rest + (*rest == ','), NULL, 10);
}

void meter_open(void) {
    if (!plan_find("metered", NULL))
        return;
    shares_fd = must(open(PARAMETERS "shares", O_WRONLY | O_CLOEXEC), "open the CPU meter");
    spinners_fd = must(open(PARAMETERS "spinners", O_RDONLY | O_CLOEXEC), "open the CPU meter");
    charged_fd = must(open(PARAMETERS "charged_ns", O_RDONLY | O_CLOEXEC), "open the CPU meter");
    for (place end = CLIENT; end <= SERVER; end++)
        inodes[end] = (unsigned)place_inode(end);
    earlier_spinners = meter_spinners();
    set_shares((uint32_t[ENDS]){0}, false);
}

void meter_start(const uint32_t shares[ENDS]) {
    read_charged(earlier_charged_ns);
    set_shares(shares, true);
}

void meter_stop(int64_t charged_ns[ENDS]) {
    set_shares((uint32_t[ENDS]){0}, false);
    read_charged(charged_ns);
    for (place end = CLIENT; end <= SERVER; end++)
        charged_ns[end] = charged_fd < 0 ? -1 : charged_ns[end] - earlier_charged_ns[end];
}

int64_t meter_spinners(void) {
    char text[24];
    read_text(spinners_fd, text, sizeof text);
    return strtoll(text, NULL, 10) - earlier_spinners;
}
