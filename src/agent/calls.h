/* Opening and closing calls on a claimed lane. A timed call costs about twice its two clock
 * readings. */
#pragma once

#include "agent/clock.h"
#include "agent/edge_cache.h"
#include "agent/lane.h"
#include "agent/latency.h"
#include "agent/observe.h"
#include "agent/tree.h"

/* Where a call is on the machine stack. */
struct call_site {
    uint64_t sp, return_address;
    const struct registers *registers; /* for an observer, or NULL */
};

/* Closes the innermost frame that has a clock, a runtime or an observer behind it. */
void calls_close_slowly(struct lane *lane, const struct registers *registers);
void calls_close_above(struct lane *lane, const struct frame *frame);
/* Takes the innermost frame off and reports what it had gathered. */
void calls_suspend(struct lane *lane, struct lifted_call *call);
/* Opens a call again without counting it. */
void calls_resume(struct lane *lane, const struct lifted_call *call);

/* Pushes a frame for `node`; NULL if memory is exhausted. */
ALWAYS_INLINE struct frame *calls_push(struct lane *lane, struct call_site site, uint64_t flags)
{
    if (unlikely(lane->top >= lane->limit) && !lane_grow_stack(lane))
        return NULL;
    struct frame *frame = lane->top + 1;
    frame->sp = site.sp - (flags != 0);
    frame->caller = lane_node(lane);
    frame->return_address = site.return_address;
    frame->flags = flags;
    return frame;
}

ALWAYS_INLINE void calls_start_clock(struct lane *lane, struct frame *frame, struct node *node)
{
    frame->outer_owner = lane->owner;
    frame->outer_callees_ns = lane->callees_ns;
    frame->carried_ns = 0;
    lane->callees_ns = 0;
    lane->cost += node->latencies->outer_cost;
    clock_end_span(lane);
    frame->start_ns = lane_net_ns(lane);
    lane->owner = node;
}

struct call_times {
    int64_t inclusive, exclusive;
};

ALWAYS_INLINE struct call_times calls_stop_clock(struct lane *lane, const struct frame *frame)
{
    clock_end_span(lane);
    lane->cost += lane->owner->latencies->inner_cost;
    int64_t inclusive = lane_net_ns(lane) - frame->start_ns;
    int64_t exclusive = inclusive - lane->callees_ns;
    lane->callees_ns = frame->outer_callees_ns + inclusive - frame->carried_ns;
    lane->owner = frame->outer_owner;
    /* Taking out an average cost can leave a short call below zero. */
    inclusive = inclusive > 0 ? inclusive : 0;
    exclusive = exclusive < 0 ? 0 : exclusive > inclusive ? inclusive : exclusive;
    return (struct call_times){inclusive, exclusive};
}

ALWAYS_INLINE void calls_pop(struct lane *lane)
{
    struct node *caller = lane->top->caller;
    publish(lane->top, lane->top - 1);
    lane_move_to(lane, caller);
}

/* `flags` is FRAME_MANAGED or 0. An untimed call that may share the open frame takes no other. */
ALWAYS_INLINE void calls_open(struct lane *lane, struct node *node, struct call_site site,
                              uint64_t flags, bool shares_frame)
{
    bool timed = !agent.settings.untimed &&
                 !(node->latencies->tiny && edge_cache_count_call(lane, lane_node(lane), node));
    if (timed) {
        node->timed_calls++;
        flags |= FRAME_TIMED;
    }
    if (timed || !shares_frame || agent.settings.untimed) {
        struct frame *frame = calls_push(lane, site, flags);
        if (unlikely(!frame))
            return;
        if (timed)
            calls_start_clock(lane, frame, node);
        publish(lane->top, frame);
    }
    lane_move_to(lane, node);
    if (unlikely(agent.observer))
        observe_call(lane, agent.observer->enter, node->function, site.registers);
}

ALWAYS_INLINE void calls_close(struct lane *lane, const struct registers *registers)
{
    struct frame *frame = lane->top;
    uint64_t flags = frame_flags(frame);
    if (unlikely(flags & FRAME_PARTIAL || agent.observer)) {
        calls_close_slowly(lane, registers);
        return;
    }
    if (!(flags & FRAME_TIMED)) {
        calls_pop(lane);
        return;
    }
    /* What follows the reading is in the caller's span, so samples must find the caller. */
    struct node *node = lane->owner;
    struct call_times times = calls_stop_clock(lane, frame);
    calls_pop(lane);
    latency_record(lane, node, (uint64_t)times.inclusive, (uint64_t)times.exclusive);
}
