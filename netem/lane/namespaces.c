#include "namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#ifndef FSOPEN_CLOEXEC // glibc has these names from 2.36, and before 2.37 the two headers clash
#include <linux/mount.h>
#endif

#include "channel.h"
#include "system.h"

const char *const place_names[PLACES] = {"client", "server", "link"};

static bool in_user_namespace;

static _Noreturn void fail_for_privilege(const char *action) {
    fail("forbidden", "cannot %s: %s", action, strerror(errno));
}

static bool map_to_itself(const char *path, unsigned id) {
    char line[32];
    return write_file(path, 0, line, (size_t)snprintf(line, sizeof line, "%u %u 1", id, id));
}

// The user stays who they are, so their programs do not take themselves for root.
static void enter_user_namespace(void) {
    unsigned user = geteuid(), group = getegid();
    if (unshare(CLONE_NEWUSER) != 0 || !write_file("/proc/self/setgroups", 0, "deny", 4) ||
        !map_to_itself("/proc/self/uid_map", user) || !map_to_itself("/proc/self/gid_map", group))
        fail_for_privilege("make a user namespace");
    in_user_namespace = true;
}

void become_init(void) {
    if (unshare(CLONE_NEWPID) != 0) {
        enter_user_namespace();
        if (unshare(CLONE_NEWPID | CLONE_NEWNS) != 0)
            fail_for_privilege("make a PID namespace");
    }
    // If the parent dies before this call, the closed channel ends the lane instead.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pid_t init = must(fork(), "start the lane's first process");
    if (init == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return;
    }
    waitpid(init, NULL, 0);
    _exit(EXIT_SUCCESS);
}

void enter_private_folder(void) {
    const char *action = "make a private folder";
    int context = must(syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC), action);
    must(syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "mode", "700", 0), action);
    must(syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0), action);
    must(fchdir(must(syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0), action)), action);
}

bool mount_own_proc(void) {
    must(unshare(CLONE_NEWNS), "make a mount namespace");
    must(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL), "keep the lane's mounts from the host");
    return mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0;
}

// Open to all, as a server may give up root. Nobody outside the lane can see the mount.
void enter_scratch_folder(const char *path) {
    if (!mount_own_proc())
        fail_for_privilege("mount /proc");
    must(mount("scratch", path, "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777"), "make a scratch folder");
    must(chdir(path), "enter the scratch folder");
}

static void check_sysctl(const char *path, const char *value) {
    char text[128];
    read_file(path, text, sizeof text);
    text[strcspn(text, "\n")] = '\0';
    for (char *tab; (tab = strchr(text, '\t'));)
        *tab = ' ';
    if (strcmp(text, value) != 0)
        fail("differs", "%s is %s, not %s", path, text, value);
}

// Each entry is a path and a value. A path that starts with "-" may be missing from this kernel.
static void write_sysctls(place where) {
    char name[32];
    snprintf(name, sizeof name, "%s.sysctl", place_names[where]);
    FOR_EACH_ENTRY(setting, name) {
        bool optional = setting->value[0] == '-';
        const char *path = setting->value + optional, *value = strchr(path, '\0') + 1;
        if (write_file(path, 0, value, strlen(value)))
            check_sysctl(path, value);
        else if (!(optional && errno == ENOENT))
            fail(errno == EROFS || errno == EACCES ? "forbidden" : "error", "cannot set %s in a lane: %s",
                 path, strerror(errno));
    }
}

void create_places(void) {
    for (place where = CLIENT; where <= LINK; where++) {
        if (unshare(CLONE_NEWNET) != 0)
            fail_for_privilege("make a network namespace");
        int fd = must(open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC), "open /proc/self/ns/net");
        must(dup2(fd, FIRST_NAMESPACE_FD + (int)where), "keep a network namespace");
        close(fd);
        write_sysctls(where);
    }
}

void enter_place(place where) {
    must(setns(FIRST_NAMESPACE_FD + (int)where, CLONE_NEWNET), "enter a network namespace");
}

ino_t place_inode(place where) {
    struct stat status;
    must(fstat(FIRST_NAMESPACE_FD + (int)where, &status), "look at a network namespace");
    return status.st_ino;
}

// The tables of sockets would tell too, but each reading walks a hash table of the whole host.
bool place_has_a_socket(void) {
    const char *const paths[] = {"/proc/self/net/sockstat", "/proc/self/net/sockstat6"};
    for (size_t index = 0; index < sizeof paths / sizeof *paths; index++) {
        char text[512];
        read_file(paths[index], text, sizeof text);
        for (const char *count = text; (count = strstr(count, "inuse ")); count++)
            if (count[strlen("inuse ")] != '0')
                return true;
    }
    return false;
}

void pass_on_network_capability(void) {
    if (!in_user_namespace)
        return;
    const char *action = "pass on CAP_NET_ADMIN";
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    must(syscall(SYS_capget, &header, sets), action);
    sets[0].inheritable |= 1U << CAP_NET_ADMIN;
    must(syscall(SYS_capset, &header, sets), action);
    must(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_ADMIN, 0, 0), action);
}
