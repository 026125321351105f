/* Reads rows of edges, and changes nothing. segment/thread.h has the picture. */
#pragma once

#include "agent/agent.h"

ALWAYS_INLINE struct edge *row_find(struct edge *row, uint32_t function)
{
    struct edge *edge = &row[edge_column(function)];
    return edge->function == function ? edge : NULL;
}

ALWAYS_INLINE struct edge_details *row_details(const struct edge *row, const struct edge *edge)
{
    return &row->details[edge - row];
}

/* For a frame that a stub pushed, this is the node whose row it has, which has the same function.
 */
ALWAYS_INLINE struct node *frame_node(const struct frame *frame)
{
    agent_assert(frame_is_full(frame) || frame->row->function == ROW_HEADER);
    return agent_at(frame_is_full(frame) ? frame->node : frame->row->node);
}
