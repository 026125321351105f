/*
 * What hooks in native code call, with the record marked as busy. Frames are matched to events by
 * the stack pointer.
 */
#include "agent/adapter.h"
#include "agent/calls/calls.h"
#include "agent/calls/stacks.h"
#include "agent/observe.h"
#include "agent/tasks/clone.h"
#include "agent/tasks/requests.h"
#include "agent/tasks/signals.h"
#include "agent/tasks/syscalls.h"

enum {
    MAX_TAIL_FRAMES = 8
};

void native_enter(const uint64_t *sp, uint32_t function);
void native_return(uint64_t sp);
void native_event(struct registers *registers);
void native_service(struct registers *registers);
void native_event_while_busy(struct registers *registers);
void native_after_clone(struct registers *registers);

/* The innermost call has ended by a jump into code with no hooks, such as the vDSO. */
static void close_unseen(struct thread *thread)
{
    const struct node *node = frame_node(thread->top);
    node->latencies->leaves_unseen = true;
    edge_cache_clear(node);
    calls_close_slowly(thread, NULL);
}

/* A stub notes no return address, and no adapter's call or running call has one that tells. */
static bool is_another_call(const struct frame *frame, uint32_t function, struct call_site site)
{
    if (!frame_is_full(frame) || frame->flags & FRAME_MANAGED || !frame->return_address)
        return false;
    const struct node *node = frame_node(frame);
    return frame->return_address != site.return_address ||
           (node->function == function && node->latencies->leaves_unseen);
}

/* Closes the calls that an entry at this depth shows to be over. Returns true if the entry is a
 * tail call from the frame that is left on top. */
static bool settle_before_entry(struct thread *thread, uint32_t function, struct call_site site)
{
    stacks_unwind(thread, site.sp);
    if (frame_sp(thread->top) == site.sp && is_another_call(thread->top, function, site)) {
        close_unseen(thread);
        while (frame_sp(thread->top) == site.sp)
            calls_close_slowly(thread, NULL);
    }
    return frame_sp(thread->top) == site.sp;
}

/*
 * A tail call gets a frame of its own only above a timed one, which must stay to be closed. In a
 * long chain of timed tail calls each new one ends the last, so that frames do not pile up.
 *
 * An untimed one comes to the agent only because a call before it did, and must not lengthen that
 * call.
 */
static void make_way_for_tail_call(struct thread *thread, uint64_t sp, bool is_timed)
{
    if (!is_timed && frame_is_full(thread->top))
        thread->cost += agent.settings.native_costs.without_edge;
    if ((!(frame_flags(thread->top) & FRAME_TIMED) && !agent.observer) ||
        (thread->top - thread->frames > MAX_TAIL_FRAMES &&
         frame_sp(thread->top - MAX_TAIL_FRAMES) == sp))
        calls_close_slowly(thread, NULL);
}

ALWAYS_INLINE void enter(struct thread *thread, uint32_t function, struct call_site site)
{
    if (unlikely(!function || thread->muted))
        return;
    bool is_tail_call =
        unlikely(site.sp >= thread->top->sp) && settle_before_entry(thread, function, site);
    struct counted_call call = calls_count(thread, function);
    if (unlikely(!call.node))
        return;
    if (unlikely(is_tail_call))
        make_way_for_tail_call(thread, site.sp, call.weight);
    calls_open(thread, call, site, 0);
}

ALWAYS_INLINE void leave(struct thread *thread, uint64_t sp, const struct registers *registers)
{
    if (unlikely(thread->muted))
        return;
    if (unlikely(frame_sp(thread->top) < sp))
        stacks_unwind(thread, sp);
    while (frame_sp(thread->top) == sp)
        calls_close(thread, registers);
}

void native_enter(const uint64_t *sp, uint32_t function)
{
    enter(agent_thread(), function, (struct call_site){(uint64_t)sp, *sp, NULL});
}

void native_return(uint64_t sp)
{
    leave(agent_thread(), sp, NULL);
}

void native_event(struct registers *registers)
{
    struct thread *thread = agent_thread();
    uint64_t sp = registers_sp(registers);
    if (registers->event == EVENT_ENTER)
        enter(thread, (uint32_t)registers->argument,
              (struct call_site){sp, registers_return_address(registers), registers});
    else if (registers->event == EVENT_RETURN)
        leave(thread, sp, registers);
    else if (!thread->muted)
        stacks_jump(thread, sp, (unsigned)registers->argument);
}

static void probe(struct thread *thread, struct registers *registers)
{
    uint32_t argument = (uint32_t)registers->argument;
    if (argument == PROBE_LOADER) {
        requests_ask_for_loader(thread);
    } else if (argument >= PROBE_TRIGGER) {
        /* Loading the adapter runs the program's own code, with its hooks. */
        signals_release(thread);
        adapter_trigger(argument - PROBE_TRIGGER, registers);
        signals_hold(thread);
    } else {
        observe_probe(thread, argument, registers);
    }
}

void native_service(struct registers *registers)
{
    struct thread *thread = agent_thread();
    if (registers->event == EVENT_BEFORE_SYSCALL) {
        observe_syscall(thread, registers);
        syscalls_before(thread, registers);
    } else if (registers->event == EVENT_AFTER_SYSCALL) {
        syscalls_after(thread, registers);
        observe_syscall(thread, registers);
    } else {
        probe(thread, registers);
    }
}

/*
 * The thread is not measured, or is in a handler that interrupted the agent. If the handler jumps
 * out, the interrupted work will never go on. If it forks, the child must not keep this record.
 */
void native_event_while_busy(struct registers *registers)
{
    struct thread *thread = agent_thread();
    if (thread->state != THREAD_RUNNING)
        return;
    if (registers->event == EVENT_BEFORE_SYSCALL) {
        syscalls_before_in_handler(thread, registers);
    } else if (registers->event == EVENT_JUMP &&
               stacks_leaves_handler(thread, registers_sp(registers))) {
        thread->in_own_work = 0;
        native_event(registers);
        signals_release(thread);
    }
}

/* No record is marked as busy here, since the child has yet to take up its own. */
void native_after_clone(struct registers *registers)
{
    struct clone_note note = clone_after(registers);
    observe_clone(&note, registers);
    signals_set_mask(note.signal_mask);
}
