#include "agent/calls/latency.h"

#include "agent/calls/clock.h"
#include "agent/calls/table.h"

/*
 * Timing a call costs about 100 ns, where counting it costs 2. A function's calls are all timed if
 * they are long, or for as long as the thread can afford it. After that about one in `period` is,
 * and stands for that many. The period grows with the number of calls, so that a short run has its
 * samples too, until there is one pair of timed calls in each SAMPLE_SPACING_NS of the function's
 * time.
 */
enum {
    ALWAYS_TIMED_NS = 10000, /* timing costs 1% of it */
    SAMPLE_SPACING_NS = 200000,
    /* A timed call that is shorter than this tells less about the function than about the timing,
     * so the spacing grows as such calls get shorter. */
    TELLING_CALL_NS = 200,
    SHORTEST_CALL_NS = 40, /* what two readings of the clock resolve */
    CALLS_PER_PERIOD = 4,
    /* Up to this many calls of each function are timed while hooks have cost the thread less than
     * the allowance, and for telling calls a hundredth of its time besides. */
    AFFORDABLE_CALLS = 1024,
    ALLOWANCE_NS = 2000000,
    /* A function that holds a system call and is quicker than this seldom makes it, as a lock does.
     */
    SHORTEST_SYSCALL_NS = 60
};

struct latencies *latency_for(struct thread *thread, uint32_t function)
{
    struct table_key key = {.function = function};
    struct latencies *latencies = table_find(&thread->table, key);
    if (latencies)
        return latencies;
    latencies = memory_take(thread, sizeof *latencies);
    if (!latencies || !table_add(thread, key, latencies))
        return NULL;

    uint64_t now = clock_now();
    if (!thread->newest_latencies)
        thread->first_call_at_ns = now;
    latencies->function = function;
    latencies->period = 1;
    latencies->slow_ns = function & FUNCTION_WATCHED ? 0 : agent.settings.min_call_ns ?: LONG_CALL_NS;
    latencies->first_call_ns = (uint64_t)thread_net_ns(thread) + now - thread->span_start_ns;
    latencies->inclusive.min_ns = latencies->exclusive.min_ns = UINT64_MAX;
    if (function & FUNCTION_DEFINED) {
        const struct definition *definition = agent_definition(function);
        latencies->inner_cost = agent.settings.managed_costs.inner + definition->callee_cost;
        latencies->outer_cost = agent.settings.managed_costs.outer + definition->caller_cost;
    } else {
        latencies->inner_cost = agent.settings.native_costs.inner;
        latencies->outer_cost = agent.settings.native_costs.outer;
    }
    latencies->older = thread->newest_latencies;
    publish(thread->newest_latencies, latencies);
    return latencies;
}

static bool times_every_call(const struct thread *thread, const struct latencies *latencies,
                             uint64_t mean_ns)
{
    if (latencies->function & FUNCTION_MAY_BLOCK &&
        (latencies->function & FUNCTION_DEFINED || mean_ns >= SHORTEST_SYSCALL_NS))
        return true;
    uint64_t affordable_ns =
        ALLOWANCE_NS + (mean_ns >= TELLING_CALL_NS ? thread->elapsed_ns / 100 : 0);
    return agent.settings.time_all || latencies->function & FUNCTION_WATCHED ||
           mean_ns >= ALWAYS_TIMED_NS ||
           (latencies->calls < AFFORDABLE_CALLS && thread->cost >> COST_SHIFT < affordable_ns);
}

void latency_choose_period(const struct thread *thread, struct latencies *latencies)
{
    uint64_t mean_ns = latencies->window_ns / (latencies->calls - latencies->calls_before_window);
    latencies->window_ns = latencies->window_calls = 0;
    latencies->calls_before_window = latencies->calls;
    if (times_every_call(thread, latencies, mean_ns)) {
        latencies->period = 1;
        return;
    }
    uint64_t by_calls = latencies->calls / CALLS_PER_PERIOD;
    mean_ns = mean_ns > SHORTEST_CALL_NS ? mean_ns : SHORTEST_CALL_NS;
    uint64_t by_time = SAMPLE_SPACING_NS / mean_ns;
    if (mean_ns < TELLING_CALL_NS)
        by_time = by_time * TELLING_CALL_NS / mean_ns;
    latencies->period = (uint32_t)(by_calls < by_time ? by_calls : by_time);
    agent_assert(latencies->period > 1);
}

static struct slow_call *fastest_of(struct slow_call *calls)
{
    struct slow_call *fastest = calls;
    for (struct slow_call *call = calls; call < calls + SLOWEST_CALLS; call++)
        fastest = call->inclusive_ns < fastest->inclusive_ns ? call : fastest;
    return fastest;
}

static void keep(struct thread *thread, const struct node *node, struct slow_call call)
{
    struct latencies *latencies = node->latencies;
    if (!latencies->slowest)
        publish(latencies->slowest, memory_take(thread, SLOWEST_CALLS * sizeof call));
    struct slow_call *place = latencies->slowest ? fastest_of(latencies->slowest) : NULL;
    if (!place || (place->node && place->inclusive_ns >= call.inclusive_ns))
        return;
    publish(place->node, 0);
    *place = call;
    publish(place->node, agent_offset(node));
    if (node->function & FUNCTION_WATCHED)
        latencies->slow_ns = fastest_of(latencies->slowest)->inclusive_ns;
}

COLD uint32_t latency_keep_slow_call(struct thread *thread, const struct frame *frame,
                                     uint64_t inclusive_ns)
{
    const struct node *node = agent_at(frame->node);
    if (node->flags & NODE_RECURSIVE || frame->flags & FRAME_PARTIAL)
        return frame->weight;
    uint64_t since = clock_begin_own_work(thread);
    keep(thread, node,
         (struct slow_call){.start_ns = node->latencies->opened_ns,
                            .end_ns = thread->span_start_ns,
                            .inclusive_ns = inclusive_ns,
                            .off_cpu_ns = thread->off_cpu_ns - node->latencies->off_cpu_before_ns,
                            .wait =
                                main_wait_since(thread->waits.recent, node->latencies->opened_ns),
                            .was_resumed = frame->carried_ns});
    clock_end_own_work(thread, since);
    /* Polls cannot follow a pair's calls, so there a timed one still stands for the others. */
    return node->flags & NODE_PAIR ? frame->weight : 1;
}

COLD bool latency_add_octave(struct thread *thread, uint32_t *octave)
{
    uint64_t since = clock_begin_own_work(thread);
    uint64_t *counts = memory_take(thread, HISTOGRAM_STEPS * sizeof *counts);
    if (counts) {
        /* The first touch of a page is ours too. */
        publish(counts[0], 0);
        publish(counts[HISTOGRAM_STEPS - 1], 0);
        publish(*octave, agent_offset(counts));
    }
    clock_end_own_work(thread, since);
    return counts;
}
