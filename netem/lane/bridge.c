#include "bridge.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "channel.h"
#include "namespaces.h"
#include "system.h"

static int listener, sides[ENDS] = {-1, -1};

void bridge_open(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", plan_require("bridge")->value);
    listener = must(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a Unix socket");
    must(bind(listener, (struct sockaddr *)&address, sizeof address), "bind a Unix socket");
    must(listen(listener, 1), "listen on a Unix socket");
}

void bridge_watch(struct pollfd fds[BRIDGE_FDS]) {
    for (place end = CLIENT; end <= SERVER; end++)
        fds[end] = (struct pollfd){sides[end], POLLIN, 0};
    fds[ENDS] = (struct pollfd){sides[CLIENT] < 0 ? listener : -1, POLLIN, 0};
}

void bridge_hang_up(void) {
    for (place end = CLIENT; end <= SERVER; end++) {
        close(sides[end]);
        sides[end] = -1;
    }
}

static void pick_up(void) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)plan_number("server_port")),
                                  .sin_addr.s_addr = inet_addr(plan_require("server.address")->value)};
    sides[CLIENT] = must(accept4(listener, NULL, NULL, SOCK_CLOEXEC), "accept a connection");
    enter_place(SERVER);
    sides[SERVER] = must(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
    enter_place(LINK);
    setsockopt(sides[SERVER], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(sides[SERVER], (struct sockaddr *)&address, sizeof address) != 0)
        bridge_hang_up();
}

void bridge_step(const struct pollfd fds[BRIDGE_FDS]) {
    static char bytes[1 << 16];
    for (place end = CLIENT; end <= SERVER; end++) {
        int other = sides[end == CLIENT ? SERVER : CLIENT];
        if (!fds[end].revents || sides[end] < 0 || other < 0)
            continue;
        ssize_t size = read(sides[end], bytes, sizeof bytes);
        if (size <= 0 || send(other, bytes, (size_t)size, MSG_NOSIGNAL) < 0)
            bridge_hang_up();
    }
    if (fds[ENDS].revents)
        pick_up();
}
