/* A thread's calling-context tree. */
#pragma once

#include "agent/calls/table.h"

struct node *tree_new_root(struct thread *thread);
struct node *tree_find_or_add(struct thread *thread, struct node *caller, uint32_t function);

/* The node for a call from `caller`, or NULL if memory is exhausted. */
ALWAYS_INLINE struct node *tree_callee(struct thread *thread, const struct node *caller,
                                       uint32_t function)
{
    struct table_key child = {.place = caller->callees_of, .function = function};
    struct node *node = table_find(&thread->table, child);
    return likely(node) ? node : tree_find_or_add(thread, agent_at(caller->callees_of), function);
}

ALWAYS_INLINE struct node *tree_parent(const struct node *node)
{
    return node->parent ? agent_at(node->parent) : NULL;
}
