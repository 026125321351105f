/*
 * The clock sees a timed call together with the stubs of its untimed callees, and its exclusive
 * time together with those callees themselves. What they cost is known only for the run as a whole,
 * so each histogram is scaled by one factor, but for the slowest calls.
 *
 * A function's long calls are all known, from the agent or from polls. Its timed short calls stand
 * for all the rest.
 */
#include "estimate/latencies.h"

#include <math.h>

#include "estimate/histograms.h"
#include "estimate/slow_costs.h"

/* A histogram is left alone if the factor is within this of 1. */
#define TOLERANCE 0.01
/* The estimate of a function with few samples is less sure than its timed calls. */
#define MAX_FACTOR 4.0

struct sums {
    double exclusive, inclusive;
    double stubs_below; /* the cost of the untimed calls below */
    uint64_t calls, timed_calls;
    double factor; /* by which the inclusive latencies were scaled */
    bool has_untimed_callees, has_untimed_below, is_interrupted;
};

static void sum_functions(const struct thread_snapshot *snapshot, const struct groups *groups,
                          struct sums *functions)
{
    struct below {
        double inclusive, stubs_below;
        bool has_untimed_callees, has_untimed_below;
    };
    g_autofree struct below *nodes = g_new0(struct below, snapshot->nodes->len);
    for (uint32_t i = snapshot->nodes->len; --i;) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        struct below *own = &nodes[i], *parent = &nodes[node->parent];
        struct sums *function = &functions[node->entry];
        bool is_outermost = !(node->flags & NODE_RECURSIVE);
        own->inclusive += node->cpu_ns + node->blocked_ns;
        parent->inclusive += own->inclusive;
        parent->stubs_below += own->stubs_below + slow_costs_of_stubs(node);
        parent->has_untimed_callees |= groups->of_node[i] == groups->of_node[node->parent];
        parent->has_untimed_below |= own->has_untimed_below || parent->has_untimed_callees;

        function->exclusive += node->cpu_ns + node->blocked_ns;
        function->inclusive += is_outermost ? own->inclusive : 0;
        function->stubs_below += is_outermost ? own->stubs_below : 0;
        function->calls += node->calls;
        function->timed_calls += node->timed_calls;
        function->has_untimed_callees |= own->has_untimed_callees;
        function->has_untimed_below |= own->has_untimed_below;
        function->is_interrupted |= node->details->resumes || node->flags & NODE_PAIR;
    }
}

static double factor_between(double now, double before)
{
    return before <= 0 || fabs(now - before) <= before * TOLERANCE ? 1
                                                                   : MIN(now / before, MAX_FACTOR);
}

static void rescale(struct profile_histogram *histogram, double now, double before)
{
    double factor = factor_between(now, before);
    if (factor != 1)
        histograms_scale(histogram, factor);
}

/* Makes the histogram hold each of `calls` once. They took `total_ns`. */
static void complete(struct profile_histogram *histogram, struct profile_histogram *polled,
                     uint64_t calls, double total_ns)
{
    struct profile_histogram shorter = histograms_take_below(histogram, LONG_CALL_NS);
    histograms_move(histogram, polled);
    int64_t rest = (int64_t)calls - histogram->count;
    if (!shorter.count && rest > 0)
        histograms_add_value(&shorter,
                             llround((total_ns - (double)histogram->sum_ns) / (double)rest),
                             (uint64_t)rest);
    histograms_recount(&shorter, rest);
    histograms_move(histogram, &shorter);
}

static void reconcile(struct snapshot_function *function, struct sums *sums, GArray *slow,
                      bool whole_run)
{
    if (sums->calls > sums->timed_calls) {
        complete(&function->inclusive, &function->long_inclusive, sums->calls, sums->inclusive);
        complete(&function->exclusive, &function->long_exclusive, sums->calls, sums->exclusive);
    }
    sums->factor = 1;
    /* Only then are the histogram and the total of the same calls. */
    bool is_whole = whole_run && !sums->is_interrupted;
    if (is_whole && sums->calls == sums->timed_calls && sums->has_untimed_below)
        sums->factor = factor_between(sums->inclusive, (double)function->outermost_ns);
    else if (!(function->id & FUNCTION_DEFINED) || function->is_sampled_method)
        sums->factor = factor_between(sums->inclusive, sums->inclusive + sums->stubs_below);
    sums->factor = slow_costs_scale(slow, &function->inclusive, sums->factor);

    double timed = (double)function->exclusive.sum_ns;
    if (is_whole && sums->has_untimed_callees && sums->calls)
        rescale(
            &function->exclusive,
            MIN(timed, sums->exclusive * (double)function->exclusive.count / (double)sums->calls),
            timed);
}

void latencies_reconcile(struct thread_snapshot *snapshot, const struct groups *groups)
{
    g_autofree struct sums *functions = g_new0(struct sums, snapshot->functions->len + 1);
    sum_functions(snapshot, groups, functions);
    g_autofree GArray **slow = slow_costs_remove(snapshot);
    for (guint i = 0; i < snapshot->functions->len; i++)
        reconcile(snapshot_function_at(snapshot, i), &functions[i], slow[i], snapshot->whole_run);
    for (guint i = 0; i < snapshot->slow_calls->len; i++) {
        struct snapshot_call *call = &g_array_index(snapshot->slow_calls, struct snapshot_call, i);
        if (call->is_net)
            continue;
        const struct snapshot_node *node = snapshot_find(snapshot, call->node);
        double factor = node && node->entry != PROFILE_NONE ? functions[node->entry].factor : 1;
        call->wall_ns = (int64_t)((double)call->wall_ns * factor);
        if (call->off_cpu_ns > 0)
            call->off_cpu_ns = (int64_t)((double)call->off_cpu_ns * factor);
    }
}
