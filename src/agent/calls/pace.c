#include "agent/calls/pace.h"

#include "agent/calls/clock.h"

enum {
    WARM_UP_STEPS = 32,
    GAUGE_STEPS = 128,
    GAUGE_WORDS = 8,
    /* A gauge that takes longer than this was interrupted. */
    MAX_PACE = 3 * PACE_ONE
};

struct gauge {
    volatile uint64_t inputs[4], outputs[2][GAUGE_WORDS];
};

/* Calls, loads, stores and tests that do not wait for each other, as in a hook. A chain of
 * dependent instructions would hardly notice a busy neighbour. */
static __attribute__((noinline)) void step(struct gauge *gauge, unsigned i)
{
    if (gauge->inputs[0] <= i)
        gauge->outputs[0][i % GAUGE_WORDS] = gauge->inputs[1] + i;
    if (gauge->inputs[2] != 1)
        gauge->outputs[1][i % GAUGE_WORDS] = gauge->inputs[3] ^ i;
}

static __attribute__((noinline)) uint64_t time_steps(struct gauge *gauge, unsigned count)
{
    uint64_t start = clock_now();
    for (unsigned i = 0; i < count; i++)
        step(gauge, i);
    return clock_now() - start;
}

uint32_t pace_time_gauge(void)
{
    struct gauge gauge = {0};
    time_steps(&gauge, WARM_UP_STEPS);
    uint64_t ns = time_steps(&gauge, GAUGE_STEPS);
    return ns < UINT16_MAX ? (uint32_t)ns : UINT16_MAX;
}

uint32_t pace_now(void)
{
    uint32_t usual_ns = agent.settings.gauge_ns;
    uint32_t pace = usual_ns ? pace_time_gauge() * PACE_ONE / usual_ns : 0;
    /* A clock that has been frozen reads no time at all. */
    return pace ?: PACE_ONE;
}

void pace_sample(struct thread *thread, struct latencies *latencies)
{
    thread->unpaced_calls = 0;
    if (agent.settings.untimed)
        return;
    uint64_t since = clock_begin_own_work(thread);
    uint32_t pace = pace_now();
    if (pace <= MAX_PACE) {
        latencies->paces.sum += pace;
        latencies->paces.count++;
    }
    clock_end_own_work(thread, since);
}
