/*
 * A node whose spans held no untimed call is *measured*: its time is its spans less the calibrated
 * cost of its hooks. The others form *groups*, each a timed node with the untimed nodes below it.
 * A group's time is measured as a whole and shared out by samples; those that found the thread in a
 * hook go to nobody. A group that got few samples is shared out mostly by a prior: calls times the
 * latency of those that were timed.
 */
#include "estimate/estimate.h"

#include <math.h>

#include "estimate/histograms.h"

enum {
    PRIOR_SAMPLES = 8
};
/* How much tick time it takes to outweigh what is known of the function, or guessed from its code.
 */
enum {
    NODE_PRIOR_US = 8000,
    FUNCTION_PRIOR_US = 2000
};

#define SYSCALL_SYS_SHARE 0.9
#define MIN_OWN_SHARE     0.05
#define NOTABLE_CHANGE    0.05
/* These two were fitted for overlap with perf on SQLite, CMake, Perl, Tcl and jq. */
#define MAX_STUB_SHARE 0.3
#define ARRIVAL_SHARE  0.25

struct work {
    uint32_t group;   /* a union-find link, then the group's first node */
    double hook_cost; /* inside hooks, where samples see it */
    double side_cost; /* around hooks, where they do not */
    double stub_cost; /* at most, of the jumps from its callers to its hook */
    double prior, priors_below;
    double cpu_weight, blocked_weight;
    double inclusive;
    bool has_estimates_below;

    /* Of the group that this node is first in. */
    double wall, off_cpu, sampled, samples;
    double priors, cpu_weights, blocked_weights;
};

struct function_work {
    double net, positive; /* CPU time, with and without the nodes that came out below zero */
    double stub_cost, spans, exclusive, inclusive;
    double user_us, sys_us;
    uint64_t calls, timed_calls;
    bool mixed, has_estimates_below, interrupted;
};

static double ns(uint32_t cost)
{
    return ldexp(cost, -COST_SHIFT);
}

static bool is_estimated(const struct snapshot_node *node)
{
    return node->flags & (NODE_UNTIMED | NODE_MIXED);
}

static uint32_t group_of(struct work *work, uint32_t i)
{
    while (work[i].group != i)
        i = work[i].group = work[work[i].group].group;
    return i;
}

static void join(struct work *work, uint32_t a, uint32_t b)
{
    a = group_of(work, a);
    b = group_of(work, b);
    work[MAX(a, b)].group = MIN(a, b);
}

/* A folded node has callers besides its parent: any node of its anchor, or past the limit any at
 * all. */
static void form_groups(const struct thread_snapshot *snapshot, struct work *work)
{
    uint32_t count = snapshot->nodes->len, untimed_pair = PROFILE_NONE;
    g_autofree uint32_t *of_anchor = g_new0(uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        work[i].group = i;
        if (node->flags & NODE_UNTIMED && node->flags & NODE_PAIR)
            untimed_pair = i;
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        uint32_t anchors[] = {node->anchor, node->flags & NODE_UNTIMED && i
                                                ? snapshot_node_at(snapshot, node->parent)->anchor
                                                : node->anchor};
        if (!is_estimated(node))
            continue;
        if (untimed_pair != PROFILE_NONE)
            join(work, i, untimed_pair);
        for (size_t j = 0; j < G_N_ELEMENTS(anchors); j++) {
            if (of_anchor[anchors[j]])
                join(work, i, of_anchor[anchors[j]] - 1);
            of_anchor[anchors[j]] = i + 1;
        }
    }
    for (uint32_t i = 0; i < count; i++)
        work[i].group = group_of(work, i);
}

static void add_costs(const struct thread_snapshot *snapshot, struct work *work, uint32_t i)
{
    const struct snapshot_node *node = snapshot_node_at(snapshot, i);
    const struct snapshot_function *function = snapshot_function_at(snapshot, node->entry);
    double events = (double)(node->calls + node->resumes);
    double timed = node->flags & NODE_UNTIMED ? (double)node->timed_calls : events;
    /* Nearly all the calls of a function by itself are made from this same node. */
    struct work *caller = snapshot_node_at(snapshot, node->parent)->entry == node->entry
                              ? &work[i]
                              : &work[node->parent];

    work[i].hook_cost += timed * ns(function->agent_costs.inner) +
                         (events - timed) * ns(function->agent_costs.untimed);
    caller->hook_cost += timed * ns(function->agent_costs.outer);
    work[i].side_cost += events * ns(function->runtime_costs.inner);
    caller->side_cost += events * ns(function->runtime_costs.outer);
    if (!(function->id & FUNCTION_DEFINED))
        work[i].stub_cost = (events - timed) * ns(function->agent_costs.untimed);
    if (node->flags & NODE_UNTIMED)
        work[i].prior = events * (double)MAX(function->median_ns, 1);
}

static void weigh_priors(const struct thread_snapshot *snapshot, struct work *work)
{
    for (uint32_t i = snapshot->nodes->len; i--;) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        double cpu = (double)node->wall_ns - (double)MIN(node->off_cpu_ns, node->wall_ns);
        double own = cpu - work[i].hook_cost - work[i].priors_below;
        if (node->flags & NODE_UNTIMED) {
            work[i].prior = MAX(work[i].prior + work[i].side_cost, own);
            if (i)
                work[node->parent].priors_below += MAX(work[i].prior - own, 0);
        } else {
            work[i].prior = MAX(own, MIN_OWN_SHARE * cpu);
        }
    }
}

static void sum_groups(const struct thread_snapshot *snapshot, struct work *work)
{
    for (uint32_t i = 0; i < snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        const struct node_samples *samples = &node->samples;
        struct work *group = &work[work[i].group];
        double no_progress = (double)(samples->no_progress_ns + samples->no_progress_hook_ns);
        /* A thread that makes no calls may be blocked or computing. Ticks tell which.
         */
        double computing =
            (double)(samples->user_us + samples->sys_us) * 1000 - (double)samples->progress_ns;

        group->wall += (double)node->wall_ns;
        group->off_cpu += (double)MIN(node->off_cpu_ns, node->wall_ns);
        group->sampled += no_progress + (double)(samples->progress_ns + samples->hook_ns);
        group->samples += samples->count;
        group->priors += work[i].prior + work[i].hook_cost;
        work[i].blocked_weight = MAX(no_progress - MAX(computing, 0), no_progress / 100) +
                                 (double)node->off_cpu_ns * 1e-6;
        group->blocked_weights += work[i].blocked_weight;
    }
}

/* Calibration finds hooks in the caches. A program that calls seldom does not, as samples show. */
static double surely_in_hooks(const struct node_samples *samples)
{
    double seen = (double)samples->hook_ns;
    double all = seen + (double)(samples->progress_ns + samples->no_progress_ns +
                                 samples->no_progress_hook_ns);
    return seen ? seen - 2 * sqrt(seen * all / samples->count) : 0;
}

static void share_groups(struct thread_snapshot *snapshot, struct work *work)
{
    for (uint32_t i = 0; i < snapshot->nodes->len; i++) {
        struct snapshot_node *node = snapshot_node_at(snapshot, i);
        const struct node_samples *samples = &node->samples;
        struct work *group = &work[work[i].group];
        double no_progress = (double)(samples->no_progress_ns + samples->no_progress_hook_ns);

        node->blocked_ns = group->off_cpu > 0
                               ? group->off_cpu * work[i].blocked_weight / group->blocked_weights
                               : 0;
        double blocked = group->wall > 0 ? node->blocked_ns * group->sampled / group->wall : 0;
        double running = no_progress > blocked ? 1 - blocked / no_progress : 0;
        work[i].cpu_weight =
            (double)samples->progress_ns + running * (double)samples->no_progress_ns;
        group->cpu_weights += work[i].cpu_weight + (double)samples->hook_ns +
                              running * (double)samples->no_progress_hook_ns;
    }
    for (uint32_t i = 0; i < snapshot->nodes->len; i++) {
        struct snapshot_node *node = snapshot_node_at(snapshot, i);
        const struct work *group = &work[work[i].group];
        double cpu = group->wall - group->off_cpu;
        if (!is_estimated(node)) {
            node->cpu_ns =
                cpu - MAX(work[i].hook_cost, surely_in_hooks(&node->samples)) - work[i].side_cost;
            continue;
        }
        double samples =
            group->cpu_weights > 0 ? group->samples * group->cpu_weights / group->sampled : 0;
        double by_samples = samples > 0 ? samples * work[i].cpu_weight / group->cpu_weights : 0;
        double by_prior = group->priors > 0 ? PRIOR_SAMPLES * work[i].prior / group->priors : 0;
        node->cpu_ns =
            cpu * (by_samples + by_prior) / (samples + PRIOR_SAMPLES) - work[i].side_cost;
    }
}

static struct function_work *function_of(const struct thread_snapshot *snapshot,
                                         struct function_work *functions,
                                         const struct snapshot_node *node)
{
    return &functions[node->entry == PROFILE_NONE ? snapshot->functions->len : node->entry];
}

static struct function_work *caller_of(const struct thread_snapshot *snapshot,
                                       struct function_work *functions,
                                       const struct snapshot_node *node)
{
    bool is_root = node->entry == PROFILE_NONE;
    return function_of(snapshot, functions,
                       is_root ? node : snapshot_node_at(snapshot, node->parent));
}

/*
 * A call reaches its hook by jumps that samples take for the caller's own code. The processor hides
 * much of them behind that code, so no more than a part of the caller's time is taken for them.
 */
static double in_stubs(const struct function_work *function)
{
    return MIN(function->stub_cost, MAX_STUB_SHARE * MAX(function->net, 0));
}

/* Some of that time is the wait for the callee's first instruction, which is the callee's. */
static double arrival_of(const struct work *work, const struct function_work *caller)
{
    return work->stub_cost ? ARRIVAL_SHARE * in_stubs(caller) * work->stub_cost / caller->stub_cost
                           : 0;
}

/* Costs are averages, so a node may come out below zero. The function's other nodes make up for it.
 */
static void settle_functions(struct thread_snapshot *snapshot, const struct work *work,
                             struct function_work *functions)
{
    for (uint32_t i = 0; i < snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        struct function_work *function = function_of(snapshot, functions, node);
        function->net += node->cpu_ns;
        function->positive += MAX(node->cpu_ns, 0);
        caller_of(snapshot, functions, node)->stub_cost += work[i].stub_cost;
        function->spans += (double)node->wall_ns;
        function->user_us += (double)node->samples.user_us;
        function->sys_us += (double)node->samples.sys_us;
        function->calls += node->calls;
        function->timed_calls += node->timed_calls;
        function->mixed |= node->flags & NODE_MIXED;
        function->interrupted |= node->resumes > 0;
    }
    for (uint32_t i = 0; i < snapshot->nodes->len; i++) {
        struct snapshot_node *node = snapshot_node_at(snapshot, i);
        struct function_work *function = function_of(snapshot, functions, node);
        double guess = i && snapshot_function_at(snapshot, node->entry)->wraps_syscall &&
                               function->calls == function->timed_calls
                           ? SYSCALL_SYS_SHARE
                           : 0;
        double usual = (function->sys_us + guess * FUNCTION_PRIOR_US) /
                       (function->user_us + function->sys_us + FUNCTION_PRIOR_US);

        node->cpu_ns =
            node->cpu_ns > 0 && function->net > 0
                ? node->cpu_ns * (function->net - in_stubs(function)) / function->positive
                : 0;
        node->cpu_ns += arrival_of(&work[i], caller_of(snapshot, functions, node));
        node->sys_share = ((double)node->samples.sys_us + usual * NODE_PRIOR_US) /
                          (double)(node->samples.user_us + node->samples.sys_us + NODE_PRIOR_US);
        function->exclusive += node->cpu_ns + node->blocked_ns;
    }
}

static void sum_inclusive(const struct thread_snapshot *snapshot, struct work *work,
                          struct function_work *functions)
{
    for (uint32_t i = snapshot->nodes->len; --i;) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        struct function_work *function = &functions[node->entry];
        work[i].inclusive += node->cpu_ns + node->blocked_ns;
        work[i].has_estimates_below |= is_estimated(node);
        work[node->parent].inclusive += work[i].inclusive;
        work[node->parent].has_estimates_below |= work[i].has_estimates_below;
        function->inclusive += node->flags & NODE_RECURSIVE ? 0 : work[i].inclusive;
        function->has_estimates_below |= work[i].has_estimates_below;
        function->interrupted |= node->flags & NODE_PAIR;
    }
}

static void rescale(struct profile_histogram *histogram, double now, double before)
{
    if (before > 0 && fabs(now - before) > before / 100)
        histograms_scale(histogram, MIN(now / before, 4));
}

/* A single call's latency holds its untimed callees at an average cost. The totals know better. */
static void reconcile(struct snapshot_function *function, const struct function_work *work,
                      bool whole_run)
{
    double timed_exclusive = (double)function->exclusive.sum_ns;
    bool all_timed = work->timed_calls == work->calls;
    function->estimated = !all_timed || (work->mixed && fabs(work->exclusive - work->spans) >
                                                            NOTABLE_CHANGE * work->spans);
    if (work->interrupted || !whole_run)
        return;
    if (all_timed && work->has_estimates_below)
        rescale(&function->inclusive, work->inclusive, (double)function->outermost_ns);
    if (work->mixed && work->calls)
        rescale(&function->exclusive,
                MIN(timed_exclusive,
                    work->exclusive * (double)function->exclusive.count / (double)work->calls),
                timed_exclusive);
}

double estimate_times(struct thread_snapshot *snapshot, bool whole_run)
{
    uint32_t count = snapshot->nodes->len;
    g_autofree struct work *work = g_new0(struct work, count + 1);
    g_autofree struct function_work *functions =
        g_new0(struct function_work, snapshot->functions->len + 1);
    double cost = (double)snapshot->own_work_ns;
    if (!count)
        return cost;

    form_groups(snapshot, work);
    for (guint i = 0; i < snapshot->functions->len; i++)
        snapshot_function_at(snapshot, i)->median_ns =
            histograms_median(&snapshot_function_at(snapshot, i)->exclusive);
    for (uint32_t i = 1; i < count; i++)
        add_costs(snapshot, work, i);
    weigh_priors(snapshot, work);
    sum_groups(snapshot, work);
    share_groups(snapshot, work);
    settle_functions(snapshot, work, functions);
    sum_inclusive(snapshot, work, functions);
    for (guint i = 0; i <= snapshot->functions->len; i++) {
        cost += functions[i].spans - functions[i].exclusive;
        if (i < snapshot->functions->len)
            reconcile(snapshot_function_at(snapshot, i), &functions[i], whole_run);
    }
    return MAX(cost, 0);
}
