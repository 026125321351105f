#include "sample/punctual.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    NS_PER_SECOND = 1000000000,
    SHORTEST_SLICE_NS = 100000
};

/* The kernel's struct sched_attr, whose header clashes with the C library's. */
struct scheduler_attributes {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

/* Those that the thread was allowed at its start. */
static _Thread_local cpu_set_t processors;

void punctual_begin(void)
{
    sched_getaffinity(0, sizeof processors, &processors);
    /* Since Linux 6.12, a thread that asks for a short slice preempts others when it wakes. */
    struct scheduler_attributes attributes = {.size = sizeof attributes,
                                              .policy = SCHED_OTHER,
                                              .nice = getpriority(PRIO_PROCESS, 0),
                                              .runtime = SHORTEST_SLICE_NS};
    syscall(SYS_sched_setattr, 0, &attributes, 0);
    prctl(PR_SET_TIMERSLACK, 1);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

void punctual_sleep_until(uint64_t ns)
{
    struct timespec until = {(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

bool punctual_stay_on(int processor)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(processor, &only);
    return CPU_COUNT(&processors) > 1 && sched_setaffinity(0, sizeof only, &only) == 0;
}

void punctual_roam(void)
{
    sched_setaffinity(0, sizeof processors, &processors);
}

void punctual_move_away(void)
{
    cpu_set_t others = processors;
    CPU_CLR(sched_getcpu(), &others);
    sched_setaffinity(0, sizeof others, &others);
    punctual_roam();
}

uint64_t punctual_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}
