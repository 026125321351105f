/* Opening and closing calls, for all that stubs leave to the agent. The record must be busy. */
#pragma once

#include "agent/calls/announce.h"
#include "agent/calls/clock.h"
#include "agent/calls/frames.h"
#include "agent/calls/latency.h"
#include "agent/calls/tree.h"
#include "agent/observer.h"

/* Where a call is on the machine stack. */
struct call_site {
    uint64_t sp, return_address;
    const struct registers *registers; /* for an observer, or NULL */
};

/* A call that has been counted, or has been timed if `weight` is not 0. */
struct counted_call {
    struct node *node; /* NULL if memory is exhausted */
    uint32_t weight;
};

struct counted_call calls_count_sampled(struct thread *thread, uint32_t function);
/* Closes the innermost call, whatever its kind. */
void calls_close_slowly(struct thread *thread, const struct registers *registers);
void calls_close_above(struct thread *thread, const struct frame *frame);
/* Takes the innermost frame off and reports what it had gathered. */
void calls_suspend(struct thread *thread, struct lifted_call *call);
/* Opens a call again without counting it. Returns its node, the caller of the next; or NULL. */
struct node *calls_resume(struct thread *thread, const struct node *caller,
                          const struct lifted_call *call);

/* Around the observer's work for an event that is not a call, so that the clocks leave it out. */
struct observation calls_begin_event(struct thread *thread, const struct registers *registers);
void calls_end_event(struct thread *thread);
struct observation calls_observation(struct thread *thread, const struct registers *registers);
void calls_notify(struct thread *thread, observer_call *operation, uint32_t function,
                  const struct registers *registers);

/* With `reads_clock_first`, the caller's span must have been ended. */
ALWAYS_INLINE void calls_start_clock(struct thread *thread, struct frame *frame, struct node *node,
                                     uint32_t weight)
{
    frame->outer_owner = agent_offset(thread->owner);
    frame->outer_callees_ns = thread->callees_ns;
    frame->carried_ns = 0;
    frame->weight = weight;
    thread->callees_ns = 0;
    thread->cost += node->latencies->outer_cost;
    if (!agent.settings.reads_clock_first)
        clock_end_span(thread);
    frame->start_ns = thread_net_ns(thread);
    thread->owner = node;
    if (!(node->flags & NODE_RECURSIVE)) {
        node->latencies->opened_ns = thread->span_start_ns;
        node->latencies->off_cpu_before_ns = thread->off_cpu_ns;
    }
}

ALWAYS_INLINE struct last_latency calls_stop_clock(struct thread *thread, const struct frame *frame)
{
    struct node *node = thread->owner;
    agent_assert(node->function == frame_node(frame)->function);
    clock_end_span(thread);
    thread->cost += node->latencies->inner_cost;
    int64_t inclusive = thread_net_ns(thread) - frame->start_ns;
    int64_t exclusive = inclusive - thread->callees_ns;
    thread->callees_ns = frame->outer_callees_ns + inclusive - frame->carried_ns;
    thread->owner = agent_at(frame->outer_owner);
    /* Taking out an average cost can leave a short call below zero. */
    inclusive = inclusive > 0 ? inclusive : 0;
    exclusive = exclusive < 0 ? 0 : exclusive > inclusive ? inclusive : exclusive;
    return (struct last_latency){node, (uint64_t)inclusive, (uint64_t)exclusive, frame->weight};
}

/* For a call that is over. Polls that find it gone must find it among the slowest, if it is one. */
ALWAYS_INLINE struct last_latency calls_end_clock(struct thread *thread, const struct frame *frame)
{
    struct last_latency latency = calls_stop_clock(thread, frame);
    if (unlikely(latency.inclusive_ns >= latency.node->latencies->slow_ns)) {
        if (agent.settings.min_call_ns)
            announce_end(thread, ANNOUNCE_RETURN, latency);
        else
            latency.weight = latency_keep_slow_call(thread, frame, latency.inclusive_ns);
    }
    return latency;
}

/* Counts a call from the innermost open one, and decides whether to time it. */
ALWAYS_INLINE struct counted_call calls_count(struct thread *thread, uint32_t function)
{
    if (!agent.settings.time_all)
        return calls_count_sampled(thread, function);
    /* The processor looks for the node while the clock is still being read. */
    if (agent.settings.reads_clock_first)
        clock_end_span(thread);
    return (struct counted_call){tree_callee(thread, frame_node(thread->top), function), 1};
}

/* `flags` is FRAME_MANAGED or 0. */
ALWAYS_INLINE void calls_open(struct thread *thread, struct counted_call call,
                              struct call_site site, uint32_t flags)
{
    bool timed = call.weight && !agent.settings.untimed;
    call.node->timed_calls += timed;
    struct frame *frame = frames_prepare(thread, call.node, site.sp, site.return_address,
                                         timed ? flags | FRAME_TIMED : flags);
    if (unlikely(!frame))
        return;
    if (timed)
        calls_start_clock(thread, frame, call.node, call.weight);
    publish(thread->top, frame);
    if (unlikely(agent.observes_calls))
        calls_notify(thread, agent.observer->enter, call.node->function, site.registers);
}

ALWAYS_INLINE void calls_close(struct thread *thread, const struct registers *registers)
{
    struct frame *frame = thread->top;
    if (unlikely((frame_flags(frame) & ~FRAME_MANAGED) != FRAME_TIMED || agent.observes_calls)) {
        calls_close_slowly(thread, registers);
        return;
    }
    /* What follows the reading is in the caller's span, so samples must find the caller. */
    struct last_latency latency = calls_end_clock(thread, frame);
    frames_pop(thread);
    latency_record(thread, latency);
}
