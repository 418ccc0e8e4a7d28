#include "programs.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"
#include "system.h"
#include "turns.h"

enum { CANNOT_RUN_STATUS = 127 };

static _Noreturn void execute(char *const arguments[], streams files) {
    const int sources[] = {files.input, files.output, files.errors};
    for (int target = 0; target < 3; target++)
        if (sources[target] != INHERIT)
            dup2(sources[target], target);
    // The caller's ignored and blocked signals would outlive exec.
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(arguments[0], arguments);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", arguments[0], strerror(errno));
    _exit(CANNOT_RUN_STATUS);
}

static bool has_line(int output, const char *pattern) {
    char text[8192], *rest = text;
    read_text(output, text, sizeof text);
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (fnmatch(pattern, line, 0) == 0)
            return true;
    return false;
}

// The entry holds a place as one digit, then strings that each end in a zero byte: a tool's path, its
// commands, and patterns that lines of its output must fit.
static void run_batch(const entry *batch) {
    char *tool = batch->value + 1;
    const char *commands = strchr(tool, '\0') + 1;
    int input = scratch_file(), output = scratch_file(), errors = scratch_file();
    must(pwrite(input, commands, strlen(commands), 0), "store the lane's commands");
    enter_place((place)(batch->value[0] - '0'));
    pid_t child = must(fork(), "start a process");
    if (child == 0) {
        pass_on_network_capability();
        execute((char *[]){tool, "-details", "-oneline", "-batch", "-", NULL},
                (streams){input, output, errors});
    }
    int status = 0;
    must(waitpid(child, &status, 0), "wait for a process");
    if (status != 0) {
        char words[512];
        read_text(errors, words, sizeof words);
        fail("refused", "%s: %s", tool, words);
    }
    const char *end = batch->value + batch->size;
    for (const char *pattern = strchr(commands, '\0') + 1; pattern < end; pattern = strchr(pattern, '\0') + 1)
        if (!has_line(output, pattern))
            fail("differs", "%s shows no line like \"%s\"", tool, pattern);
    close(input);
    close(output);
    close(errors);
}

void run_setup(void) {
    FOR_EACH_ENTRY(batch, "batch") {
        run_batch(batch);
    }
    for (int where = 0; where < PLACES; where++)
        fcntl(FIRST_NAMESPACE_FD + where, F_SETFD, FD_CLOEXEC);
}

// The entry holds arguments that each end in a zero byte.
static char **split_arguments(const entry *command) {
    char **arguments = allocate((command->size + 1) * sizeof *arguments);
    size_t count = 0;
    char *next = command->value;
    do {
        arguments[count++] = next;
        next += strlen(next) + 1;
    } while (next < command->value + command->size);
    arguments[count] = NULL;
    return arguments;
}

pid_t start_end(place end, streams files) {
    enter_place(end);
    pid_t child = must(fork(), "start a process");
    if (child != 0)
        return child;
    // A group of its own keeps the terminal's Ctrl-C from the server.
    if (end == SERVER)
        setpgid(0, 0);
    if (end == CLIENT && turns_are_planned())
        dup2(turns_clients_fd(), CLIENTS_TURN_FD);
    execute(split_arguments(plan_require(place_names[end])), files);
}

// A fork would copy an address space, which takes a guest longer than a small program runs.
pid_t start_apart(place end, const entry *command, int output) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    posix_spawnattr_setsigdefault(&attributes, &signals);

    char **arguments = split_arguments(command);
    pid_t child = 0;
    enter_place(end);
    errno = posix_spawn(&child, arguments[0], &files, &attributes, arguments, environ);
    must(errno ? -1 : 0, "start a program");
    enter_place(LINK);
    free((void *)arguments);
    posix_spawn_file_actions_destroy(&files);
    return child;
}
