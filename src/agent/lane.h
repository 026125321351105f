/* Which lane a hook works on. See struct lane. */
#pragma once

#include "agent/agent.h"

bool lane_init(struct lane *lane, struct thread *thread);
bool lane_grow_stack(struct lane *lane);

struct lane *lane_claim_slowly(struct thread *thread);
void lane_release_inner(struct lane *lane);
/* After a jump out of signal handlers: their lanes close, and the first is in one hook again. */
void lane_abandon_inner(struct thread *thread);

/* What hooks.S does first. One instruction, so a signal handler cannot split it. */
ALWAYS_INLINE void lane_mark(struct thread *thread, int64_t hooks)
{
    __asm__ volatile("addq %1, %0" : "+m"(thread->lane.current) : "er"(hooks) : "memory");
}

/* For a thread that is marked. With NULL the event is to be ignored, and the mark is off. */
ALWAYS_INLINE struct lane *lane_claim(struct thread *thread)
{
    /* Threads that are off share one record, so its marks may add up to anything. */
    if (likely((thread->lane.current & (HOOK_DEPTH_MASK | IN_LEAF)) == 1 &&
               thread->state != THREAD_OFF))
        return &thread->lane;
    return lane_claim_slowly(thread);
}

ALWAYS_INLINE void lane_release(struct lane *lane)
{
    if (likely(!lane->level))
        publish(lane->current, lane->current - 1);
    else
        lane_release_inner(lane);
}

ALWAYS_INLINE struct lane *lane_mark_and_claim(void)
{
    struct thread *thread = agent_thread();
    lane_mark(thread, 1);
    return lane_claim(thread);
}

/* The value of `current` in a thread that is not measured: its hooks all take the long path. */
#define LANE_IDLE ((uintptr_t)&no_node + (HOOK_DEPTH_MASK + 1) / 2)
