/*
 * Callers and callees. Under recursion a moment has several callers of one function on its stack,
 * and must be given to only one: to the caller of the outermost instance, and to the callee of the
 * innermost. So a function's callers add up to its inclusive time, and so do its callees with its
 * exclusive time.
 */
#pragma once

#include "profile/merged_tree.h"

struct call_edge {
    uint32_t caller; /* PROFILE_NONE: <Total> */
    uint32_t callee;
    int64_t calls; /* or unknown */
    /* The edge's part of the callee's inclusive time, for the callee's list of callers. */
    struct metrics_time of_callee;
    /* The edge's part of the caller's inclusive time, for the caller's list of callees. */
    struct metrics_time of_caller;
};

/* Every struct call_edge of a tree made with MERGED_TREE_PLAIN. The caller frees the array. */
GArray *call_graph_edges(const struct profile *profile, const struct merged_tree *tree);
