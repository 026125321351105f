// Calls whose lengths the program takes itself. It prints "NAME NANOSECONDS" for each figure.
// build: -O2 -g -pthread
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))
#define INLINE   static inline __attribute__((always_inline))

enum {
    MS = 1000000,
    CALLS = 300000
};

static volatile long sink;
static long took[CALLS];

INLINE long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

/* Each step waits for the one before, so a loop runs at the same speed wherever it lies. */
INLINE void work(long steps)
{
    long value = sink;
    for (long i = 0; i < steps; i++)
        __asm__ volatile("imul %0, %0" : "+r"(value));
    sink = value;
}

static int by_value(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

FUNCTION void parse(void)
{
    work(200);
}

FUNCTION void lookup(long steps)
{
    work(steps);
}

FUNCTION void nap(void)
{
    usleep(30000);
    sink++;
}

FUNCTION void handle(long steps)
{
    parse();
    if (steps < 0)
        nap();
    lookup(steps);
    sink++;
}

/* Twelve requests are slow in lookup, and one sleeps. */
static void rare(void)
{
    for (int i = 0; i < CALLS; i++) {
        long start = now();
        handle(i == CALLS / 2 ? -1 : i % 25000 == 20000 ? 4000000 : 100);
        took[i] = now() - start;
    }
    for (int i = 0; i < CALLS; i++)
        if (took[i] >= MS / 4)
            printf("handle %ld\n", took[i]);
}

FUNCTION void serve(int stall)
{
    parse();
    if (stall == 1)
        usleep(3000);
    for (int i = 0; stall == 2 && i < 20000; i++)
        parse();
    lookup(stall == 3 ? 4000000 : 100);
    sink++;
}

/* Ten requests sleep, or make many calls, or make one long call. */
static void stalls(int kind)
{
    printf("ready 0\n");
    fflush(stdout);
    for (int i = 0; i < 2 * CALLS; i++) {
        long start = now();
        serve(i % 60000 == 50000 ? kind : 0);
        if (now() - start >= MS / 2)
            printf("serve %ld\n", now() - start);
    }
}

FUNCTION void scan(long steps)
{
    work(steps);
}

FUNCTION void idle(void)
{
    sink++;
}

FUNCTION void dispatch(int is_slow)
{
    for (int i = 0; i < 100; i++)
        idle();
    if (is_slow)
        nap();
    sink++;
}

/* Most of the time of the quick requests is calltime's, and none of the slow one's. */
static void dense(void)
{
    for (int i = 0; i < CALLS; i++) {
        long start = now();
        dispatch(i == CALLS / 2);
        if (i == CALLS / 2)
            printf("dispatch %ld\n", now() - start);
    }
}

/* Calls take from `first` to `last` steps. The clock's own time is taken out. */
static void growing(long first, long last)
{
    for (int i = 0; i < CALLS; i++) {
        long start = now();
        took[i] = now() - start;
    }
    qsort(took, CALLS, sizeof *took, by_value);
    long clock_ns = took[CALLS / 2];
    for (int i = 0; i < CALLS; i++) {
        long start = now();
        scan(first + (last - first) * i / CALLS);
        took[i] = now() - start - clock_ns;
    }
    qsort(took, CALLS, sizeof *took, by_value);
    printf("p50 %ld\np90 %ld\n", took[CALLS / 2], took[CALLS / 10 * 9]);
}

#define LINK(name, next)                                                                           \
    FUNCTION void name(void)                                                                       \
    {                                                                                              \
        sink++;                                                                                    \
        next;                                                                                      \
    }
LINK(link4, )
LINK(link3, link4())
LINK(link2, link3())
LINK(link1, link2())
LINK(ends_by_jump, work(400); link1())
LINK(ends_by_return, work(400); link1(); sink++)

/* The two do the same work. */
static void tails(void)
{
    for (int i = 0; i < CALLS; i++) {
        ends_by_jump();
        ends_by_return();
    }
}

/* Each call is far longer than the timing of it, and far shorter than all of them together. */
static void steady(void)
{
    for (int i = 0; i < 2000; i++)
        scan(50000);
}

static void copies(void)
{
    static char from[16], to[16];
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    for (int i = 0; i < 1010; i++)
        copy(to, from, sizeof to);
}

FUNCTION void *many_calls(void *unused)
{
    for (int i = 0; i < 3000000; i++)
        idle();
    return unused;
}

FUNCTION void waits_for_child(void)
{
    if (!fork()) {
        many_calls(NULL);
        _exit(0);
    }
    wait(NULL);
    sink++;
}

FUNCTION void waits_for_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, many_calls, NULL);
    pthread_join(thread, NULL);
    sink++;
}

FUNCTION void *sleeps(void *unused)
{
    usleep(100000);
    return unused;
}

/* The thread that calltime slows has ended before the wait begins. */
FUNCTION void waits_for_sleeper(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, many_calls, NULL);
    while (pthread_tryjoin_np(thread, NULL))
        usleep(1000);
    pthread_create(&thread, NULL, sleeps, NULL);
    pthread_join(thread, NULL);
    sink++;
}

FUNCTION void waits_on_pipe(void)
{
    int ends[2];
    char byte;
    if (pipe(ends) || !fork()) {
        many_calls(NULL);
        _exit(0);
    }
    close(ends[1]);
    sink += read(ends[0], &byte, 1);
    wait(NULL);
    sink++;
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    if (!strcmp(scene, "rare"))
        rare();
    else if (!strcmp(scene, "growing") && argc == 4)
        growing(atol(argv[2]), atol(argv[3]));
    else if (!strcmp(scene, "stalls") && argc == 3)
        stalls(atoi(argv[2]));
    else if (!strcmp(scene, "dense"))
        dense();
    else if (!strcmp(scene, "tails"))
        tails();
    else if (!strcmp(scene, "steady"))
        steady();
    else if (!strcmp(scene, "copies"))
        copies();
    else if (!strcmp(scene, "waits_for_child"))
        waits_for_child();
    else if (!strcmp(scene, "waits_for_thread"))
        waits_for_thread();
    else if (!strcmp(scene, "waits_for_sleeper"))
        waits_for_sleeper();
    else if (!strcmp(scene, "waits_on_pipe"))
        waits_on_pipe();
    else if (!strcmp(scene, "many_calls"))
        many_calls(NULL);
    else
        return 2;
    return 0;
}
