/* A thread's edge cache, which lets stubs count untimed calls. segment/thread.h has the picture. */
#pragma once

#include "agent/calls/rows.h"

/* The row of every node that has none. All of its places are free. */
extern struct edge edge_cache_no_row[ROW_COLUMNS];

ALWAYS_INLINE struct edge *edge_cache_row(const struct node *node)
{
    struct edge *row = ((const struct node *)agent_at(node->callees_of))->row;
    return row ? row : edge_cache_no_row;
}

/* Lets stubs count the calls from one node to another. It may find no room, which is only slow. */
void edge_cache_add(struct thread *thread, struct node *caller, struct node *callee);
/* Moves the calls that an edge holds to its node, and grants it the next ones. */
void edge_cache_renew(struct thread *thread, struct edge *row, struct edge *edge);
/* The same, but grants it none, so that its next call comes to the agent too. */
void edge_cache_withhold(struct edge *row, struct edge *edge);
/* Frees the edges of a node's row, so that the agent sees each call from it. */
void edge_cache_clear(const struct node *node);
/* Takes back a call that a stub has counted and will count again. */
void edge_cache_uncount(struct edge *row, uint32_t function);
/* A number below `limit`, for choosing the calls to time. */
uint32_t edge_cache_random(struct thread *thread, uint32_t limit);
