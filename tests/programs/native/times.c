// Functions whose times are known. What an independent clock saw is printed as `name nanoseconds`.
// build: -O2 -g -D_GNU_SOURCE -pthread
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "common.h"

#define CLOCKED(clock, name, call)                                                                 \
    do {                                                                                           \
        long start = clock_ns(clock);                                                              \
        call;                                                                                      \
        printf(name " %ld\n", clock_ns(clock) - start);                                            \
    } while (0)

FN void spins(void)
{
    spin_ms(200);
}
FN void sleeps(void)
{
    sleep_ms(200);
}

FN void reads(void)
{
    static char bytes[1 << 18];
    int fd = open("/dev/urandom", O_RDONLY);
    for (long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 200000000;
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        if (read(fd, bytes, sizeof bytes) != sizeof bytes)
            abort();
}

FN void faults(void)
{
    enum {
        BYTES = 16 << 20
    };
    for (long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 200000000;
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
        volatile char *pages = mmap(NULL, BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (long i = 0; i < BYTES; i += 4096)
            pages[i] = 1;
        munmap((void *)pages, BYTES);
    }
}

FN void kinds(void)
{
    CLOCKED(CLOCK_MONOTONIC, "spins", spins());
    CLOCKED(CLOCK_MONOTONIC, "sleeps", sleeps());
    CLOCKED(CLOCK_MONOTONIC, "reads", reads());
    faults();
}

INLINE unsigned long mix(unsigned long x, int rounds)
{
    while (rounds--) {
        x = x * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(x));
    }
    return x;
}

FN unsigned long light(unsigned long x)
{
    return mix(x, 100);
}
FN unsigned long heavy(unsigned long x)
{
    return mix(x, 300);
}
FN unsigned long empty(unsigned long x)
{
    return x;
}

FN void shares(void)
{
    unsigned long x = 1;
    long start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < 600000; i++)
        x = heavy(light(x));
    printf("both %ld\n", clock_ns(CLOCK_THREAD_CPUTIME_ID) - start);
}

FN void nothing_but_calls(void)
{
    for (int i = 0; i < 5000000; i++)
        empty(1);
}

FN void mostly_tiny(long i)
{
    if (i == 900000)
        CLOCKED(CLOCK_MONOTONIC, "blocked", sleep_ms(200));
}

FN void rare_block(void)
{
    for (long i = 0; i < 1000000; i++)
        mostly_tiny(i);
    spin_ms(100);
}

FN void timed(long ms)
{
    sleep_ms(ms);
}

FN void latencies(void)
{
    for (long i = 0; i < 21; i++)
        CLOCKED(CLOCK_MONOTONIC, "timed", timed(i < 20 ? 10 : 70));
}

/* None of these calls is restarted after a signal handler. */
FN void no_interruptions(void)
{
    int epoll = epoll_create1(0), interrupted = 0;
    struct epoll_event event;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 300000000;
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
        struct timespec instant = {0, 1000};
        count_to(200000);
        interrupted += ppoll(NULL, 0, &instant, &none) < 0;
        interrupted += nanosleep(&instant, NULL) < 0;
        interrupted += epoll_wait(epoll, &event, 1, 0) < 0;
        interrupted += sigtimedwait(&all, NULL, &instant) >= 0 || errno != EAGAIN;
    }
    printf("interrupted %d\n", interrupted);
}

FN void *hammer(void *unused)
{
    for (int i = 0; i < 500000; i++)
        empty(1);
    return unused;
}

FN void contended(void)
{
    pthread_t threads[8];
    for (int i = 0; i < 8; i++)
        pthread_create(&threads[i], NULL, hammer, NULL);
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
}

FN void warm_up(void)
{
    sleep_ms(100);
}
FN void steady(void)
{
    sleep_ms(50);
}

FN void phases(void)
{
    warm_up();
    for (int i = 0; i < 24; i++)
        steady();
}

FN void busy_leaf(void)
{
    count_to(20000);
}
FN void branch_a(int depth);
FN void branch_b(int depth);
FN void branch_c(int depth);

#define BRANCH(name)                                                                               \
    FN void name(int depth)                                                                        \
    {                                                                                              \
        if (depth) {                                                                               \
            branch_a(depth - 1);                                                                   \
            branch_b(depth - 1);                                                                   \
            branch_c(depth - 1);                                                                   \
        } else {                                                                                   \
            busy_leaf();                                                                           \
        }                                                                                          \
        AFTER();                                                                                   \
    }
BRANCH(branch_a)
BRANCH(branch_b)
BRANCH(branch_c)

FN void first_half(void)
{
    branch_a(9);
    AFTER();
}
FN void second_half(void)
{
    branch_a(9);
    AFTER();
}

FN void many_contexts(void)
{
    CLOCKED(CLOCK_THREAD_CPUTIME_ID, "first_half", first_half());
    CLOCKED(CLOCK_THREAD_CPUTIME_ID, "second_half", second_half());
}

SCENES(SCENE(kinds), SCENE(shares), SCENE(nothing_but_calls), SCENE(rare_block), SCENE(latencies),
       SCENE(no_interruptions), SCENE(contended), SCENE(phases), SCENE(many_contexts))
