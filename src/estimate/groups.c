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
        join(links, i, node->callees_of);
        if (node->flags & NODE_UNTIMED)
            join(links, i, node->parent);
    }

    *groups = (struct groups){links, g_new0(struct group, count + 1)};
    for (uint32_t i = 0; i < count; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        struct group *group = &groups->all[links[i] = first_of(links, i)];
        uint64_t off_cpu_ns = MIN(node->off_cpu_ns, node->wall_ns);
        group->size++;
        group->cpu_ns += (double)(node->wall_ns - off_cpu_ns);
        group->off_cpu_ns += (double)off_cpu_ns;
        group->faults += (double)node->faults;
        group->polled_ns += (double)node->polls.ns;
        group->polls += node->polls.count;
    }
}

void groups_clear(struct groups *groups)
{
    g_free(groups->of_node);
    g_free(groups->all);
}
