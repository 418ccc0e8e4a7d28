#include "meter.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "channel.h"
#include "system.h"

#define PARAMETERS "/sys/module/cpu_meter/parameters/"

static int shares_fd = -1, spinners_fd = -1;
static unsigned inodes[ENDS];
static int64_t earlier_spinners;

void meter_open(void) {
    if (!plan_find("metered", NULL))
        return;
    shares_fd = must(open(PARAMETERS "shares", O_WRONLY | O_CLOEXEC), "open the CPU meter");
    spinners_fd = must(open(PARAMETERS "spinners", O_RDONLY | O_CLOEXEC), "open the CPU meter");
    for (place end = CLIENT; end <= SERVER; end++)
        inodes[end] = (unsigned)place_inode(end);
    earlier_spinners = meter_spinners();
    meter_charge((uint32_t[ENDS]){0});
}

void meter_charge(const uint32_t shares[ENDS]) {
    char text[64];
    int size = snprintf(text, sizeof text, "%u,%u,%u,%u", inodes[CLIENT], shares[CLIENT], inodes[SERVER],
                        shares[SERVER]);
    if (shares_fd >= 0)
        must(pwrite(shares_fd, text, (size_t)size, 0), "set the CPU meter");
}

int64_t meter_spinners(void) {
    char text[24];
    read_text(spinners_fd, text, sizeof text);
    return strtoll(text, NULL, 10) - earlier_spinners;
}
