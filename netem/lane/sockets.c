#include "sockets.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

enum { TCP4, TCP6, COUNTS4, COUNTS6, SNMP, TABLES };
static const char *const NAMES[TABLES] = {"tcp", "tcp6", "sockstat", "sockstat6", "snmp"};
static int tables[ENDS][TABLES];

// A file stays with the namespace that it was opened in. IPv6's may be missing.
void sockets_open(void) {
    for (place end = CLIENT; end <= SERVER; end++) {
        enter_place(end);
        for (int table = 0; table < TABLES; table++) {
            char path[32];
            snprintf(path, sizeof path, "/proc/self/net/%s", NAMES[table]);
            tables[end][table] = open(path, O_RDONLY | O_CLOEXEC);
        }
    }
}

static const char *text_of(place end, int table) {
    static char text[8192];
    read_text(tables[end][table], text, sizeof text);
    return text;
}

bool sockets_are_open(place end) {
    const char *label = "\nTCP: inuse ", *label6 = "TCP6: inuse ";
    const char *count = strstr(text_of(end, COUNTS4), label);
    if (count && count[strlen(label)] != '0')
        return true;
    count = strstr(text_of(end, COUNTS6), label6);
    return count && count[strlen(label6)] != '0';
}

// Listeners come first in the tables, and only they have a peer of all zeros.
bool sockets_listen_on(place end, uint16_t port) {
    char row[16];
    snprintf(row, sizeof row, ":%04X 00000000", port);
    // Each reading of those tables walks a hash table of the whole host.
    return sockets_are_open(end) && (strstr(text_of(end, TCP4), row) || strstr(text_of(end, TCP6), row));
}

int64_t sockets_retransmits(void) {
    enum { RETRANSMITS_COLUMN = 12 };
    int64_t sum = 0;
    for (place end = CLIENT; end <= SERVER; end++) {
        const char *names = strstr(text_of(end, SNMP), "\nTcp:");
        char *field = names ? strstr(names + 1, "\nTcp:") : NULL;
        if (!field)
            fail("error", "cannot read TCP's counters");
        field += strlen("\nTcp:");
        int64_t value = 0;
        for (int column = 0; column < RETRANSMITS_COLUMN; column++)
            value = strtoll(field, &field, 10);
        sum += value;
    }
    return sum;
}
