#include "estimate/slowdown.h"

/* Of the samples in one row or in all. */
struct sums {
    double own_ns; /* outside the code of events */
    double slowdown_ns;
    double samples;
};

static void add(struct sums *sums, const struct node_polls *polls)
{
    sums->own_ns += (double)polls->sampled_ns - (double)polls->sampled_cost_ns;
    sums->slowdown_ns += (double)polls->slowdown_ns;
    sums->samples += polls->samples;
}

/* A row with few samples goes by those of its thread. */
static double slowdown_share(struct sums row, struct sums all)
{
    double guess_ns = GUESS_SAMPLES * all.own_ns / all.samples;
    double found = share(row.slowdown_ns + guess_ns * share(all.slowdown_ns, all.own_ns),
                         MAX(row.own_ns, row.slowdown_ns) + guess_ns);
    return MIN(found, 1 - MIN_OWN_SHARE);
}

void slowdown_remove(struct estimator *e)
{
    struct sums all = {0};
    for (uint32_t i = 0; e->has_sampled_costs && i < e->count; i++)
        add(&all, &node_at(e, i)->details->polls);
    if (!all.slowdown_ns || all.own_ns <= 0)
        return;

    g_autofree struct sums *rows = g_new0(struct sums, e->groups.count);
    for (uint32_t i = 0; i < e->count; i++)
        add(&rows[e->groups.of_node[i]], &node_at(e, i)->details->polls);
    for (uint32_t i = 0; i < e->count; i++) {
        struct snapshot_node *node = node_at(e, i);
        double ns = node->cpu_ns * slowdown_share(rows[e->groups.of_node[i]], all);
        node->cpu_ns -= ns;
        node->cost_ns += ns;
        row_of(e, i)->costs += ns;
        row_of(e, i)->overhead += ns;
    }
}
