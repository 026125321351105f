#include "estimate/groups.h"

static uint32_t first_of(uint32_t *links, uint32_t i)
{
    while (links[i] != i)
        i = links[i] = links[links[i]];
    return i;
}

static void join(uint32_t *links, uint32_t a, uint32_t b)
{
    a = first_of(links, a);
    b = first_of(links, b);
    links[MAX(a, b)] = MIN(a, b);
}

void groups_find(struct groups *groups, const struct thread_snapshot *snapshot)
{
    uint32_t count = snapshot->nodes->len, *links = g_new(uint32_t, count + 1);
    for (uint32_t i = 0; i < count; i++)
        links[i] = i;
    /* A folded node has callers besides its parent, and the edges name them. */
    for (guint i = 0; i < snapshot->edges->len; i++) {
        struct snapshot_edge edge = g_array_index(snapshot->edges, struct snapshot_edge, i);
        join(links, edge.caller, edge.callee);
    }
    for (uint32_t i = 1; i < count; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        if (node->callees_of != i)
            join(links, i, node->callees_of);
        if (node->flags & NODE_UNTIMED)
            join(links, i, node->parent);
    }

    /* A link leads to an earlier node, whose own has become its group's index by then. */
    *groups = (struct groups){.of_node = links};
    for (uint32_t i = 0; i < count; i++)
        links[i] = links[i] == i ? groups->count++ : links[links[i]];

    groups->all = g_new0(struct group, groups->count + 1);
    for (uint32_t i = 0; i < count; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        const struct node_details *details = node->details;
        struct group *group = groups_of(groups, i);
        uint64_t cpu_ns = snapshot_node_cpu_ns(node);
        group->size++;
        group->cpu_ns += (double)cpu_ns;
        if (details == &snapshot_no_details)
            continue;
        group->off_cpu_ns += (double)(node->wall_ns - cpu_ns);
        group->preempted_ns += (double)MIN(details->preempted_ns, details->off_cpu_ns);
        group->faults += (double)details->faults;
        group->polled_ns += (double)details->polls.ns;
        group->polls += details->polls.count;
    }
}

void groups_clear(struct groups *groups)
{
    g_free(groups->of_node);
    g_free(groups->all);
}
