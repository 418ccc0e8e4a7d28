// Checks that the widest vector register keeps its value across system calls, signals, threads and forks.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#if defined(__AVX512F__)
#define MOVE "vmovdqu64"
#define REGISTER "%%zmm31"
#define WIDTH 64
#else
#define MOVE "movdqu"
#define REGISTER "%%xmm15"
#define WIDTH 16
#endif

static const struct timespec pause_length = {0, 1000000};

static long call_holding(char fill, long number, long first, long second, int *kept) {
    char before[WIDTH], after[WIDTH];
    memset(before, fill, WIDTH);
    __asm__ volatile(MOVE " %2, " REGISTER "; syscall; " MOVE " " REGISTER ", %1"
                     : "+a"(number), "=m"(after)
                     : "m"(before), "D"(first), "S"(second)
                     : "rcx", "r11", "xmm15", "memory");
    *kept = memcmp(before, after, WIDTH) == 0;
    return number;
}

static int sleep_holding(char fill) {
    int kept = 0;
    call_holding(fill, SYS_nanosleep, (long)&pause_length, 0, &kept);
    return kept;
}

static void on_signal(int number) {
    sleep_holding((char)number);
}

static void *other_thread(void *kept) {
    *(int *)kept = sleep_holding('b');
    return NULL;
}

int main(void) {
    printf("sleep %d\n", sleep_holding('a'));

    int kept = 0;
    signal(SIGUSR1, on_signal);
    call_holding('s', SYS_kill, getpid(), SIGUSR1, &kept);
    printf("signal %d\n", kept);

    if (call_holding('f', SYS_fork, 0, 0, &kept) == 0)
        _exit(!kept);
    int status = 1;
    wait(&status);
    printf("fork %d\n", kept && status == 0);

    pthread_t thread;
    pthread_create(&thread, NULL, other_thread, &kept);
    int kept_here = sleep_holding('t');
    pthread_join(thread, NULL);
    printf("thread %d\n", kept && kept_here);
}
