/* A lane's calling-context tree. */
#pragma once

#include "agent/table.h"

struct node *tree_new_root(struct lane *lane);
struct node *tree_find_or_add(struct lane *lane, struct node *caller, uint32_t function);

/* The node for a call from `caller`, or NULL if memory is exhausted. */
ALWAYS_INLINE struct node *tree_callee(struct lane *lane, struct node *caller, uint32_t function)
{
    struct table_key edge = {.place = memory_offset(caller), .function = function};
    struct node *node = table_find(&lane->table, edge);
    return likely(node) ? node : tree_find_or_add(lane, caller, function);
}
