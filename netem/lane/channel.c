#include "channel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "system.h"

static entry *plan;

static char *receive_field(size_t *size) {
    uint64_t length = 0;
    if (recv(CHANNEL_FD, &length, sizeof length, MSG_WAITALL) != sizeof length)
        _exit(EXIT_FAILURE); // the caller has gone
    char *field = allocate(length + 1);
    if (length && recv(CHANNEL_FD, field, length, MSG_WAITALL) != (ssize_t)length)
        _exit(EXIT_FAILURE);
    field[length] = '\0';
    *size = length;
    return field;
}

void plan_receive(void) {
    size_t name_size = 0;
    entry **tail = &plan;
    do {
        entry *item = allocate(sizeof *item);
        *item = (entry){.name = receive_field(&name_size)};
        item->value = receive_field(&item->size);
        *tail = item;
        tail = &item->next;
    } while (name_size);
}

const entry *plan_find(const char *name, const entry *after) {
    const entry *item = after ? after->next : plan;
    while (item && strcmp(item->name, name) != 0)
        item = item->next;
    return item;
}

const entry *plan_require(const char *name) {
    const entry *item = plan_find(name, NULL);
    if (!item)
        fail("error", "the plan lacks %s", name);
    return item;
}

int64_t plan_number(const char *name) {
    return strtoll(plan_require(name)->value, NULL, 10);
}

static void send_field(const void *field, uint64_t size) {
    if (!write_all(CHANNEL_FD, &size, sizeof size) || !write_all(CHANNEL_FD, field, size))
        _exit(EXIT_FAILURE);
}

void report(const char *name, const void *value, size_t size) {
    send_field(name, strlen(name));
    send_field(value, size);
}

void report_number(const char *name, int64_t value) {
    char text[24];
    report(name, text, (size_t)snprintf(text, sizeof text, "%" PRId64, value));
}

// In pieces, which the caller joins.
void report_file(const char *name, int fd) {
    static char piece[1 << 16];
    off_t offset = 0;
    ssize_t size = 0;
    do {
        size = must(pread(fd, piece, sizeof piece, offset), "read an output file");
        report(name, piece, (size_t)size);
        offset += size;
    } while (size);
}
