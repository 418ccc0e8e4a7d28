#include "trap.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "system.h"

int trap_sockets(void) {
    enum { LOW_HALF = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0 };
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + LOW_HALF),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_INET, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_INET6, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    // Without SPEC_ALLOW, some kernels slow a filtered process's CPU down.
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    return must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter), "watch for new sockets");
}

// ENOENT: a signal has taken the process out of the call.
void trap_answer(int trap, void (*prepare)(void)) {
    struct seccomp_notif call = {0};
    int result = ioctl(trap, SECCOMP_IOCTL_NOTIF_RECV, &call);
    if (result == 0) {
        prepare();
        struct seccomp_notif_resp go_on = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        result = ioctl(trap, SECCOMP_IOCTL_NOTIF_SEND, &go_on);
    }
    must(result < 0 && errno != ENOENT ? -1 : 0, "let the client make a socket");
}
