/*
 * The contexts of both profiles are put into one profile, with a thread for each side and with the
 * comparison's rows as functions. Merging its trees gives the shape that they share.
 */
#include "views/gate/paired_tree.h"

#include "profile/merged_tree.h"
#include "profile/pair_index.h"

#include <math.h>

static void add_contexts(struct profile *both, const struct comparison *comparison,
                         enum comparison_side side)
{
    const struct profile *profile = comparison_profile(comparison, side);
    guint first = both->contexts->len;
    for (guint i = 0; i < profile->contexts->len; i++) {
        struct profile_context context = *profile_context_at(profile, i);
        context.parent += context.parent == PROFILE_NONE ? 0 : first;
        context.thread = side;
        context.function = comparison->row_of_function[side][context.function];
        g_array_append_val(both->contexts, context);
    }
}

static GArray *copy_shape(const struct merged_tree *tree, guint row_count,
                          struct pair_index *children)
{
    GArray *nodes = g_array_sized_new(FALSE, TRUE, sizeof(struct paired_node), tree->count);
    g_array_set_size(nodes, tree->count);
    /* For each function, the end of the last subtree that began with its outermost call. */
    g_autofree uint32_t *open_until = g_new0(uint32_t, row_count + 1);
    for (uint32_t i = 0; i < tree->count; i++) {
        const struct merged_node *from = &tree->nodes[i];
        struct paired_node *node = paired_node_at(nodes, i);
        *node = (struct paired_node){from->parent, from->function, .depth = from->depth};
        if (i == 0)
            continue;
        pair_index_get(children, node->parent, node->row, i);
        node->recursive = i < open_until[node->row];
        if (!node->recursive)
            open_until[node->row] = from->end;
    }
    return nodes;
}

static double value_of(const struct profile_context *context, enum column_id column)
{
    struct metrics_time time = metrics_time_of(context);
    return (double)(columns[column].kind == COLUMN_COUNT
                        ? MAX(context->calls, 0)
                        : metrics_time_get(&time, column_clock(column)));
}

static void add_values(GArray *nodes, struct pair_index *children, const struct profile *both,
                       const struct comparison *comparison, enum column_id column)
{
    g_autofree uint32_t *node_of_context = g_new(uint32_t, both->contexts->len + 1);
    for (guint i = 0; i < both->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(both, i);
        uint32_t parent = context->parent == PROFILE_NONE ? 0 : node_of_context[context->parent];
        node_of_context[i] = paired_node_at(nodes, parent)->row == context->function
                                 ? parent
                                 : pair_index_get(children, parent, context->function, 0);
        struct paired_node *node = paired_node_at(nodes, node_of_context[i]);
        enum comparison_side side = context->thread;
        double runs = comparison_profile(comparison, side)->runs->len;
        node->calls[side] += context->calls < 0 ? NAN : (double)context->calls / runs;
        node->exclusive[side] += value_of(context, column) / runs;
    }
    for (guint i = nodes->len; i-- > 0;) {
        struct paired_node *node = paired_node_at(nodes, i);
        for (int side = 0; side < COMPARISON_SIDES; side++) {
            node->inclusive[side] += node->exclusive[side];
            if (i > 0)
                paired_node_at(nodes, node->parent)->inclusive[side] += node->inclusive[side];
        }
    }
}

GArray *paired_tree_new(const struct comparison *comparison, enum column_id column)
{
    g_autoptr(profile_t) both = profile_new();
    add_contexts(both, comparison, COMPARISON_BEFORE);
    add_contexts(both, comparison, COMPARISON_AFTER);
    g_autoptr(merged_tree_t) tree = merged_tree_new(both, NULL, MERGED_TREE_FOLD_RECURSION);
    g_autoptr(pair_index_t) children = pair_index_new(0);
    GArray *nodes = copy_shape(tree, comparison->all_rows->len, children);
    add_values(nodes, children, both, comparison, column);
    return nodes;
}

uint32_t paired_tree_end(const GArray *nodes, uint32_t node)
{
    uint32_t end = node + 1;
    while (end < nodes->len &&
           paired_node_at(nodes, end)->depth > paired_node_at(nodes, node)->depth)
        end++;
    return end;
}
