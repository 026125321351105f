/*
 * Three things are known of a thread's CPU time, each from a source of its own:
 *
 * - spans give the total of each group of nodes (groups.h), exactly, with calltime's cost in it;
 * - samples of the instruction pointer give the share of each function, and that of the stubs and
 *   the agent, with no bias but with no context;
 * - polls of the top frame tell the contexts of one function apart. They are biased, since they
 *   take a stub for its neighbour and never see a closed clone.
 *
 * So think of a table with a row for each group and a column for each function, and one more column
 * for calltime. Polls and call counts give a first guess at each node's cell. Columns and rows are
 * then scaled in turn until both sums hold, which is iterative proportional fitting. Rows come
 * last, so what was measured stays as it was measured.
 *
 * The methods that a JIT compiler has compiled have their columns too, but an interpreter's have
 * none. There the calibrated cost of their events is taken out, at the pace that the agent found
 * during the run. Samples tell the code of those events from the rest, and so correct that cost in
 * each row.
 *
 * One constant, in hidden_work.c, is fitted. The others say how much evidence outweighs a guess.
 */
#include "estimate/estimate.h"

#include "estimate/costs.h"
#include "estimate/fitting.h"
#include "estimate/guess.h"
#include "estimate/hidden_work.h"
#include "estimate/latencies.h"
#include "estimate/polls.h"
#include "estimate/slowdown.h"
#include "estimate/system_time.h"
#include "estimate/waiting.h"

static struct code_samples all_samples(const struct thread_snapshot *snapshot)
{
    struct code_samples all = {.stub_ns = snapshot->agent_ns};
    for (guint i = 0; i < snapshot->functions->len; i++) {
        all.ns += snapshot_function_at(snapshot, i)->samples.ns;
        all.stub_ns += snapshot_function_at(snapshot, i)->samples.stub_ns;
    }
    return all;
}

static double sample_weight_ns(const struct thread_snapshot *snapshot)
{
    struct code_samples all = all_samples(snapshot);
    return share((double)(all.ns + all.stub_ns), (double)snapshot->sample_count);
}

static struct estimator start_estimator(struct thread_snapshot *snapshot)
{
    guint functions = snapshot->functions->len;
    struct estimator e = {snapshot,
                          snapshot->nodes->len,
                          .cells = g_new(struct cell, snapshot->nodes->len),
                          .columns = g_new0(struct column, functions + 1),
                          .samples = all_samples(snapshot),
                          .sample_ns = sample_weight_ns(snapshot)};
    groups_find(&e.groups, snapshot);
    e.rows = g_new0(struct row, e.groups.count);
    for (guint i = 0; i < functions; i++)
        e.columns[i] = (struct column){snapshot_function_at(snapshot, i)->id,
                                       snapshot_function_at(snapshot, i)->samples};
    for (uint32_t i = 0; i < e.count; i++)
        e.cells[i] = (struct cell){
            .column = i ? snapshot_function_of(snapshot, node_at(&e, i))->code : functions};
    return e;
}

static void end_estimator(struct estimator *e)
{
    groups_clear(&e->groups);
    g_free(e->cells);
    g_free(e->rows);
    g_free(e->columns);
}

/* Gives each node its part of its group's overhead, and returns the whole cost. */
static double settle_costs(struct estimator *e)
{
    double cost = 0;
    for (uint32_t i = 0; i < e->count; i++)
        node_at(e, i)->cost_ns *= share(row_of(e, i)->overhead, row_of(e, i)->costs);
    for (uint32_t i = 0; i < e->groups.count; i++)
        cost += e->rows[i].overhead;
    return cost;
}

/* Marks the functions whose times rest on samples. */
static void mark_estimates(const struct estimator *e)
{
    struct thread_snapshot *snapshot = e->snapshot;
    struct sums {
        double all_ns, unsure_ns;
        bool has_untimed_calls;
    };
    g_autofree struct sums *sums = g_new0(struct sums, snapshot->functions->len + 1);
    for (uint32_t i = 1; i < e->count; i++) {
        const struct snapshot_node *node = node_at(e, i);
        const struct group *group = groups_of(&e->groups, i);
        struct sums *sum = &sums[node->entry];
        /* A node that has nearly all of its group's time is as good as alone in it. */
        double wall_ns = node->cpu_ns + node->blocked_ns;
        bool is_measured = wall_ns >= (1 - MAX_MEASURED_COST) * (group->cpu_ns + group->off_cpu_ns);
        sum->all_ns += wall_ns;
        sum->unsure_ns += is_measured ? 0 : wall_ns;
        sum->has_untimed_calls |= node->calls > node->timed_calls;
    }
    for (guint i = 0; i < snapshot->functions->len; i++) {
        struct snapshot_function *function = snapshot_function_at(snapshot, i);
        function->estimated |= !function->id || sums[i].has_untimed_calls ||
                               sums[i].unsure_ns > MAX_MEASURED_COST * sums[i].all_ns;
    }
}

double estimate_times(struct thread_snapshot *snapshot)
{
    if (!snapshot->nodes->len)
        return (double)snapshot->own_work_ns;
    if (snapshot->sample_count && !snapshot->counts_instructions)
        hidden_work_restore(snapshot, sample_weight_ns(snapshot),
                            GUESS_SAMPLES * sample_weight_ns(snapshot));
    struct estimator e = start_estimator(snapshot);
    costs_add(&e);
    polls_divide(&e);
    guess_times(&e);
    slowdown_remove(&e);
    fitting_run(&e);
    system_time_split(&e);
    double cost = settle_costs(&e);
    mark_estimates(&e);
    waiting_share_with_uncounted(snapshot);
    cost += waiting_remove_preemption(snapshot, &e.groups);
    latencies_reconcile(snapshot, &e.groups);
    end_estimator(&e);
    return cost + (double)snapshot->own_work_ns;
}
