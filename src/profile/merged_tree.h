/* The call trees of many threads, merged into one under <Total>. */
#pragma once

#include "profile/metrics.h"

struct merged_node {
    uint32_t parent;      /* PROFILE_NONE for node 0, which is <Total> */
    uint32_t function;    /* likewise */
    uint32_t depth;       /* 0 for <Total> */
    uint32_t end;         /* the first node after its subtree, so its next sibling if it has one */
    int64_t calls;        /* or unknown */
    int64_t suspended_ns; /* likewise */
    struct metrics_time exclusive, inclusive;
};

/* Nodes are in depth-first order, with siblings by falling inclusive time. */
typedef struct merged_tree {
    struct merged_node *nodes;
    uint32_t count;
} merged_tree_t;

enum merged_tree_flags {
    MERGED_TREE_PLAIN = 0,
    MERGED_TREE_FOLD_RECURSION = 1, /* a function that calls itself is one node */
    MERGED_TREE_ORDER_BY_CPU = 2,   /* and not by wall time */
};

/* `threads` says for each thread whether it counts. NULL means all. */
struct merged_tree *merged_tree_new(const struct profile *profile, const bool *threads,
                                    enum merged_tree_flags flags);
/* The same with only what ran under the functions that `roots` marks, which hang from <Total>. */
struct merged_tree *merged_tree_below(const struct profile *profile, const bool *threads,
                                      const bool *roots, enum merged_tree_flags flags);
void merged_tree_free(struct merged_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(merged_tree_t, merged_tree_free)
