/*
 * A node's children by function, in a hash table of its own. Most nodes have none or a few, and a
 * small table beside them is in the cache where a thread's one large table would not be.
 */
#pragma once

#include "agent/calls/memory.h"

struct child {
    uint32_t function;
    uint32_t node; /* a segment offset, or 0 if the place is free */
};

/* The place of a function, or a free one. The table must have places, and is never full. */
ALWAYS_INLINE struct child *children_place(struct children children, uint32_t function)
{
    struct child *places = agent_at(children.places);
    for (uint32_t i = function * 0x9e3779b9u >> (32 - children.bits);; i++) {
        struct child *child = &places[i & ((1u << children.bits) - 1)];
        if (likely(child->function == function) || !child->node)
            return child;
    }
}

ALWAYS_INLINE struct node *children_find(const struct node *parent, uint32_t function)
{
    uint32_t node = parent->children.places ? children_place(parent->children, function)->node : 0;
    return node ? agent_at(node) : NULL;
}

/* Returns false if memory is exhausted. */
bool children_add(struct thread *thread, struct node *parent, const struct node *node);
