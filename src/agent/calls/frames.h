/* A thread's stack of open calls. segment/thread.h describes a frame. */
#pragma once

#include "agent/calls/edge_cache.h"

bool frames_init(struct thread *thread);
bool frames_grow(struct thread *thread);

ALWAYS_INLINE void frame_set_node(struct frame *frame, const struct node *node)
{
    frame->row = edge_cache_row(node);
    frame->node = agent_offset(node);
}

/* Makes a frame that a stub pushed like one that the agent did. Its return address is not known. */
ALWAYS_INLINE void frame_make_full(struct frame *frame)
{
    if (frame_is_full(frame))
        return;
    frame->node = frame->row->node;
    frame->flags = 0;
    frame->return_address = 0;
    publish(frame->sp, frame->sp - 1);
}

/* Fills in the frame above the top, for the caller to publish. NULL if memory is exhausted. */
ALWAYS_INLINE struct frame *frames_prepare(struct thread *thread, const struct node *node,
                                           uint64_t sp, uint64_t return_address, uint32_t flags)
{
    agent_assert(thread->top >= thread->frames && thread->top <= thread->limit);
    if (unlikely(thread->top == thread->limit) && !frames_grow(thread))
        return NULL;
    struct frame *frame = thread->top + 1;
    frame->sp = (sp - 1) | 1;
    frame_set_node(frame, node);
    frame->return_address = return_address;
    frame->flags = flags;
    frame->function = node->function;
    return frame;
}

ALWAYS_INLINE void frames_pop(struct thread *thread)
{
    agent_assert(thread->top > thread->frames);
    publish(thread->top, thread->top - 1);
}
