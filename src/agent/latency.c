#include "agent/latency.h"

#include "agent/clock.h"
#include "agent/table.h"

/* Timing a call of this length costs 1% to 2% of it. */
enum {
    TINY_CALL_NS = 5000
};
/* A function that holds a system call and is quicker than this seldom makes it, as a lock does. */
enum {
    SHORTEST_SYSCALL_NS = 60
};

struct latencies *latency_for(struct lane *lane, uint32_t function)
{
    struct table_key key = {.function = function};
    struct latencies *latencies = table_find(&lane->table, key);
    if (latencies)
        return latencies;
    latencies = memory_take(lane, sizeof *latencies);
    if (!latencies || !table_add(lane, key, latencies))
        return NULL;

    uint64_t now = clock_now();
    if (!lane->newest_latencies)
        lane->first_call_at_ns = now;
    latencies->function = function;
    latencies->first_call_ns = (uint64_t)lane_net_ns(lane) + now - lane->span_start_ns;
    latencies->inclusive.min_ns = latencies->exclusive.min_ns = UINT64_MAX;
    if (function & FUNCTION_DEFINED) {
        const struct definition *definition = agent_definition(function);
        latencies->inner_cost = agent.settings.managed_costs.inner + definition->callee_cost;
        latencies->outer_cost = agent.settings.managed_costs.outer + definition->caller_cost;
    } else {
        latencies->inner_cost = agent.settings.native_costs.inner;
        latencies->outer_cost = agent.settings.native_costs.outer;
    }
    latencies->older = lane->newest_latencies;
    publish(lane->newest_latencies, latencies);
    return latencies;
}

/* A tiny function is judged on fewer calls, since few of its calls are timed. */
void latency_judge(struct latencies *latencies)
{
    uint64_t calls = latencies->tiny ? LATENCY_TINY_WINDOW : LATENCY_WINDOW;
    uint64_t limit_ns = TINY_CALL_NS;
    if (latencies->function & FUNCTION_ALWAYS_TIMED)
        limit_ns = latencies->function & FUNCTION_DEFINED ? 0 : SHORTEST_SYSCALL_NS;
    latencies->tiny = latencies->window_ns < calls * limit_ns && !agent.settings.time_all;
    latencies->tiny_windows = latencies->tiny ? latencies->tiny_windows + 1 : 0;
    latencies->window_ns = 0;
    latencies->window_calls = latencies->tiny ? LATENCY_WINDOW - LATENCY_TINY_WINDOW : 0;
}

COLD bool latency_add_octave(struct lane *lane, uint32_t *octave)
{
    uint64_t since = clock_begin_own_work(lane);
    uint64_t *counts = memory_take(lane, HISTOGRAM_STEPS * sizeof *counts);
    if (counts) {
        /* The first touch of a page is ours too. */
        publish(counts[0], 0);
        publish(counts[HISTOGRAM_STEPS - 1], 0);
        publish(*octave, memory_offset(counts));
    }
    clock_end_own_work(lane, since);
    return counts;
}
