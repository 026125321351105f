#include "agent/calls/calls.h"

#include "agent/calls/suspensions.h"

/* A row has moved since the innermost call's edge was made, or since its frame was pushed. */
static void follow_moved_row(struct thread *thread, const struct node *node, struct edge *row)
{
    struct edge *old = thread->top->row;
    thread->top->row = row;
    if (!node->parent)
        return;
    /* After a tail call, the frame below is not the caller's. */
    struct edge *callers[] = {thread->top[-1].row, edge_cache_row(tree_parent(node))};
    for (size_t i = 0; i < sizeof callers / sizeof *callers; i++) {
        struct edge *edge = row_find(callers[i], node->function);
        if (edge && edge->row == old)
            edge->row = row;
    }
}

static struct counted_call count_on_edge(struct thread *thread, struct edge *row, struct edge *edge)
{
    const struct edge_details *details = row_details(row, edge);
    struct counted_call call = {agent_at(details->callee), edge->credit > 0 ? 0 : details->period};
    if (!call.weight) {
        edge->credit--;
    } else if (call.weight >= LATENCY_PAIRED_PERIOD && details->granted) {
        edge_cache_withhold(row, edge);
        call.weight = 1;
    } else {
        edge_cache_renew(thread, row, edge);
    }
    return call;
}

static bool leaves_unseen(const struct node *node)
{
    return node->latencies && node->latencies->leaves_unseen;
}

struct counted_call calls_count_sampled(struct thread *thread, uint32_t function)
{
    struct node *caller = frame_node(thread->top);
    struct edge *row = edge_cache_row(caller), *edge = row_find(row, function);
    if (thread->top->row != row)
        follow_moved_row(thread, caller, row);
    if (edge)
        return count_on_edge(thread, row, edge);

    struct node *node = tree_callee(thread, caller, function);
    uint32_t period = node ? node->latencies->period : 1;
    if (period == 1)
        return (struct counted_call){node, 1};
    /* Many contexts are entered only once. And only the agent notes return addresses, by which it
     * tells a frame that was left unseen from that of a tail call. */
    if (node->flags & NODE_UNTIMED && !leaves_unseen(node) && !leaves_unseen(caller))
        edge_cache_add(thread, caller, node);
    node->flags |= NODE_UNTIMED;
    if (!edge_cache_random(thread, period))
        return (struct counted_call){node, period};
    node->untimed_calls++;
    return (struct counted_call){node, 0};
}

struct observation calls_observation(struct thread *thread, const struct registers *registers)
{
    return (struct observation){(char *)agent.segment + agent.settings.blocks_end,
                                thread->observer_words,
                                thread->observer_scratch,
                                thread->process->pid,
                                thread->tid,
                                registers};
}

struct observation calls_begin_event(struct thread *thread, const struct registers *registers)
{
    if (!agent.settings.untimed)
        clock_end_span(thread);
    return calls_observation(thread, registers);
}

void calls_end_event(struct thread *thread)
{
    if (!agent.settings.untimed)
        clock_skip_span(thread);
}

void calls_notify(struct thread *thread, observer_call *operation, uint32_t function,
                  const struct registers *registers)
{
    /* The calls that a parent opens for its child are not the child's doing. */
    if (!operation || thread->state != THREAD_RUNNING)
        return;
    struct observation observation = calls_observation(thread, registers);
    operation(&observation, function);
    calls_end_event(thread);
}

void calls_close_slowly(struct thread *thread, const struct registers *registers)
{
    struct frame *frame = thread->top;
    if (frame_flags(frame) & FRAME_TIMED) {
        struct last_latency latency = calls_end_clock(thread, frame);
        if (frame->flags & FRAME_ANNOUNCED)
            announce_end(thread, ANNOUNCE_RETURN, latency);
        if ((frame->flags & (FRAME_RESUMED | FRAME_PARTIAL)) == FRAME_RESUMED)
            suspensions_add_lifetime(thread, latency, frame->suspended_ns);
        if (!(frame->flags & FRAME_PARTIAL))
            latency_record(thread, latency);
    }
    if (agent.observes_calls)
        calls_notify(thread, agent.observer->leave, frame_node(frame)->function, registers);
    frames_pop(thread);
}

void calls_close_above(struct thread *thread, const struct frame *frame)
{
    while (thread->top > frame)
        calls_close_slowly(thread, NULL);
}

void calls_suspend(struct thread *thread, struct lifted_call *call)
{
    struct frame *frame = thread->top;
    frame_make_full(frame);
    *call = (struct lifted_call){.function = frame_node(frame)->function,
                                 .flags = frame->flags & ~FRAME_ANNOUNCED,
                                 .sp = frame_sp(frame),
                                 .return_address = frame->return_address};
    if (call->flags & FRAME_TIMED) {
        struct last_latency latency = calls_stop_clock(thread, frame);
        call->inclusive_ns = (int64_t)latency.inclusive_ns;
        call->exclusive_ns = (int64_t)latency.exclusive_ns;
        call->weight = latency.weight;
        if (agent.settings.min_call_ns)
            announce_end(thread, ANNOUNCE_SUSPEND, latency);
    }
    if (agent.observes_calls)
        calls_notify(thread, agent.observer->suspend, call->function, NULL);
    frames_pop(thread);
}

struct node *calls_resume(struct thread *thread, const struct node *caller,
                          const struct lifted_call *call)
{
    struct node *node = tree_callee(thread, caller, call->function);
    if (!node)
        return NULL;
    node->flags |= call->flags & FRAME_TIMED ? 0 : NODE_UNTIMED;
    node->resumes++;
    if (call->flags & LIFTED_FRAMELESS)
        return node;
    struct frame *frame = frames_prepare(thread, node, call->sp, call->return_address, call->flags);
    if (!frame)
        return NULL;
    if (call->flags & FRAME_TIMED) {
        if (agent.settings.reads_clock_first)
            clock_end_span(thread);
        calls_start_clock(thread, frame, node, (uint32_t)call->weight);
        frame->carried_ns = call->inclusive_ns;
        frame->start_ns -= call->inclusive_ns;
        thread->callees_ns = call->inclusive_ns - call->exclusive_ns;
    }
    publish(thread->top, frame);
    if (agent.observes_calls)
        calls_notify(thread, agent.observer->resume, call->function, NULL);
    else if (agent.settings.min_call_ns && call->flags & FRAME_TIMED)
        announce_resumed(thread);
    return node;
}
