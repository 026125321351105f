#include "profile/call_graph.h"

#include "profile/pair_index.h"

/* One level of the path from <Total> to the node that is being visited. */
struct level {
    uint32_t function;
    uint32_t edge;           /* the one that leads here */
    uint32_t outer_instance; /* the depth of the same function further up, or 0 */
};

#define edge_at(edges, i) (&g_array_index(edges, struct call_edge, i))

static uint32_t find_edge(GArray *edges, struct pair_index *index, uint32_t caller, uint32_t callee)
{
    uint32_t found = pair_index_get(index, caller, callee, edges->len);
    if (found == edges->len) {
        struct call_edge edge = {.caller = caller, .callee = callee, .calls = PROFILE_UNKNOWN};
        g_array_append_val(edges, edge);
    }
    return found;
}

GArray *call_graph_edges(const struct profile *profile, const struct merged_tree *tree)
{
    GArray *edges = g_array_new(FALSE, FALSE, sizeof(struct call_edge));
    g_autoptr(pair_index_t) index = pair_index_new(0);
    g_autofree struct level *path = g_new(struct level, tree->count);
    g_autofree uint32_t *innermost = g_new0(uint32_t, profile->functions->len);
    uint32_t depth = 0;
    path[0].function = PROFILE_NONE;

    for (const struct merged_node *node = tree->nodes + 1; node < tree->nodes + tree->count;
         node++) {
        for (; depth >= node->depth; depth--)
            innermost[path[depth].function] = path[depth].outer_instance;
        uint32_t outer = innermost[node->function];
        uint32_t found = find_edge(edges, index, path[depth].function, node->function);
        path[++depth] = (struct level){node->function, found, outer};
        innermost[node->function] = depth;

        struct call_edge *edge = edge_at(edges, found);
        edge->calls = metrics_add_known(edge->calls, node->calls);
        /* Under recursion the time belongs to a callee of the innermost instance, so it is taken
         * back from the callee through which the outer instance reached this one. */
        if (outer)
            metrics_time_subtract(&edge_at(edges, path[outer + 1].edge)->of_caller,
                                  &node->inclusive);
        else
            metrics_time_add(&edge->of_callee, &node->inclusive);
        metrics_time_add(&edge->of_caller, &node->inclusive);
    }
    return edges;
}
