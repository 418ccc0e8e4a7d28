// Requests to the kernel's routing socket, sent several at a time and checked against the kernel's echo.
#pragma once

#include <stddef.h>
#include <stdint.h>

// For the current network namespace.
int netlink_open(void);

// Starts a request. `what` names it in a report of its failure, and must last until the exchange.
void netlink_request(uint16_t type, uint16_t flags, const char *what);
void netlink_append(const void *bytes, size_t size);
void netlink_put(uint16_t type, const void *value, size_t size);
// What is added between these two is the value of one attribute.
size_t netlink_nest(uint16_t type);
void netlink_end_nest(size_t nest);

// The kernel's own account of what this request set must hold these bytes.
void netlink_expect(const void *bytes, size_t size);
// An attribute that must come back as it went.
void netlink_put_checked(uint16_t type, const void *value, size_t size);

// Sends all requests so far, and ends the lane if one is refused or comes back changed.
// Returns the number of packets that the echoed qdiscs hold.
size_t netlink_exchange(int fd);
