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
 */
#include "agent/tasks/signals.h"

#include "agent/tasks/interrupted.h"
#include "agent/tasks/ticks.h"

uint64_t signals_arrive(int number, siginfo_t *info, ucontext_t *context, uint64_t *return_slot);

/* Private to the address space, as the kernel's table is to the process. */
uint64_t signals_handlers[SIGNAL_COUNT + 1];

static long set_action(int number, const struct kernel_sigaction *action,
                       struct kernel_sigaction *old)
{
    return system_call(SYS_rt_sigaction, number, action, old, sizeof action->mask);
}

static void wrap(int number)
{
    struct kernel_sigaction action = {0};
    if (set_action(number, NULL, &action) < 0 || action.handler == (uint64_t)SIG_DFL ||
        action.handler == (uint64_t)SIG_IGN || action.handler == (uint64_t)signal_entry)
        return;
    signals_handlers[number] = action.handler;
    action.handler = (uint64_t)signal_entry;
    set_action(number, &action, NULL);
}

void signals_wrap_all(void)
{
    for (int number = 1; agent.settings.wraps_signals && number <= SIGNAL_COUNT; number++)
        wrap(number);
}

void signals_after_sigaction(struct thread *thread, const struct registers *registers)
{
    uint32_t number = (uint32_t)*registers_syscall_argument(registers, 0);
    struct kernel_sigaction *old = (void *)*registers_syscall_argument(registers, 2);
    if (!agent.settings.wraps_signals || number > SIGNAL_COUNT)
        return;
    if (old && old->handler == (uint64_t)signal_entry)
        old->handler = signals_handlers[number];
    /* A vfork child has handlers of its own, but would write to its parent's table. */
    if (*registers_syscall_argument(registers, 1) && !thread->process->borrows_memory &&
        !agent_finished())
        wrap((int)number);
}

void signals_set_mask(uint64_t mask)
{
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
}

uint64_t signals_block(struct thread *thread)
{
    uint64_t all = UINT64_MAX, mask = 0;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    if (thread->way_out == (uint64_t)hook_way_out)
        return mask;
    thread->way_out = (uint64_t)hook_way_out;
    return thread->deferred_mask;
}

/* The kernel has forgotten a handler that was for one signal only. */
static void rearm(int number)
{
    struct kernel_sigaction action = {0};
    if (set_action(number, NULL, &action) == 0 && action.flags & SA_RESETHAND &&
        action.handler == (uint64_t)SIG_DFL) {
        action.handler = (uint64_t)signal_entry;
        set_action(number, &action, NULL);
    }
}

/* Without SA_SIGINFO the kernel leaves `info` as it finds it, so its sender cannot be trusted. */
static bool queue_again(const struct thread *thread, int number, siginfo_t *info)
{
    struct kernel_sigaction action = {0};
    set_action(number, NULL, &action);
    long pid = system_call(SYS_getpid);
    if (action.flags & SA_SIGINFO)
        return system_call(SYS_rt_tgsigqueueinfo, pid, thread->tid, number, info) == 0;
    return system_call(SYS_tgkill, pid, thread->tid, number) == 0;
}

static bool put_off(struct thread *thread, int number, siginfo_t *info, ucontext_t *context)
{
    uint64_t all = UINT64_MAX, in_handler = 0, *mask = (uint64_t *)&context->uc_sigmask;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &in_handler, sizeof all);
    if (!queue_again(thread, number, info)) {
        signals_set_mask(in_handler);
        return false;
    }
    rearm(number);
    thread->deferred_mask = *mask;
    thread->way_out = (uint64_t)hook_way_out_signalled;
    *mask = all;
    return true;
}

/* Returns the handler to run, or 0. */
uint64_t signals_arrive(int number, siginfo_t *info, ucontext_t *context, uint64_t *return_slot)
{
    struct thread *thread = agent_thread();
    bool is_ticks = agent.settings.ticks && number == TICK_SIGNAL;
    /* A runtime that found this handler in place may call it as a function. */
    if ((void *)context != return_slot + 1)
        return is_ticks ? 0 : signals_handlers[number];
    if (is_ticks && ticks_take(thread, info, context))
        return 0;

    bool at_work =
        interrupted_leave_hook(context) && thread->state == THREAD_RUNNING && thread->busy;
    if (!at_work)
        interrupted_leave_stub(thread, context, return_slot);
    else if (!agent.confined && !interrupted_by_fault(number) &&
             put_off(thread, number, info, context))
        return 0;
    else if (agent.settings.wraps_signals)
        agent_report_loss(LOSS_NESTED_SIGNALS);
    return is_ticks ? ticks_program_handler() : signals_handlers[number];
}
