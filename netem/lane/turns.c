#include "turns.h"

#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel.h"
#include "qdiscs.h"
#include "routes.h"
#include "system.h"

#define RETRY_NS (2 * NS_PER_MS)

// As plan.py packs it.
typedef struct {
    uint64_t seed;
    planned_shape shapes[ENDS];
    route routes[ENDS];
} planned_turn;

static const planned_turn *planned;
static int64_t count, begun;
static turn *current;
static bool relayed, unplanned, asked;
static int sockets[2];
static int64_t timer_period_ns, waited_ns;

// False: packets from before are still in netem.
static bool give_luck(uint64_t seed) {
    current->fates = allocate(ENDS * sizeof(luck));
    for (place sender = CLIENT; sender <= SERVER; sender++)
        current->fates[sender] = shaper_first_luck(&current->shapers[sender], sender, seed);
    return relayed || qdiscs_apply(current->shapers, current->fates);
}

static bool put_in_force(int64_t number) {
    current = allocate(sizeof *current);
    current->number = number;
    for (place sender = CLIENT; sender <= SERVER; sender++)
        current->shapers[sender] = planned_shaper(&planned[number].shapes[sender]);
    routes_apply(planned[number].routes);
    return give_luck(planned[number].seed);
}

void turns_open(void) {
    const entry *turns = plan_require("turns");
    planned = (const planned_turn *)turns->value;
    count = (int64_t)(turns->size / sizeof *planned);
    relayed = plan_find("relay", NULL);
    unplanned = plan_find("luck_by_connection", NULL);
    timer_period_ns = plan_find("timer_period_ns", NULL) ? plan_number("timer_period_ns") : 0;
    must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets), "make a socket for the turns");
    routes_open(planned->routes);
    if (!relayed)
        qdiscs_open();
    put_in_force(0);
}

turn *turns_current(void) {
    return current;
}

bool turns_are_planned(void) {
    return !unplanned;
}

void turns_draw_luck(void) {
    uint64_t seed = 0;
    must(getrandom(&seed, sizeof seed, 0), "draw a seed");
    give_luck(seed);
}

int turns_fd(void) {
    return sockets[0];
}

int turns_clients_fd(void) {
    return sockets[1];
}

void turns_take_request(void) {
    must(read(turns_fd(), &(char){0}, 1), "read the client's request");
    if (begun == count)
        fail("error", "the client asked for more turns than the job has");
    asked = true;
}

// TCP's timers round up to the kernel's ticks, and long ones to many ticks. So the seed also decides where
// among those a turn starts, each place being as likely as on a real machine.
static void await_phase(uint64_t seed) {
    int64_t phase_ns = (int64_t)(split_seed(seed, SPLIT_PHASE) % (uint64_t)timer_period_ns);
    int64_t time_ns = now_ns();
    int64_t wait_ns = timer_period_ns - (time_ns + timer_period_ns - phase_ns) % timer_period_ns;
    struct timespec start = {(time_ns + wait_ns) / NS_PER_S, (time_ns + wait_ns) % NS_PER_S};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &start, NULL);
    waited_ns += wait_ns;
}

int64_t turns_step(bool relay_is_empty) {
    if (!asked || !relay_is_empty)
        return NEVER;
    // After the wait for a phase packets are seldom left, so there the change itself finds out.
    if (timer_period_ns)
        await_phase(planned[begun].seed);
    else if (!relayed && !qdiscs_are_empty())
        return now_ns() + RETRY_NS;
    if (!put_in_force(begun))
        return now_ns() + RETRY_NS;
    begun++;
    asked = false;
    must(write(turns_fd(), "\n", 1), "answer the client");
    return NEVER;
}

int64_t turns_waited_ns(void) {
    return waited_ns;
}
