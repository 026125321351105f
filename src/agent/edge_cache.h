/*
 * A lane's table of shortcuts: from the current node and a tiny function to the next node. Each key
 * has two places, in one cache line. The table doubles when evictions have cost more than that
 * would.
 */
#pragma once

#include "agent/agent.h"

/* The table of a lane that has made no untimed call. */
extern struct shortcut no_shortcuts[2];

ALWAYS_INLINE struct shortcut *edge_cache_first_place(const struct lane *lane,
                                                      const struct node *caller, uint32_t function)
{
    uint32_t mixed = function * SHORTCUT_SPREAD + (uint32_t)(uintptr_t)caller;
    return (struct shortcut *)((char *)lane->shortcuts + (mixed & lane->shortcut_mask));
}

ALWAYS_INLINE struct shortcut *edge_cache_other_place(const struct shortcut *place)
{
    return (struct shortcut *)((uintptr_t)place ^ SHORTCUT_SIZE);
}

ALWAYS_INLINE struct shortcut *edge_cache_find(const struct lane *lane, const struct node *caller,
                                               uint32_t function)
{
    struct shortcut *place = edge_cache_first_place(lane, caller, function);
    if (likely(place->caller == caller && place->function == function))
        return place;
    place = edge_cache_other_place(place);
    return place->caller == caller && place->function == function ? place : NULL;
}

/* For a tiny function: counts the call as untimed, unless it is this call's turn to be timed. */
bool edge_cache_count_call(struct lane *lane, struct node *caller, struct node *callee);
