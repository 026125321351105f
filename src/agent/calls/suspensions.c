#include "agent/calls/suspensions.h"

#include "agent/calls/frames.h"
#include "agent/calls/latency.h"

/* Timing a call costs 1% of this. */
enum {
    LONG_SUSPENSION_NS = 10000
};

void suspensions_add(struct thread *thread, uint64_t ns, uint32_t weight)
{
    struct frame *frame = thread->top;
    struct node *node = frame_node(frame);
    if (!(node->flags & NODE_RECURSIVE))
        node->suspended_ns += ns * weight;
    if (!(frame->flags & FRAME_TIMED))
        return;
    frame->flags |= FRAME_RESUMED;
    frame->suspended_ns += ns;
    /* A call that waits for long counts as a long call, so that all of its kind are timed. */
    if (ns >= LONG_SUSPENSION_NS)
        node->latencies->window_ns += ns * weight;
}

void suspensions_add_lifetime(struct thread *thread, struct last_latency call,
                              uint64_t suspended_ns)
{
    struct latencies *latencies = call.node->latencies;
    if (!latencies->lifetimes) {
        struct histogram *lifetimes = memory_take(thread, sizeof *lifetimes);
        if (!lifetimes)
            return;
        lifetimes->min_ns = UINT64_MAX;
        publish(latencies->lifetimes, lifetimes);
    }
    latency_count(thread, latencies->lifetimes, call.inclusive_ns + suspended_ns,
                  thread->top->weight);
}
