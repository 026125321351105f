/*
 * The tree is built in three steps. Contexts with the same path of functions are merged into nodes,
 * each of which follows its parent. Walking those backwards then adds every subtree up. Last, the
 * nodes are laid out depth first, so that a subtree is a range of the array. No step recurses,
 * since a call tree can be hundreds of thousands of levels deep.
 */
#include "profile/merged_tree.h"

#include "profile/child_index.h"

#include <stdlib.h>

#define node_at(nodes, i) (&g_array_index(nodes, struct merged_node, i))

static uint32_t find_child(GArray *nodes, struct child_index *children, uint32_t parent,
                           uint32_t function)
{
    uint32_t child = child_index_get(children, parent, function, nodes->len);
    if (child == nodes->len) {
        struct merged_node node = {.parent = parent,
                                   .function = function,
                                   .depth = node_at(nodes, parent)->depth + 1,
                                   .calls = PROFILE_UNKNOWN,
                                   .suspended_ns = PROFILE_UNKNOWN};
        g_array_append_val(nodes, node);
    }
    return child;
}

/* Returns the nodes. Each comes after its parent, but they are in no other order. */
static GArray *merge_contexts(const struct profile *profile, const bool *threads, const bool *roots,
                              bool fold_recursion)
{
    GArray *nodes =
        g_array_sized_new(FALSE, FALSE, sizeof(struct merged_node), profile->contexts->len + 1);
    struct merged_node total = {.parent = PROFILE_NONE,
                                .function = PROFILE_NONE,
                                .calls = PROFILE_UNKNOWN,
                                .suspended_ns = PROFILE_UNKNOWN};
    g_array_append_val(nodes, total);

    g_autoptr(child_index_t) children = child_index_new(1, profile->contexts->len);
    g_autofree uint32_t *node_of_context = g_new0(uint32_t, profile->contexts->len);
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        uint32_t parent = context->parent == PROFILE_NONE ? 0 : node_of_context[context->parent];
        if ((threads && !threads[context->thread]) ||
            (roots && !parent && !roots[context->function]))
            continue;
        bool folds = fold_recursion && node_at(nodes, parent)->function == context->function;
        node_of_context[i] =
            folds ? parent : find_child(nodes, children, parent, context->function);

        struct merged_node *node = node_at(nodes, node_of_context[i]);
        struct metrics_time time = metrics_time_of(context);
        node->calls = metrics_add_known(node->calls, context->calls);
        node->suspended_ns = metrics_add_known(node->suspended_ns, context->suspended_ns);
        metrics_time_add(&node->exclusive, &time);
    }
    return nodes;
}

/* Sets inclusive times, and leaves each subtree's size in `end`. */
static void add_up_subtrees(GArray *nodes)
{
    for (guint i = nodes->len; i-- > 0;) {
        struct merged_node *node = node_at(nodes, i);
        metrics_time_add(&node->inclusive, &node->exclusive);
        node->end++;
        if (i > 0) {
            metrics_time_add(&node_at(nodes, node->parent)->inclusive, &node->inclusive);
            node_at(nodes, node->parent)->end += node->end;
        }
    }
}

struct sibling {
    uint32_t parent, node;
    int64_t weight;
};

static int compare_siblings(const void *a, const void *b)
{
    const struct sibling *first = a, *second = b;
    if (first->weight != second->weight)
        return first->weight > second->weight ? -1 : 1;
    return first->node < second->node ? -1 : 1;
}

/* A counting sort brings each node's children together, which leaves only short runs to compare. */
static struct sibling *sort_siblings(GArray *nodes, bool by_cpu)
{
    struct sibling *siblings = g_new(struct sibling, nodes->len);
    g_autofree uint32_t *next = g_new0(uint32_t, nodes->len + 1);
    for (guint i = 1; i < nodes->len; i++)
        next[node_at(nodes, i)->parent + 1]++;
    for (guint i = 1; i < nodes->len; i++)
        next[i] += next[i - 1];
    for (guint i = 1; i < nodes->len; i++) {
        const struct merged_node *node = node_at(nodes, i);
        siblings[next[node->parent]++] = (struct sibling){
            node->parent, i, by_cpu ? node->inclusive.cpu_ns : node->inclusive.wall_ns};
    }
    for (guint i = 0, start = 0; i < nodes->len; start = next[i++])
        if (next[i] - start > 1)
            qsort(&siblings[start], next[i] - start, sizeof *siblings, compare_siblings);
    return siblings;
}

static struct merged_node *order_depth_first(GArray *nodes, bool by_cpu)
{
    g_autofree struct sibling *siblings = sort_siblings(nodes, by_cpu);

    /* The siblings are sorted by parent, and a node's index is above its parent's, so every node
     * has its place before its children need it. */
    struct merged_node *ordered = g_new(struct merged_node, nodes->len);
    g_autofree uint32_t *place = g_new0(uint32_t, nodes->len);
    ordered[0] = *node_at(nodes, 0);
    for (guint i = 0, next = 0; i + 1 < nodes->len; i++) {
        if (i == 0 || siblings[i].parent != siblings[i - 1].parent)
            next = place[siblings[i].parent] + 1;
        struct merged_node *node = &ordered[next];
        *node = *node_at(nodes, siblings[i].node);
        place[siblings[i].node] = next;
        node->parent = place[node->parent];
        node->end += next;
        next = node->end;
    }
    return ordered;
}

struct merged_tree *merged_tree_below(const struct profile *profile, const bool *threads,
                                      const bool *roots, enum merged_tree_flags flags)
{
    g_autoptr(GArray) nodes =
        merge_contexts(profile, threads, roots, flags & MERGED_TREE_FOLD_RECURSION);
    add_up_subtrees(nodes);
    struct merged_tree *tree = g_new(struct merged_tree, 1);
    tree->nodes = order_depth_first(nodes, flags & MERGED_TREE_ORDER_BY_CPU);
    tree->count = nodes->len;
    return tree;
}

struct merged_tree *merged_tree_new(const struct profile *profile, const bool *threads,
                                    enum merged_tree_flags flags)
{
    return merged_tree_below(profile, threads, NULL, flags);
}

void merged_tree_free(struct merged_tree *tree)
{
    g_free(tree->nodes);
    g_free(tree);
}
