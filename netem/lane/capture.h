// Every packet at one end of a lane, as a pcap file with nanosecond times.
#pragma once

#include <stdio.h>

#include "namespaces.h"
#include "tap.h"

typedef struct {
    tap source;
    FILE *file;
    unsigned missed;
} capture;

void capture_open(capture *self, place end);
void capture_drain(capture *self);
void capture_report(capture *self, place end);
