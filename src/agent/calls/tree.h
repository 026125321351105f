/* A thread's calling-context tree. */
#pragma once

#include "agent/calls/children.h"

struct node *tree_new_root(struct thread *thread);
struct node *tree_find_or_add(struct thread *thread, struct node *caller, uint32_t function);

/* The node for a call from `caller`, or NULL if memory is exhausted. */
ALWAYS_INLINE struct node *tree_callee(struct thread *thread, const struct node *caller,
                                       uint32_t function)
{
    struct node *parent = agent_at(caller->callees_of), *node = children_find(parent, function);
    return likely(node) ? node : tree_find_or_add(thread, parent, function);
}

ALWAYS_INLINE struct node *tree_parent(const struct node *node)
{
    return node->parent ? agent_at(node->parent) : NULL;
}
