/*
 * The call trees of a comparison's two profiles, laid over each other, with one column's value on
 * each side. Every number is the mean for one run.
 */
#pragma once

#include "views/comparison.h"

struct paired_node {
    uint32_t parent; /* PROFILE_NONE for node 0, which is <Total>. It precedes its children */
    uint32_t row;    /* the function's place in `all_rows` of the comparison, or PROFILE_NONE */
    uint32_t depth;
    double calls[COMPARISON_SIDES]; /* 0 on a side that lacks the node, and NAN where unknown */
    double exclusive[COMPARISON_SIDES], inclusive[COMPARISON_SIDES];
    bool recursive; /* the same function is further up its path */
};

#define paired_node_at(nodes, i) (&g_array_index(nodes, struct paired_node, i))

/*
 * Returns the nodes (struct paired_node), depth first. Their value is the column's kind of time. It
 * is their calls for the columns that count, and wall time for latencies.
 */
GArray *paired_tree_new(const struct comparison *comparison, enum column_id column);

/* The first node after a node's subtree. */
uint32_t paired_tree_end(const GArray *nodes, uint32_t node);

static inline double paired_node_growth(const struct paired_node *node)
{
    return node->inclusive[COMPARISON_AFTER] - node->inclusive[COMPARISON_BEFORE];
}
