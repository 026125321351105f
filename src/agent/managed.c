/* Frames are matched to events by function. An untimed call takes the same steps as in a stub. */
#include "agent/managed.h"

#include "agent/calls/calls.h"
#include "agent/calls/pace.h"
#include "agent/calls/parking.h"
#include "agent/calls/stacks.h"
#include "agent/calls/suspensions.h"
#include "agent/tasks/signals.h"

/* The calling thread's record, marked as busy; or NULL if the event is to be ignored. After a
 * detach the record may be a later agent's, which this one must leave alone. */
ALWAYS_INLINE struct thread *claim(void)
{
    struct thread *thread = agent_thread();
    return likely(!agent_detached && !thread->muted) && signals_hold(thread) ? thread : NULL;
}

static struct call_site site_on(const struct thread *thread)
{
    return (struct call_site){.sp = frame_sp(thread->top)};
}

static __attribute__((noinline)) void enter_slowly(struct thread *thread, uint32_t function)
{
    struct counted_call call = calls_count(thread, function);
    thread->managed_calls += !call.weight;
    if (!call.node)
        return;
    pace_count(thread, call.node, call.weight);
    calls_open(thread, call, site_on(thread), FRAME_MANAGED);
}

void managed_enter(uint32_t function)
{
    struct thread *thread = function ? claim() : NULL;
    if (unlikely(!thread))
        return;
    struct frame *top = thread->top;
    struct edge *edge = row_find(top->row, function);
    if (likely(edge && edge->credit > 0 && top < thread->limit)) {
        edge->credit--;
        top[1].sp = (top->sp - 1) | 1;
        top[1].row = edge->row;
        top[1].node = edge->row->node;
        top[1].flags = FRAME_MANAGED;
        top[1].function = function;
        top[1].return_address = 0;
        thread->managed_calls++;
        publish(thread->top, top + 1);
    } else {
        enter_slowly(thread, function);
    }
    signals_release(thread);
}

/* Closes the calls above the innermost one of the function. Returns false if it has none. */
static __attribute__((noinline)) bool unwind_to(struct thread *thread, uint32_t function)
{
    for (const struct frame *frame = thread->top; function && frame > thread->frames; frame--) {
        if (frame_node(frame)->function == function) {
            calls_close_above(thread, frame);
            return true;
        }
    }
    return false;
}

static __attribute__((noinline)) void leave_slowly(struct thread *thread, uint32_t function)
{
    if (unwind_to(thread, function))
        calls_close(thread, NULL);
}

ALWAYS_INLINE bool is_untimed_on_top(const struct thread *thread, uint32_t function)
{
    const struct frame *top = thread->top;
    return frame_flags(top) == FRAME_MANAGED && top->function == function && !agent.observer;
}

void managed_leave(uint32_t function)
{
    struct thread *thread = claim();
    if (unlikely(!thread))
        return;
    if (likely(is_untimed_on_top(thread, function)))
        frames_pop(thread);
    else
        leave_slowly(thread, function);
    signals_release(thread);
}

void managed_unwind_to(uint32_t function)
{
    struct thread *thread = claim();
    if (thread) {
        unwind_to(thread, function);
        signals_release(thread);
    }
}

static __attribute__((noinline)) struct call_progress suspend_slowly(struct thread *thread,
                                                                     uint32_t function)
{
    struct lifted_call call = {0};
    if (unwind_to(thread, function))
        calls_suspend(thread, &call);
    return (struct call_progress){
        .inclusive_ns = (uint64_t)call.inclusive_ns,
        .exclusive_ns = (uint64_t)call.exclusive_ns,
        .partial = (call.flags & (FRAME_TIMED | FRAME_PARTIAL)) != FRAME_TIMED,
        .weight = (uint32_t)call.weight,
        .suspended_ns = call.suspended_ns,
        .suspended_at_ns = call.flags & FRAME_TIMED ? thread->span_start_ns : 0,
        .may_skip = !agent.settings.time_all && !agent.observer && !(function & FUNCTION_WATCHED)};
}

/*
 * A skipped stretch may turn out to be long. The recorder's heartbeat shows that with no reading of
 * the clock, and gives its length to within a beat. An untimed frame has no use for the fields that
 * hold the start, and `suspended_ns` is 0 in any other that has not been parked.
 */
ALWAYS_INLINE void mark_skipped_stretch(const struct thread *thread, struct frame *frame)
{
    frame->suspended_ns = agent.segment->heartbeat + (1ULL << 32);
    frame->start_ns = (int64_t)agent.segment->recorder_now_ns;
    frame->carried_ns = (int64_t)thread->span_start_ns;
}

ALWAYS_INLINE bool is_long_skipped_stretch(const struct frame *frame)
{
    return frame->suspended_ns && agent.segment->heartbeat - (uint32_t)frame->suspended_ns > 1;
}

static COLD void time_roughly(const struct thread *thread, struct call_progress *progress)
{
    const struct frame *frame = thread->top;
    progress->inclusive_ns = agent.segment->recorder_now_ns - (uint64_t)frame->start_ns;
    bool had_timed_callees = (uint64_t)frame->carried_ns != thread->span_start_ns;
    progress->exclusive_ns = had_timed_callees ? 0 : progress->inclusive_ns;
}

void managed_suspend(uint32_t function, struct call_progress *progress)
{
    *progress = (struct call_progress){.partial = true};
    struct thread *thread = claim();
    if (unlikely(!thread))
        return;
    if (likely(is_untimed_on_top(thread, function))) {
        if (unlikely(is_long_skipped_stretch(thread->top)))
            time_roughly(thread, progress);
        frames_pop(thread);
    } else {
        *progress = suspend_slowly(thread, function);
    }
    signals_release(thread);
}

static __attribute__((noinline)) void resume_slowly(struct thread *thread, struct node *node,
                                                    const struct call_progress *progress,
                                                    bool is_timed)
{
    struct lifted_call call = {node->function, FRAME_MANAGED, .sp = site_on(thread).sp};
    if (progress && !progress->partial) {
        call.inclusive_ns = (int64_t)progress->inclusive_ns;
        call.exclusive_ns = (int64_t)progress->exclusive_ns;
        call.weight = progress->weight;
        call.suspended_ns = progress->suspended_ns;
        call.flags |= FRAME_TIMED;
    } else if (is_timed) {
        call.flags |= FRAME_TIMED | FRAME_PARTIAL;
    }
    node->latencies->partial_calls += !progress;
    /* Opening a timed call has just read the clock. */
    if (calls_resume(thread, frame_node(thread->top), &call) && is_timed && progress &&
        progress->suspended_at_ns && progress->suspended_at_ns < thread->span_start_ns)
        suspensions_add(thread, thread->span_start_ns - progress->suspended_at_ns,
                        (uint32_t)call.weight ?: 1);
}

void managed_resume(uint32_t function, const struct call_progress *progress)
{
    struct thread *thread = function ? claim() : NULL;
    if (unlikely(!thread))
        return;
    struct node *node = tree_callee(thread, frame_node(thread->top), function);
    if (likely(node)) {
        pace_count(thread, node, 1);
        bool is_timed = progress && (progress->skips || !progress->partial)
                            ? !progress->skips
                            : node->latencies->period == 1;
        thread->managed_calls += !is_timed;
        if (is_timed || !progress || agent.observer || thread->top == thread->limit) {
            resume_slowly(thread, node, progress, is_timed);
        } else {
            node->flags |= NODE_UNTIMED;
            node->resumes++;
            struct frame *frame =
                frames_prepare(thread, node, site_on(thread).sp, 0, FRAME_MANAGED);
            if (progress->skips)
                mark_skipped_stretch(thread, frame);
            publish(thread->top, frame);
        }
    }
    signals_release(thread);
}

bool managed_enter_nested(uint32_t function)
{
    if ((frame_flags(agent_thread()->top) & (FRAME_MANAGED | FRAME_PARTIAL)) != FRAME_MANAGED)
        return false;
    managed_enter(function);
    return true;
}

uint32_t managed_open_calls(void)
{
    const struct thread *thread = agent_thread();
    return thread->state == THREAD_RUNNING ? (uint32_t)(thread->top - thread->frames) : 0;
}

void managed_report_running(int32_t tid, const uint32_t *functions, uint32_t count)
{
    size_t size = count * sizeof *functions;
    struct running_report *report =
        agent_finished() ? NULL : memory_take_for_good(sizeof *report + size);
    if (!report)
        return;
    *report = (struct running_report){agent.process->newest_running, tid, count};
    memcpy(report->functions, functions, size);
    publish(agent.process->newest_running, report);
}

void managed_switch_stack(uint64_t from, uint64_t to)
{
    struct thread *thread = claim();
    if (thread) {
        stacks_switch(thread, from, to);
        signals_release(thread);
    }
}

void managed_drop_stack(uint64_t key)
{
    struct parked_stack *stack = parking_take(key);
    if (stack)
        parking_free(stack);
}

/* With no row on top, each stub calls the agent, which ignores a thread that is muted. */
void managed_begin_own_work(void)
{
    struct thread *thread = agent_thread();
    if (agent_detached || thread->state != THREAD_RUNNING || thread->muted++)
        return;
    frame_make_full(thread->top);
    thread->top->row = edge_cache_no_row;
    clock_end_span(thread);
}

void managed_end_own_work(void)
{
    struct thread *thread = agent_thread();
    if (agent_detached || thread->state != THREAD_RUNNING || !thread->muted)
        return;
    if (thread->muted == 1) {
        clock_skip_span(thread);
        frame_set_node(thread->top, frame_node(thread->top));
    }
    publish(thread->muted, thread->muted - 1);
}

void managed_begin_world_stop(uint32_t function)
{
    struct thread *thread = agent_thread();
    managed_enter(function);
    if (!agent_detached && thread->state == THREAD_RUNNING) {
        thread->process->world_stopped_at_ns = clock_now();
        publish(thread->process->world_stopped, true);
    }
}

void managed_end_world_stop(uint32_t function)
{
    struct thread *thread = agent_thread();
    struct process *process = thread->process;
    if (!agent_detached && thread->state == THREAD_RUNNING && process->world_stopped) {
        process->world_stopped_ns += clock_now() - process->world_stopped_at_ns;
        thread->world_stopped_ns = process->world_stopped_ns;
        publish(process->world_stopped, false);
    }
    managed_leave(function);
}

struct thread *managed_thread_record(void)
{
    struct thread *thread = agent_thread();
    return !agent_finished() && thread->state == THREAD_RUNNING && !agent.settings.time_all ? thread
                                                                                            : NULL;
}

void managed_hold_segment(bool is_held)
{
    uint32_t hold = is_held ? HOLD_TAKEN : HOLD_NONE;
    if (__atomic_exchange_n(&agent.segment->hold, hold, __ATOMIC_SEQ_CST) == HOLD_LAST)
        system_call(SYS_munmap, agent.segment, agent.settings.size);
}
