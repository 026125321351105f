/*
 * The agent puts signal_entry in the place of each handler that the program installs, and hides
 * that from sigaction. When a signal comes, the thread is in one of three kinds of place.
 *
 * In the program's own code, signal_entry only jumps to the handler.
 *
 * In the agent, the record is in mid-update and the stack may be the agent's, so the signal is put
 * off. It is queued to the thread again, and all signals are blocked until the hook has ended.
 *
 * In a stub, the stub's work is finished or taken back, so that all registers are the program's.
 * The handler is then shown the address in the module that the stub stands for. So backtraces and
 * exceptions work from there, and a runtime knows a fault for its own. That address may lie under a
 * patch, so the handler returns by a detour behind the C library's trampoline, which puts the real
 * address back. The detour is within the trampoline's unwind entry, as unwinders need.
 *
 * The kernel may stack several signals before any handler has run. The last one then does the work
 * of those below it, and so finds the thread at the start of the program's own handler.
 */
#include "agent/tasks/signals.h"

#include <errno.h>

#include "agent/tasks/interrupted.h"
#include "agent/tasks/seccomp.h"
#include "agent/tasks/signal_order.h"
#include "agent/tasks/ticks.h"

uint64_t signals_arrive(int number, siginfo_t *info, ucontext_t *context, bool was_busy,
                        uint64_t *return_slot);

/* Private to the address space, as the kernel's table is to the process. */
uint64_t signals_handlers[SIGNAL_COUNT + 1];

static long set_action(int number, const struct kernel_sigaction *action,
                       struct kernel_sigaction *old)
{
    return system_call(SYS_rt_sigaction, number, action, old, sizeof action->mask);
}

/* Whether a handler keeps ticks off a signal stack that it may have nearly filled. */
static bool blocks_ticks(const struct kernel_sigaction *action)
{
    return agent.settings.ticks && (action->flags & (SA_ONSTACK | SA_NODEFER)) == SA_ONSTACK;
}

/* Returns false if the action has no handler of the program's. */
static bool wrap(int number, struct kernel_sigaction *action)
{
    if (action->handler == (uint64_t)SIG_DFL || action->handler == (uint64_t)SIG_IGN ||
        action->handler == (uint64_t)signal_entry)
        return false;
    signals_handlers[number] = action->handler;
    action->handler = (uint64_t)signal_entry;
    action->mask |= blocks_ticks(action) ? TICK_SIGNAL_BIT : 0;
    return true;
}

void signals_wrap_all(void)
{
    for (int number = 1; agent.settings.wraps_signals && number <= SIGNAL_COUNT; number++) {
        struct kernel_sigaction action = {0};
        if (set_action(number, NULL, &action) == 0 && wrap(number, &action))
            set_action(number, &action, NULL);
    }
}

void signals_before_sigaction(struct thread *thread, struct registers *registers)
{
    uint32_t number = (uint32_t)*registers_syscall_argument(registers, 0);
    uint64_t *given = registers_syscall_argument(registers, 1);
    struct kernel_sigaction *action = (void *)thread->altered.action;
    if (number > SIGNAL_COUNT)
        return;
    thread->altered.previous_handler = signals_handlers[number];
    /* A vfork child has handlers of its own, but would write to its parent's table. For signal 0
     * the kernel only checks that the action can be read. */
    if (!agent.settings.wraps_signals || !*given || thread->process->borrows_memory ||
        agent_finished() || set_action(0, (const void *)*given, NULL) == -EFAULT)
        return;
    *action = *(const struct kernel_sigaction *)*given;
    if (wrap((int)number, action))
        *given = (uint64_t)action;
}

void signals_after_sigaction(const struct thread *thread, const struct registers *registers)
{
    struct kernel_sigaction *old = (void *)*registers_syscall_argument(registers, 2);
    if (registers_syscall_result(registers) == 0 && old && old->handler == (uint64_t)signal_entry) {
        old->handler = thread->altered.previous_handler;
        old->mask &= blocks_ticks(old) ? ~TICK_SIGNAL_BIT : UINT64_MAX;
    }
}

void signals_set_mask(uint64_t mask)
{
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
}

uint64_t signals_block(struct thread *thread)
{
    /* A step that finds its signal blocked ends the program. */
    uint64_t all = ~(1ULL << (SIGTRAP - 1)), mask = 0;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    if (thread->way_out == (uint64_t)hook_way_out)
        return mask;
    thread->way_out = (uint64_t)hook_way_out;
    return thread->deferred_mask;
}

/* Without SA_SIGINFO the kernel leaves `info` as it finds it, so its sender cannot be trusted. */
static bool queue_again(struct thread *thread, const struct arrival *signal, bool has_info)
{
    pid_t pid = thread->process->pid;
    if (has_info) {
        signal_order_hold(thread, signal->number, signal->info);
        long result =
            system_call(SYS_rt_tgsigqueueinfo, pid, thread->tid, signal->number, signal->info);
        if (result < 0)
            signal_order_restore(thread, signal->number, signal->info);
        return result == 0;
    }
    return system_call(SYS_tgkill, pid, thread->tid, signal->number) == 0;
}

static bool put_off(struct thread *thread, const struct arrival *signal)
{
    struct kernel_sigaction action = {0};
    uint64_t all = UINT64_MAX, *mask = (uint64_t *)&signal->context->uc_sigmask;
    if (!seccomp_allows(SYS_rt_sigreturn) ||
        !seccomp_allows(SYS_rt_sigprocmask, SIG_SETMASK, (uint64_t)&all, 0, sizeof all))
        return false;
    uint64_t in_handler = signals_block(thread);
    if (set_action(signal->number, NULL, &action) < 0 ||
        !queue_again(thread, signal, action.flags & SA_SIGINFO)) {
        signals_set_mask(in_handler);
        return false;
    }
    /* The kernel has forgotten a handler that was for one signal only. */
    if (action.flags & SA_RESETHAND && action.handler == (uint64_t)SIG_DFL) {
        action.handler = (uint64_t)signal_entry;
        set_action(signal->number, &action, NULL);
    }
    thread->deferred_mask = *mask;
    thread->way_out = (uint64_t)hook_way_out_signalled;
    *mask = all;
    return true;
}

/* Returns the handler to run, or 0. */
static uint64_t arrive(struct thread *thread, const struct arrival *signal, bool was_busy)
{
    ucontext_t *context = signal->context;
    bool is_ticks = agent.settings.ticks && signal->number == TICK_SIGNAL;
    struct arrival earlier;
    /* A runtime that found this handler in place may call it as a function. */
    if ((void *)context != signal->return_slot + 1)
        return is_ticks ? 0 : signals_handlers[signal->number];
    if (!was_busy && interrupted_arrival(context, &earlier))
        interrupted_finish_arrival(context, arrive(thread, &earlier, false));
    if (is_ticks && ticks_is_ours(signal->info)) {
        /* One that finds the agent at work is left out. The observer goes by CPU time. */
        if (!was_busy)
            ticks_take(thread, signal->info, context);
        return 0;
    }

    /* A program that steps itself sees no steps in hooks, which could otherwise never end. */
    if (signal->number == SIGTRAP && interrupted_is_stepping(context) &&
        ((was_busy && thread->state == THREAD_RUNNING) ||
         !interrupted_registers(context, &(struct dwarf_registers){0})))
        return 0;

    if (!interrupted_by_fault(signal->number))
        interrupted_leave_island(context);
    bool at_work = interrupted_leave_hook(context) && thread->state == THREAD_RUNNING && was_busy;
    if (!at_work)
        interrupted_leave_stub(thread, context, signal->return_slot);
    else if (!interrupted_by_fault(signal->number) && put_off(thread, signal))
        return 0;
    else if (agent.settings.wraps_signals)
        agent_report_loss(LOSS_NESTED_SIGNALS);
    signal_order_restore(thread, signal->number, signal->info);
    return is_ticks ? ticks_program_handler() : signals_handlers[signal->number];
}

uint64_t signals_arrive(int number, siginfo_t *info, ucontext_t *context, bool was_busy,
                        uint64_t *return_slot)
{
    return arrive(agent_thread(), &(struct arrival){number, info, context, return_slot}, was_busy);
}
