/*
 * Finds a tree's nodes by parent and function, as a pair_index would. But most nodes have few
 * children, and are met soon after their parents. So a node's first few children are in a list,
 * which is in the processor's cache where a large hash table never is.
 */
#pragma once

#include "profile/pair_index.h"

typedef struct child_index child_index_t;

/* The nodes will be numbered upwards from `first`, and there will be about `expected`. */
struct child_index *child_index_new(uint32_t first, size_t expected);
struct child_index *child_index_copy(const struct child_index *index);
void child_index_free(struct child_index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(child_index_t, child_index_free)

/* The child's number, which is `next` if it is new. A root's parent may be any number that no node
 * has. */
uint32_t child_index_get(struct child_index *index, uint32_t parent, uint32_t function,
                         uint32_t next);
