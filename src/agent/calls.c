#include "agent/calls.h"

/* One call in about 500 of a tiny function is timed, at random so as not to beat with a loop. */
enum {
    LEAST_CREDIT = 256,
    CREDIT_SPREAD = 512
};

static uint64_t next_credit(struct lane *lane)
{
    lane->random = lane->random * 1664525 + 1013904223;
    return LEAST_CREDIT + (lane->random >> 16) % CREDIT_SPREAD;
}

/* Changes the credit and not the count. */
static void set_credit(struct node *node, uint64_t credit)
{
    publish(node->counter, (node_calls(node->counter) + credit) << 16 | credit);
}

bool calls_count_untimed(struct lane *lane, struct node *caller, struct node *node)
{
    struct node **cached = tree_cache_slot(caller, node->function);
    /* Signal handlers on inner lanes are rare and not sampled, so their calls are all timed. */
    if (lane->level)
        return false;
    if (!node->latencies->tiny) {
        set_credit(node, 0);
        if (*cached == node)
            *cached = &no_node;
        return false;
    }
    if (*cached != node)
        tree_cache(lane, caller, node);
    if (!(uint16_t)node->counter) {
        bool first = !(node->flags & NODE_UNTIMED);
        node->flags |= NODE_UNTIMED;
        set_credit(node, next_credit(lane));
        if (!first)
            return false;
    }
    node->counter--;
    lane->untimed_calls++;
    return true;
}

void calls_close_slowly(struct lane *lane, const struct registers *registers)
{
    struct frame *frame = lane->top;
    uint32_t function = lane_node(lane)->function;
    if (frame_flags(frame) & FRAME_TIMED) {
        struct node *node = lane->owner;
        struct call_times times = calls_stop_clock(lane, frame);
        if (!(frame->flags & FRAME_PARTIAL))
            latency_record(lane, node, (uint64_t)times.inclusive, (uint64_t)times.exclusive);
    }
    if (agent.settings.observer)
        observe_call(lane, FLOW_RETURN, function, registers);
    calls_pop(lane);
}

void calls_close_above(struct lane *lane, const struct frame *frame)
{
    while (lane->top > frame)
        calls_close_slowly(lane, NULL);
}

void calls_suspend(struct lane *lane, struct lifted_call *call)
{
    struct frame *frame = lane->top;
    *call = (struct lifted_call){lane_node(lane)->function,
                                 (uint32_t)frame_flags(frame),
                                 frame_sp(frame),
                                 frame->return_address,
                                 0,
                                 0};
    if (call->flags & FRAME_TIMED) {
        struct call_times times = calls_stop_clock(lane, frame);
        call->inclusive_ns = times.inclusive;
        call->exclusive_ns = times.exclusive;
    }
    if (agent.settings.observer)
        observe_call(lane, FLOW_SUSPEND, call->function, NULL);
    calls_pop(lane);
}

void calls_resume(struct lane *lane, const struct lifted_call *call)
{
    struct node *node = tree_callee(lane, lane_node(lane), call->function);
    if (!node)
        return;
    if (!(call->flags & FRAME_TIMED)) {
        node->flags |= NODE_UNTIMED;
        lane->untimed_calls++;
    }
    node->resumes++;
    if (!(call->flags & LIFTED_FRAMELESS)) {
        struct call_site site = {call->sp, call->return_address, NULL};
        struct frame *frame = calls_push(lane, site, call->flags);
        if (!frame)
            return;
        if (call->flags & FRAME_TIMED) {
            calls_start_clock(lane, frame, node);
            frame->carried_ns = call->inclusive_ns;
            frame->start_ns -= call->inclusive_ns;
            lane->callees_ns = call->inclusive_ns - call->exclusive_ns;
        }
        publish(lane->top, frame);
    }
    lane_move_to(lane, node);
    if (agent.settings.observer)
        observe_call(lane, FLOW_RESUME, call->function, NULL);
}
