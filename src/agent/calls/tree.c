/*
 * Recursion is folded without changing which functions are on a node's path, so inclusive times
 * can be summed from the tree. A path's *anchor* is its last node to bring a new function. Below an
 * anchor only functions of the path recur, and each caller-callee pair of them has one node,
 * whichever way it was reached.
 *
 * Past the context limit the same folding is done with the root as every node's anchor. Memory
 * then follows the number of pairs and not that of paths.
 */
#include "agent/calls/tree.h"

#include "agent/calls/clock.h"
#include "agent/calls/latency.h"
#include "agent/calls/table.h"

/* A call of a function by itself shares the callees of the call above. So do all the pairs that
 * lead to one function. */
static struct node *callees_of(struct node *node, const struct node *parent)
{
    if (node->flags & NODE_PAIR)
        return node->latencies->first_pair ?: (node->latencies->first_pair = node);
    return parent && parent->function == node->function ? agent_at(parent->callees_of) : node;
}

static struct node *new_node(struct thread *thread, struct node *parent, uint32_t function,
                             uint32_t anchor, uint32_t flags)
{
    struct node *node = memory_take(thread, sizeof *node);
    if (!node || (parent && !(node->latencies = latency_for(thread, function))))
        return NULL;
    node->function = function;
    node->flags = flags;
    node->parent = parent ? agent_offset(parent) : 0;
    node->anchor = anchor ?: agent_offset(node);
    node->callees_of = agent_offset(callees_of(node, parent));
    node->older = thread->newest_node ? agent_offset(thread->newest_node) : 0;
    publish(thread->newest_node, node);
    __atomic_add_fetch(&agent.segment->contexts, 1, __ATOMIC_RELAXED);
    return node;
}

struct node *tree_new_root(struct thread *thread)
{
    return new_node(thread, NULL, 0, 0, 0);
}

static bool on_path(const struct node *node, uint32_t function)
{
    for (; node; node = tree_parent(node))
        if (node->function == function)
            return true;
    return false;
}

/* A root's function is 0, and a caller of 0 would make this the key of a function's latencies. */
static struct table_key folded_key(uint32_t anchor, const struct node *caller, uint32_t function)
{
    return (struct table_key){anchor, ~caller->function, function};
}

static struct node *find_folded(const struct thread *thread, const struct node *anchor,
                                const struct node *caller, uint32_t function)
{
    return anchor->flags & NODE_FOLDS
               ? table_find(&thread->table, folded_key(agent_offset(anchor), caller, function))
               : NULL;
}

static struct node *add(struct thread *thread, struct node *caller, uint32_t function, bool is_pair)
{
    uint64_t since = clock_begin_own_work(thread);
    bool recurs = on_path(caller, function);
    uint32_t anchor = is_pair ? agent_offset(thread->root) : recurs ? caller->anchor : 0;
    struct node *node = new_node(thread, caller, function, anchor,
                                 (is_pair ? NODE_PAIR : 0) | (recurs ? NODE_RECURSIVE : 0));
    if (node && ((anchor && !table_add(thread, folded_key(anchor, caller, function), node)) ||
                 (!is_pair && !children_add(thread, caller, node))))
        node = NULL;
    if (anchor)
        ((struct node *)agent_at(anchor))->flags |= NODE_FOLDS;
    clock_end_own_work(thread, since);
    return node;
}

struct node *tree_find_or_add(struct thread *thread, struct node *caller, uint32_t function)
{
    agent_assert(caller->callees_of == agent_offset(caller));
    struct node *node = find_folded(thread, agent_at(caller->anchor), caller, function);
    bool is_pair =
        caller->flags & NODE_PAIR || agent.segment->contexts >= agent.settings.context_limit;
    if (!node && is_pair)
        node = find_folded(thread, thread->root, caller, function);
    return node ?: add(thread, caller, function, is_pair);
}
