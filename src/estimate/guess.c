#include "estimate/guess.h"

#include <math.h>

#include "estimate/histograms.h"

/* Sums over one group. */
struct sums {
    double gross, side_costs, guessed;
    bool has_methods; /* of a runtime */
};

/* An untimed call is taken to be like the timed ones of its function. What a node's own spans hold
 * beyond its untimed callees is a guess at its own time too. */
static void guess_from_counts(struct estimator *e)
{
    guint functions = e->snapshot->functions->len;
    g_autofree double *medians = g_new(double, functions + 1);
    for (guint i = 0; i < functions; i++)
        medians[i] =
            (double)MAX(histograms_median(&snapshot_function_at(e->snapshot, i)->exclusive), 1);

    g_autofree double *below = g_new0(double, e->count);
    for (uint32_t i = e->count; i--;) {
        const struct snapshot_node *node = node_at(e, i);
        struct cell *cell = &e->cells[i];
        double counted = 0, cpu = (double)snapshot_node_cpu_ns(node);
        if (node->flags & NODE_UNCOUNTED)
            counted = (double)node->details->polls.ns + 1;
        else if (i && node->flags & NODE_UNTIMED)
            counted = (double)(node->calls + node->details->resumes) * medians[node->entry];
        double own = MAX(cpu - cell->hook_cost - below[i], MIN_OWN_SHARE * cpu);
        double guess = MAX(counted + cell->side_cost, own);
        if (i && e->groups.of_node[i] == e->groups.of_node[node->parent])
            below[node->parent] += guess - own;
        cell->guess = (float)guess;
        row_of(e, i)->guesses += guess + cell->hook_cost;
    }
}

/* Calibration finds hooks in the caches. A program that calls seldom does not, as polls show. On a
 * busy machine a poll may stand for time off the processor, so their share is a limit too. */
static double surely_in_hooks(const struct node_polls *polls, double cpu_ns)
{
    double seen = (double)(polls->hook_ns - polls->stalled_hook_ns);
    double surely = polls->count ? seen - 2 * sqrt(seen * (double)polls->ns / polls->count) : 0;
    return MIN(surely, cpu_ns * share(surely, (double)(polls->ns - polls->no_progress_ns)));
}

/* A node's time before the side costs are taken out. */
static double gross_time(const struct estimator *e, uint32_t i)
{
    const struct group *group = groups_of(&e->groups, i);
    const struct row *row = row_of(e, i);
    const struct cell *cell = &e->cells[i];
    if (group->size == 1)
        return MAX(group->cpu_ns -
                       MAX(cell->hook_cost,
                           surely_in_hooks(&node_at(e, i)->details->polls, group->cpu_ns)),
                   MIN_OWN_SHARE * group->cpu_ns);
    double polls = group->polls * share(row->running_polled_ns, group->polled_ns);
    return group->cpu_ns *
           (polls * share(cell->polled_ns - cell->hook_ns, row->running_polled_ns) +
            GUESS_POLLS * share(cell->guess, row->guesses)) /
           (polls + GUESS_POLLS);
}

/* Instruction counters have no calibrated cost. Samples say what part of each function they took.
 */
static double counting_share(const struct estimator *e, uint32_t i)
{
    if (!e->snapshot->counts_instructions)
        return 0;
    struct code_samples samples = samples_of(e, i);
    double usual = share((double)e->samples.stub_ns, (double)(e->samples.ns + e->samples.stub_ns));
    double guess_ns = GUESS_SAMPLES * e->sample_ns;
    return share((double)samples.stub_ns + guess_ns * usual,
                 (double)(samples.ns + samples.stub_ns) + guess_ns);
}

/* Gives each node its gross time and its cost. */
static void weigh_nodes(struct estimator *e, struct sums *sums)
{
    for (uint32_t i = 0; i < e->count; i++) {
        struct snapshot_node *node = node_at(e, i);
        struct sums *sum = &sums[e->groups.of_node[i]];
        node->cpu_ns = gross_time(e, i);
        double side_cost = MAX(e->cells[i].side_cost, node->cpu_ns * counting_share(e, i));
        node->cost_ns = e->cells[i].hook_cost + side_cost;
        sum->gross += node->cpu_ns;
        sum->side_costs += side_cost;
        row_of(e, i)->costs += node->cost_ns;
    }
}

/* What a row's whole cost leaves of its time. */
static double time_after_costs(const struct row *row, const struct group *group)
{
    return MAX(group->cpu_ns - row->costs, MIN_OWN_SHARE * group->cpu_ns);
}

/* Polls have taken the agent's work out of the gross times, though only roughly. Where samples have
 * given the whole cost, the side costs are whatever is left of it. */
static double side_cost_of(const struct estimator *e, const struct sums *sum, uint32_t i)
{
    double calibrated = node_at(e, i)->cost_ns - e->cells[i].hook_cost;
    if (!e->has_sampled_costs)
        return calibrated;
    double left = MAX(sum->gross - time_after_costs(row_of(e, i), groups_of(&e->groups, i)), 0);
    return calibrated * share(left, sum->side_costs);
}

static void remove_side_costs(struct estimator *e, struct sums *sums)
{
    for (uint32_t i = 0; i < e->count; i++) {
        struct snapshot_node *node = node_at(e, i);
        const struct group *group = groups_of(&e->groups, i);
        struct sums *sum = &sums[e->groups.of_node[i]];
        struct cell *cell = &e->cells[i];
        bool is_method = id_of(e, i) & FUNCTION_DEFINED;
        /* Polls never see a closed clone. It is taken to last about as long as its stub. */
        double least = MAX(MIN_OWN_SHARE * node->cpu_ns, i && !is_method ? cell->side_cost / 2 : 0);
        node->cpu_ns = MAX(node->cpu_ns - side_cost_of(e, sum, i), least);
        cell->is_fixed =
            group->size == 1 && node->cpu_ns >= (1 - MAX_MEASURED_COST) * group->cpu_ns;
        sum->has_methods |= is_method;
        sum->guessed += node->cpu_ns;
    }
}

/* No samples will correct the guesses at a runtime's methods. Where polls gave one less than its
 * cost they gave another too much, so the group's whole cost is a limit to their sum. */
static double net_time(const struct estimator *e, const struct sums *sum, uint32_t group)
{
    double after_costs = time_after_costs(&e->rows[group], &e->groups.all[group]);
    if (e->has_sampled_costs && sum->guessed > 0)
        return after_costs;
    return sum->has_methods ? MIN(sum->guessed, after_costs) : sum->guessed;
}

void guess_times(struct estimator *e)
{
    g_autofree struct sums *sums = g_new0(struct sums, e->groups.count);
    g_autofree double *factors = g_new(double, e->groups.count);
    guess_from_counts(e);
    weigh_nodes(e, sums);
    remove_side_costs(e, sums);
    /* A row's time is divided between its nodes and its overhead, which keeps some of its cost. */
    for (uint32_t i = 0; i < e->groups.count; i++) {
        struct row *row = &e->rows[i];
        double cpu_ns = e->groups.all[i].cpu_ns, net = net_time(e, &sums[i], i);
        double overhead = MAX(cpu_ns - net, MIN(row->costs, cpu_ns) * MIN_OWN_SHARE);
        row->overhead = cpu_ns * share(overhead, overhead + net);
        factors[i] = share(cpu_ns - row->overhead, sums[i].guessed);
    }
    for (uint32_t i = 0; i < e->count; i++)
        node_at(e, i)->cpu_ns *= factors[e->groups.of_node[i]];
}
