/*
 * Recursion is folded without changing which functions are on a node's path, so inclusive times
 * can be summed from the tree. A path's *anchor* is its last node to bring a new function. Below an
 * anchor only functions of the path recur, and each caller-callee pair of them has one node,
 * whichever way it was reached.
 *
 * Past the context limit the same folding is done with the root as every node's anchor.
 */
#include "agent/tree.h"

#include "agent/clock.h"
#include "agent/latency.h"

struct node no_node = {.function = NO_FUNCTION};

static struct node *new_node(struct lane *lane, struct node *parent, uint32_t function,
                             struct node *anchor, uint32_t flags)
{
    struct node *node = memory_take(lane, sizeof *node);
    if (!node || (parent && !(node->latencies = latency_for(lane, function))))
        return NULL;
    node->function = function;
    node->parent = parent;
    node->anchor = anchor ? anchor : node;
    node->flags = flags;
    node->older = lane->newest_node;
    publish(lane->newest_node, node);
    __atomic_add_fetch(&agent.segment->contexts, 1, __ATOMIC_RELAXED);
    return node;
}

struct node *tree_new_root(struct lane *lane)
{
    return new_node(lane, NULL, 0, NULL, 0);
}

static bool on_path(const struct node *node, uint32_t function)
{
    for (; node; node = node->parent)
        if (node->function == function)
            return true;
    return false;
}

static struct node *folded(struct lane *lane, struct node *caller, uint32_t function,
                           struct node *anchor, uint32_t flags)
{
    /* A root's function is 0, and that caller would make this the key of an edge. */
    struct table_key key = {memory_offset(anchor), ~caller->function, function};
    struct node *node = table_find(&lane->table, key);
    if (node)
        return node;
    if (flags & NODE_PAIR && on_path(caller, function))
        flags |= NODE_RECURSIVE;
    node = new_node(lane, caller, function, anchor, flags);
    return node && table_add(lane, key, node) ? node : NULL;
}

static struct node *choose_node(struct lane *lane, struct node *caller, uint32_t function)
{
    /* A function that has called itself shares its callees with the call above. */
    if (caller->parent && caller->parent->function == caller->function &&
        !(caller->flags & NODE_PAIR))
        return function == caller->function ? caller : tree_callee(lane, caller->parent, function);

    if (caller->flags & NODE_PAIR || agent.segment->contexts >= agent.settings.context_limit)
        return folded(lane, caller, function, lane->root, NODE_PAIR);
    if (on_path(caller, function))
        return folded(lane, caller, function, caller->anchor, NODE_RECURSIVE);
    return new_node(lane, caller, function, NULL, 0);
}

struct node *tree_find_or_add(struct lane *lane, struct node *caller, uint32_t function)
{
    uint64_t since = clock_begin_own_work(lane);
    struct node *node = choose_node(lane, caller, function);
    if (node)
        table_add(lane, (struct table_key){memory_offset(caller), 0, function}, node);
    clock_end_own_work(lane, since);
    return node;
}
