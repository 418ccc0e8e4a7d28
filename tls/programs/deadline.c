#include "deadline.h"

#include <err.h>
#include <signal.h>
#include <stdlib.h>

#include "clock.h"

// The signal repeats, as one that comes just before a blocking call does not interrupt it.
#define REPEAT_NS (10 * NS_PER_MS)

static timer_t timer;
static int64_t deadline_ns = INT64_MAX;
static int64_t alarm_ns; // may be that of an earlier deadline
static volatile sig_atomic_t rang, forced;

static void ring(int signal_number) {
    (void)signal_number;
    rang = true;
}

static void set_alarm(int64_t time_ns) {
    struct itimerspec setting = {.it_value = to_timespec(time_ns), .it_interval = to_timespec(REPEAT_NS)};
    timer_settime(timer, TIMER_ABSTIME, &setting, NULL);
}

static void move_alarm_to_deadline(void) {
    alarm_ns = deadline_ns;
    set_alarm(alarm_ns);
    rang = false;
}

void deadline_set_up(void) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ring}, NULL);
    if (timer_create(CLOCK_MONOTONIC, NULL, &timer) != 0)
        err(EXIT_FAILURE, "cannot create a timer");
}

void deadline_start(int64_t patience_ns) {
    deadline_ns = now_ns() + patience_ns;
    if (alarm_ns > deadline_ns || alarm_ns < deadline_ns - patience_ns / 2)
        move_alarm_to_deadline();
}

void deadline_forget(void) {
    alarm_ns = INT64_MAX;
}

void deadline_force(void) {
    forced = true;
    set_alarm(1);
}

bool deadline_forced(void) {
    return forced;
}

bool deadline_passed(void) {
    if (forced || (rang && now_ns() >= deadline_ns))
        return true;
    if (rang)
        move_alarm_to_deadline();
    return false;
}

bool deadline_interrupted(void) {
    return rang;
}
