#include "processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system.h"

#define LOOK_EVERY_NS (5 * NS_PER_MS)
enum { MOST_PROCESSES = 256 };

typedef struct {
    pid_t pid;
    int64_t used_ns;           // by all its threads
    int64_t ran_ns, waited_ns; // its first thread
} account;

static account accounts[MOST_PROCESSES];
static size_t account_count;
static int64_t looked_ns;

// Gives each in turn, then 0, and then starts again.
static pid_t next_process(void) {
    static DIR *folder;
    static pid_t own;
    if (!folder) {
        own = getpid();
        folder = opendir("/proc");
    }
    if (!folder)
        fail("error", "cannot list /proc");
    for (const struct dirent *item; (item = readdir(folder));) {
        pid_t pid = (pid_t)strtol(item->d_name, NULL, 10);
        if (pid > 1 && pid != own)
            return pid;
    }
    rewinddir(folder);
    return 0;
}

static bool is_in(pid_t pid, ino_t wanted) {
    char path[32];
    struct stat network;
    snprintf(path, sizeof path, "/proc/%d/ns/net", pid);
    return stat(path, &network) == 0 && network.st_ino == wanted;
}

void processes_kill_in(place end) {
    ino_t wanted = place_inode(end);
    for (pid_t pid; (pid = next_process());)
        if (is_in(pid, wanted))
            kill(pid, SIGKILL);
}

// A mapping holds a file as a descriptor would, and there is no limit on their number to run into.
static void hold_mapped_files(pid_t pid) {
    char line[4096];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "re");
    if (!maps)
        return;
    while (fgets(line, sizeof line, maps)) {
        char *path = strstr(line, " r-xp ") ? strchr(line, '/') : NULL;
        int fd = path ? open(strsep(&path, "\n"), O_RDONLY | O_CLOEXEC) : -1;
        if (fd < 0)
            continue;
        bool held = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0) != MAP_FAILED;
        close(fd);
        if (!held)
            break;
    }
    fclose(maps);
}

void processes_hold_programs_in(place end) {
    ino_t wanted = place_inode(end);
    for (pid_t pid; (pid = next_process());)
        if (is_in(pid, wanted))
            hold_mapped_files(pid);
}

static account read_account(pid_t pid) {
    char path[32], text[96], *field = text;
    snprintf(path, sizeof path, "/proc/%d/schedstat", pid);
    read_file(path, text, sizeof text);
    account result = {.pid = pid, .ran_ns = strtoll(field, &field, 10)};
    result.waited_ns = strtoll(field, NULL, 10);
    clockid_t clock = 0;
    struct timespec used = {0};
    if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
        result.used_ns = used.tv_sec * NS_PER_S + used.tv_nsec;
    return result;
}

void processes_forget_stalls(void) {
    account_count = 0;
    looked_ns = 0;
}

int64_t processes_stall_ns(void) {
    if (now_ns() - looked_ns < LOOK_EVERY_NS)
        return 0;
    looked_ns = now_ns();
    account found[MOST_PROCESSES];
    size_t count = 0;
    int64_t all_used_ns = 0, longest_ns = 0;
    for (pid_t pid; (pid = next_process());) {
        if (count == MOST_PROCESSES)
            continue;
        account now = found[count++] = read_account(pid), before = {0};
        for (size_t index = 0; index < account_count; index++)
            before = accounts[index].pid == pid ? accounts[index] : before;
        all_used_ns += later(now.used_ns - before.used_ns, 0);
        longest_ns = later(longest_ns, now.waited_ns - before.waited_ns + now.ran_ns - before.ran_ns);
    }
    bool first_look = !account_count;
    memcpy(accounts, found, count * sizeof *found);
    account_count = count;
    return first_look ? 0 : later(longest_ns - all_used_ns, 0);
}
