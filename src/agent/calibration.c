#include "agent/calibration.h"

#include "agent/calls/calls.h"
#include "agent/calls/pace.h"
#include "agent/definitions.h"
#include "agent/managed.h"
#include "agent/tasks/threads.h"

enum {
    ROUNDS = 9,
    CALLS = 256
};

void calibration_patched(void);
void calibration_plain(void);

static uint32_t managed_function;

static void managed_call(void)
{
    void (*volatile enter)(uint32_t) = managed_enter, (*volatile leave)(uint32_t) = managed_leave;
    enter(managed_function);
    leave(managed_function);
}

static struct call_progress progress;

static void managed_stretch(void)
{
    typeof(managed_resume) *volatile resume = managed_resume;
    typeof(managed_suspend) *volatile suspend = managed_suspend;
    progress.partial = !agent.settings.time_all;
    resume(managed_function, &progress);
    suspend(managed_function, &progress);
}

static uint64_t median(uint64_t values[ROUNDS])
{
    for (int i = 1; i < ROUNDS; i++) {
        for (int j = i; j > 0 && values[j] < values[j - 1]; j--) {
            uint64_t larger = values[j - 1];
            values[j - 1] = values[j];
            values[j] = larger;
        }
    }
    return values[ROUNDS / 2];
}

struct measurement {
    uint32_t whole, inner;
};

static struct measurement measure(const struct thread *thread, void (*volatile call)(void))
{
    uint64_t whole[ROUNDS], inner[ROUNDS];
    call();
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t paces = pace_now();
        uint64_t owned = thread->newest_node->wall_ns, start = clock_now();
        for (int i = 0; i < CALLS; i++)
            call();
        whole[round] = clock_now() - start;
        paces += pace_now();
        whole[round] = whole[round] * 2 * PACE_ONE / paces;
        inner[round] = (thread->newest_node->wall_ns - owned) * 2 * PACE_ONE / paces;
    }
    return (struct measurement){(uint32_t)((median(whole) << COST_SHIFT) / CALLS),
                                (uint32_t)((median(inner) << COST_SHIFT) / CALLS)};
}

static uint32_t less(uint32_t a, uint32_t b)
{
    return a > b ? a - b : 0;
}

static struct call_costs costs_of(struct thread *thread, void (*call)(void))
{
    uint32_t plain = measure(thread, calibration_plain).whole;
    agent.settings.time_all = true;
    progress = (struct call_progress){.weight = 1};
    struct measurement timed = measure(thread, call);
    agent.settings.time_all = false;
    thread->newest_node->latencies->period = UINT16_MAX;
    thread->edges_are_full = true;
    struct measurement without_edge = measure(thread, call);
    thread->edges_are_full = false;
    struct measurement untimed = measure(thread, call);
    /* A round of the plain loop takes three branches, of which one is the loop's. */
    return (struct call_costs){less(untimed.whole, plain), timed.inner,
                               less(timed.whole, timed.inner + plain), plain * 2 / 3,
                               less(without_edge.whole, plain)};
}

static uint32_t usual_gauge_ns(void)
{
    uint64_t rounds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        rounds[round] = pace_time_gauge();
    return (uint32_t)median(rounds);
}

static bool lacks_managed_costs(void)
{
    return agent.settings.adapter_path[0] && !agent.settings.managed_costs.inner;
}

bool calibration_is_due(void)
{
    return !agent.settings.native_costs.inner || lacks_managed_costs();
}

void calibration_run(void)
{
    struct settings *settings = &agent.settings, *shared = &agent.segment->settings;
    struct block *blocks = NULL;
    struct thread *thread = memory_take_block(&blocks, sizeof *thread);
    struct definition *definition = memory_take_for_good(sizeof *definition);
    if (!thread || !definition || !threads_init(thread, agent.process))
        return;
    thread->state = THREAD_RUNNING;
    managed_function = FUNCTION_DEFINED | agent_offset(definition) / DEFINITION_ALIGNMENT;

    const struct observer *observer = agent.observer;
    agent.observer = NULL;
    settings->untimed = false;
    settings->min_call_ns = 0;
    threads_switch_to(thread);
    clock_start(thread);
    if (!settings->native_costs.inner)
        shared->native_costs = costs_of(thread, calibration_patched);
    if (lacks_managed_costs()) {
        shared->gauge_ns = settings->gauge_ns = usual_gauge_ns();
        shared->resume_costs = costs_of(thread, managed_stretch);
        shared->managed_costs = costs_of(thread, managed_call);
    }
    threads_switch_to(agent.idle);
    *settings = *shared;
    agent.observer = observer;
}
