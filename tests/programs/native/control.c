// Ways to leave a function other than by returning, and to run on another stack.
// build: -O2 -D_GNU_SOURCE -pthread -U_FORTIFY_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "common.h"

enum {
    STACK_BYTES = 1 << 17
};

static volatile long sink;
static sigjmp_buf escape;

FN void tiny(void)
{
    sink++;
}
FN void afterwards(void)
{
    sleep_ms(60);
}

FN void abandoned(int depth)
{
    if (!depth)
        siglongjmp(escape, 1);
    abandoned(depth - 1);
    AFTER();
}

FN void jump(void)
{
    if (!sigsetjmp(escape, 0))
        abandoned(5);
    spin_ms(60);
    afterwards();
    AFTER();
}

FN void tail_last(void)
{
    sleep_ms(40);
}
FN void tail_middle(void)
{
    tail_last();
}
FN void tail_first(void)
{
    tail_middle();
}
FN time_t into_vdso(void)
{
    return time(NULL);
}
FN void into_libc(void)
{
    usleep(40000);
}

FN void tails(void)
{
    tail_first();
    into_libc();
    for (int i = 0; i < 5000; i++) {
        into_vdso();
        tiny();
    }
    afterwards();
    AFTER();
}

FN void cleaned(void *unused)
{
    (void)unused, sink++;
}
FN void leave_thread(void)
{
    pthread_exit(NULL);
}
FN void wait_forever(void)
{
    for (;;)
        pause();
}

FN void *exiting_thread(void *unused)
{
    pthread_cleanup_push(cleaned, unused);
    leave_thread();
    pthread_cleanup_pop(0);
    return NULL;
}

FN void *cancelled_thread(void *busy)
{
    pthread_cleanup_push(cleaned, NULL);
    if (busy) {
        // NOLINTNEXTLINE(bugprone-*): this is the hazard
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
        for (;;)
            tiny();
    }
    wait_forever();
    pthread_cleanup_pop(0);
    return NULL;
}

FN void thread_ends(void)
{
    for (long i = 0; i < 30; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, i % 3 ? cancelled_thread : exiting_thread,
                       (void *)(i % 3 - 1));
        sleep_ms(3);
        if (i % 3)
            pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
}

static ucontext_t fiber, *scheduler;

FN void yield(void)
{
    swapcontext(&fiber, scheduler);
    AFTER();
}

FN void fiber_step(void)
{
    sleep_ms(5);
    yield();
    tiny();
    AFTER();
}

FN void fiber_body(void)
{
    for (;;)
        fiber_step();
}

FN void *resume(void *unused)
{
    ucontext_t here;
    scheduler = &here;
    swapcontext(&here, &fiber);
    sleep_ms(30);
    return unused;
}

/* The fiber's stack is inside the main one, and it is resumed by a new thread every other time. */
FN void fibers(void)
{
    char stack[STACK_BYTES];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, fiber_body, 0);
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        resume(NULL);
        pthread_create(&thread, NULL, resume, NULL);
        pthread_join(thread, NULL);
    }
}

static volatile sig_atomic_t handled, jumps_out;

FN void in_handler(void)
{
    handled++;
}

FN void handler(int number)
{
    in_handler();
    if (jumps_out)
        siglongjmp(escape, number);
}

FN void raiser(void)
{
    raise(SIGUSR1);
    tiny();
    AFTER();
}

FN void deep_raiser(void)
{
    raiser();
    AFTER();
}

/* One signal stack lies above the frames that it interrupts, and one below. */
FN void signal_stacks(void)
{
    static char below[STACK_BYTES];
    char above[STACK_BYTES];
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    for (volatile int i = 0; i < 8; i++) {
        sigaltstack(&(stack_t){.ss_sp = i & 1 ? above : below, .ss_size = STACK_BYTES}, NULL);
        jumps_out = i & 2;
        if (!sigsetjmp(escape, 1))
            deep_raiser();
    }
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    afterwards();
    AFTER();
}

FN void busy(void)
{
    for (;;)
        tiny();
}

/* Most of these signals interrupt a hook, which then never finishes. */
FN void jump_out_of_hooks(void)
{
    timer_t timer;
    jumps_out = 1;
    signal(SIGALRM, handler);
    timer_create(CLOCK_MONOTONIC, NULL, &timer);
    sigsetjmp(escape, 1);
    if (handled < 500) {
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 100000}, NULL);
        busy();
    }
    afterwards();
    AFTER();
}

FN long descend(long depth)
{
    long below = depth ? descend(depth - 1) : 0;
    AFTER();
    return below + 1;
}

FN void *deep_thread(void *unused)
{
    printf("%ld\n", descend(1000000));
    return unused;
}

FN void deep(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 20);
    pthread_create(&thread, &attributes, deep_thread, NULL);
    pthread_join(thread, NULL);
}

FN void pong(int depth);

FN void ping(int depth)
{
    if (depth)
        pong(depth - 1);
    else
        sleep_ms(50);
    AFTER();
}

FN void pong(int depth)
{
    ping(depth);
    AFTER();
}

FN void mutual(void)
{
    ping(100);
    ping(0);
    AFTER();
}

FN void waits_for(long signals)
{
    while (handled < signals)
        ;
}

FN __attribute__((noreturn)) void bail_out(void)
{
    siglongjmp(escape, 1);
}

FN void checks(long i)
{
    if (i % 1000 == 999)
        bail_out();
}

/* Once they are hot, these two are entered as leaves, with no frame. */
FN void leaves(void)
{
    static long i;
    signal(SIGALRM, handler);
    for (int round = 1; round <= 5; round++) {
        for (int call = 0; call < 5000; call++)
            waits_for(0);
        ualarm(100000, 0);
        waits_for(round);
    }
    sigsetjmp(escape, 0);
    while (i < 20000)
        checks(i++);
    afterwards();
    AFTER();
}

FN long original(long x)
{
    return sink + x * 3;
}
FN long replacement(long x)
{
    return -x;
}
FN long ends_in_original(long x)
{
    return original(x + 1);
}

/* As mocking and hot-patching libraries do, writes a jump over a function's first bytes. */
FN void detour(void)
{
    char *volatile from = (char *)original;
    int distance = (int)((char *)replacement - (from + 5));
    mprotect((void *)((long)from & -4096L), 8192, PROT_READ | PROT_WRITE | PROT_EXEC);
    from[0] = (char)0xe9;
    memcpy(from + 1, &distance, sizeof distance);
    printf("%ld %ld\n", original(1), ends_in_original(1));
}

SCENES(SCENE(detour), SCENE(leaves), SCENE(jump), SCENE(tails), SCENE(thread_ends), SCENE(fibers),
       SCENE(signal_stacks), SCENE(jump_out_of_hooks), SCENE(deep), SCENE(mutual))
