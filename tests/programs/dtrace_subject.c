// build: -O1 -pthread
/* What the tests of dtrace probe. The first argument chooses what it does. */
#define _SDT_HAS_SEMAPHORES 1

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PROBED __attribute__((noipa))

enum {
    THREADS = 8,
    CALLS = 20000
};

__attribute__((section(".probes"))) volatile unsigned short shop_order__placed_semaphore;
long stock = 77;

struct order {
    int quantity;
    const char *item;
};

PROBED long eight(long a, long b, long c, long d, long e, long f, long g, long h)
{
    return a + b + c + d + e + f + g + h;
}

PROBED int place(const struct order *order, signed char discount)
{
    if (shop_order__placed_semaphore)
        DTRACE_PROBE5(shop, order__placed, order->item, order->quantity, discount, 9, stock);
    return order->quantity;
}

PROBED long tiny(long value)
{
    return value;
}

PROBED long nest(long depth)
{
    return depth ? tiny(nest(depth - 1)) + 1 : 0;
}

static inline __attribute__((always_inline)) void spin(long milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

PROBED void inner(void)
{
    spin(100);
}

PROBED void outer(int depth)
{
    spin(20);
    usleep(20000);
    if (depth)
        outer(depth - 1);
    else
        inner();
}

PROBED void *work(void *unused)
{
    for (long i = 1; i <= CALLS; i++)
        tiny(i);
    return unused;
}

static void run_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static volatile long handled;

static void on_alarm(int signal)
{
    handled += tiny(signal > 0);
}

static void run_with_signals(void)
{
    long calls = 0;
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (handled < 200)
        calls += tiny(1);
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", calls + handled);
}

static void run_forked(void)
{
    pid_t child = fork();
    place(&(struct order){1, "either"}, 0);
    if (child)
        waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "threads")) {
        run_threads();
    } else if (!strcmp(mode, "signals")) {
        run_with_signals();
    } else if (!strcmp(mode, "fork")) {
        run_forked();
    } else if (!strcmp(mode, "cpu")) {
        outer(2);
    } else if (!strcmp(mode, "crash")) {
        raise(tiny(SIGKILL));
    } else if (!strcmp(mode, "serve")) {
        for (setbuf(stdout, NULL), puts("serving");; usleep(1000))
            tiny(1);
    } else {
        struct order order = {3, "tea"};
        eight(1, 2, 3, 4, 5, 6, 7, 8);
        nest(2);
        return place(&order, -5);
    }
    return 0;
}
