#include "agent/calls.h"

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
    if (agent.observer)
        observe_call(lane, agent.observer->leave, function, registers);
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
    if (agent.observer)
        observe_call(lane, agent.observer->suspend, call->function, NULL);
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
    if (agent.observer)
        observe_call(lane, agent.observer->resume, call->function, NULL);
}
