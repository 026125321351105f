/* Frames are matched to events by function. The short paths mirror those of hooks.S. */
#include "agent/managed.h"

#include "agent/calls.h"
#include "agent/parking.h"
#include "agent/stacks.h"

/* After a detach the thread's record may be a later agent's, which this one must leave alone. */
static struct lane *claim(struct thread *thread)
{
    if (likely(!agent_detached) || thread->state == THREAD_OFF)
        return lane_claim(thread);
    lane_mark(thread, -1);
    return NULL;
}

static struct lane *mark_and_claim(void)
{
    struct thread *thread = agent_thread();
    lane_mark(thread, 1);
    return claim(thread);
}

static struct call_site site_on(const struct lane *lane)
{
    return (struct call_site){.sp = frame_sp(lane->top)};
}

static __attribute__((noinline)) void enter_slowly(struct thread *thread, uint32_t function)
{
    struct lane *lane = claim(thread);
    if (!lane)
        return;
    struct node *node = function ? tree_callee(lane, lane_node(lane), function) : NULL;
    if (node)
        calls_open(lane, node, site_on(lane), FRAME_MANAGED, false);
    lane_release(lane);
}

void managed_enter(uint32_t function)
{
    struct thread *thread = agent_thread();
    struct lane *lane = &thread->lane;
    struct node *caller = (struct node *)lane->current;

    publish(lane->current, (uintptr_t)caller + 1);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    struct shortcut *shortcut = edge_cache_find(lane, caller, function);
    struct frame *top = lane->top;
    if (likely(shortcut && shortcut->credit > 0 && top < lane->limit)) {
        shortcut->credit--;
        top[1].sp = (top->sp - 1) | 1;
        top[1].caller = caller;
        top[1].return_address = 0;
        top[1].flags = FRAME_MANAGED;
        lane->untimed_calls++;
        publish(lane->top, top + 1);
        publish(lane->current, (uintptr_t)shortcut->callee);
        return;
    }
    enter_slowly(thread, function);
}

static struct frame *innermost_call_of(const struct lane *lane, uint32_t function)
{
    const struct node *node = lane_node(lane);
    for (struct frame *frame = lane->top; function && frame > lane->frames; frame--) {
        if (node->function == function)
            return frame;
        node = frame->caller;
    }
    return NULL;
}

/* Claims a lane with the function's innermost call on top. */
static struct lane *claim_at(struct thread *thread, uint32_t function)
{
    struct lane *lane = claim(thread);
    if (!lane || likely(lane_node(lane)->function == function && lane->top > lane->frames))
        return lane;
    struct frame *frame = innermost_call_of(lane, function);
    if (!frame) {
        lane_release(lane);
        return NULL;
    }
    calls_close_above(lane, frame);
    return lane;
}

static __attribute__((noinline)) void leave_slowly(struct thread *thread, uint32_t function)
{
    struct lane *lane = claim_at(thread, function);
    if (lane) {
        calls_close(lane, NULL);
        lane_release(lane);
    }
}

void managed_leave(uint32_t function)
{
    struct thread *thread = agent_thread();
    struct lane *lane = &thread->lane;
    const struct node *node = (const struct node *)lane->current;

    publish(lane->current, (uintptr_t)node + 1);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    struct frame *top = lane->top;
    if (likely(!((uintptr_t)node & (HOOK_DEPTH_MASK | IN_LEAF)) && node->function == function &&
               top->flags == FRAME_MANAGED)) {
        struct node *caller = top->caller;
        publish(lane->top, top - 1);
        publish(lane->current, (uintptr_t)caller);
        return;
    }
    leave_slowly(thread, function);
}

static struct lane *mark_and_claim_at(uint32_t function)
{
    struct thread *thread = agent_thread();
    lane_mark(thread, 1);
    return claim_at(thread, function);
}

void managed_unwind_to(uint32_t function)
{
    struct lane *lane = mark_and_claim_at(function);
    if (lane)
        lane_release(lane);
}

void managed_suspend(uint32_t function, struct call_progress *progress)
{
    struct lifted_call call = {0};
    struct lane *lane = mark_and_claim_at(function);
    if (lane) {
        calls_suspend(lane, &call);
        lane_release(lane);
    }
    *progress = (struct call_progress){(uint64_t)call.inclusive_ns, (uint64_t)call.exclusive_ns,
                                       (call.flags & (FRAME_TIMED | FRAME_PARTIAL)) != FRAME_TIMED};
}

void managed_resume(uint32_t function, const struct call_progress *progress)
{
    struct lane *lane = function ? mark_and_claim() : NULL;
    if (!lane)
        return;
    struct lifted_call call = {function, FRAME_MANAGED | FRAME_TIMED, site_on(lane).sp, 0, 0, 0};
    struct node *node = tree_callee(lane, lane_node(lane), function);
    if (progress && !progress->partial) {
        call.inclusive_ns = (int64_t)progress->inclusive_ns;
        call.exclusive_ns = (int64_t)progress->exclusive_ns;
    } else {
        call.flags |= FRAME_PARTIAL;
    }
    if (node && !progress)
        node->latencies->partial_calls++;
    if (node && call.flags & FRAME_PARTIAL && node->latencies->tiny)
        call.flags = FRAME_MANAGED;
    calls_resume(lane, &call);
    lane_release(lane);
}

bool managed_enter_nested(uint32_t function)
{
    if ((agent_thread()->lane.top->flags & (FRAME_MANAGED | FRAME_PARTIAL)) != FRAME_MANAGED)
        return false;
    managed_enter(function);
    return true;
}

uint32_t managed_open_calls(void)
{
    const struct thread *thread = agent_thread();
    return thread->state == THREAD_RUNNING ? (uint32_t)(thread->lane.top - thread->lane.frames) : 0;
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
    struct lane *lane = mark_and_claim();
    if (!lane)
        return;
    if (!lane->level)
        stacks_switch(lane, from, to);
    lane_release(lane);
}

void managed_drop_stack(uint64_t key)
{
    struct parked_stack *stack = parking_take(key);
    if (stack)
        parking_free(stack);
}

void managed_begin_own_work(void)
{
    struct thread *thread = agent_thread();
    if (thread->state != THREAD_RUNNING || thread->muted++)
        return;
    lane_mark(thread, 1);
    clock_end_span(&thread->lane);
}

void managed_end_own_work(void)
{
    struct thread *thread = agent_thread();
    if (thread->state != THREAD_RUNNING || !thread->muted || --thread->muted)
        return;
    clock_skip_span(&thread->lane);
    lane_mark(thread, -1);
}

void managed_begin_world_stop(uint32_t function)
{
    struct thread *thread = agent_thread();
    managed_enter(function);
    if (thread->state == THREAD_RUNNING) {
        thread->process->world_stopped_at_ns = clock_now();
        publish(thread->process->world_stopped, true);
    }
}

void managed_end_world_stop(uint32_t function)
{
    struct thread *thread = agent_thread();
    struct process *process = thread->process;
    if (thread->state == THREAD_RUNNING && process->world_stopped) {
        process->world_stopped_ns += clock_now() - process->world_stopped_at_ns;
        thread->world_stopped_ns = process->world_stopped_ns;
        publish(process->world_stopped, false);
    }
    managed_leave(function);
}
