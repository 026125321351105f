#include "estimate/polls.h"

struct divider {
    struct estimator *e;
    float *no_progress_ns;    /* by node */
    double *column_polled_ns; /* by column */
};

/* Polls cannot tell apart the nodes that share a row of edges, so calls divide their time. */
static void spread_polls(const struct divider *divider)
{
    struct estimator *e = divider->e;
    g_autofree double *weights = g_new0(double, e->count);
    for (uint32_t i = 0; i < e->count; i++) {
        const struct snapshot_node *node = node_at(e, i);
        const struct node_polls *polls = &node->details->polls;
        weights[node->callees_of] += (double)node->calls + 1;
        if (!polls->ns)
            continue;
        e->cells[node->callees_of].polled_ns += (float)polls->ns;
        e->cells[node->callees_of].hook_ns += (float)polls->hook_ns;
        divider->no_progress_ns[node->callees_of] += (float)polls->no_progress_ns;
    }
    /* The sums are in the first node of those that share a row, so that one takes its part last. */
    for (uint32_t i = e->count; i--;) {
        uint32_t first = node_at(e, i)->callees_of;
        if (!e->cells[first].polled_ns)
            continue;
        float part = (float)(((double)node_at(e, i)->calls + 1) / weights[first]);
        e->cells[i].polled_ns = e->cells[first].polled_ns * part;
        e->cells[i].hook_ns = e->cells[first].hook_ns * part;
        divider->no_progress_ns[i] = divider->no_progress_ns[first] * part;
        divider->column_polled_ns[e->cells[i].column] += e->cells[i].polled_ns;
    }
}

/* A node's claim to the blocked time that no recorded wait explains. A thread that makes no calls
 * is waiting, unless samples say that it was computing. */
static double blocked_weight(const struct divider *divider, uint32_t i)
{
    const struct estimator *e = divider->e;
    const struct node_details *details = node_at(e, i)->details;
    double polled = e->cells[i].polled_ns, waited = (double)details->waited_ns;
    /* The small terms only decide where nothing else is known. */
    double least = (double)details->off_cpu_ns * 1e-6;
    if (!polled)
        return least;
    double computing =
        (double)samples_of(e, i).ns * share(polled, divider->column_polled_ns[e->cells[i].column]);
    double unexplained = MIN(divider->no_progress_ns[i], polled - computing) - waited;
    return MAX(MAX(unexplained, (polled - waited) / 100), 0) + least;
}

/* A node keeps the waits that the agent has recorded in it, and polls share out the rest. */
static void share_blocked_time(const struct divider *divider)
{
    struct estimator *e = divider->e;
    struct sums {
        double waited_ns, weights;
    };
    g_autofree struct sums *sums = g_new0(struct sums, e->groups.count);
    for (uint32_t i = 0; i < e->count; i++) {
        sums[e->groups.of_node[i]].waited_ns += (double)node_at(e, i)->details->waited_ns;
        sums[e->groups.of_node[i]].weights += blocked_weight(divider, i);
    }
    for (uint32_t i = 0; i < e->count; i++) {
        const struct group *group = groups_of(&e->groups, i);
        const struct sums *sum = &sums[e->groups.of_node[i]];
        struct cell *cell = &e->cells[i];
        struct snapshot_node *node = node_at(e, i);
        double known = MIN(sum->waited_ns, group->off_cpu_ns);
        node->blocked_ns =
            known * share((double)node->details->waited_ns, sum->waited_ns) +
            (group->off_cpu_ns - known) * share(blocked_weight(divider, i), sum->weights);
        if (!cell->polled_ns)
            continue;
        double blocked =
            node->blocked_ns * share(group->polled_ns, group->cpu_ns + group->off_cpu_ns);
        float running = (float)MAX(1 - blocked / cell->polled_ns, 0);
        cell->polled_ns *= running;
        cell->hook_ns *= running;
        row_of(e, i)->running_polled_ns += cell->polled_ns;
    }
}

void polls_divide(struct estimator *e)
{
    g_autofree float *no_progress_ns = g_new0(float, e->count);
    g_autofree double *column_polled_ns = g_new0(double, e->snapshot->functions->len + 1);
    struct divider divider = {e, no_progress_ns, column_polled_ns};
    spread_polls(&divider);
    share_blocked_time(&divider);
}
