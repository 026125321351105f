#include "agent/tasks/syscalls.h"

#include <fcntl.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <unistd.h>

#include "agent/calls/clock.h"
#include "agent/tasks/clone.h"
#include "agent/tasks/requests.h"
#include "agent/tasks/signals.h"
#include "agent/tasks/threads.h"
#include "agent/tasks/ticks.h"

/* What the hook before a system call leaves for the one after it. */
enum open_syscall {
    OPEN_NONE,
    OPEN_EXEC,
    OPEN_SIGACTION,
    OPEN_TICK_SIGACTION
};

static uint64_t argument(const struct registers *registers, unsigned index)
{
    return *registers_syscall_argument(registers, index);
}

/* The recorder holds the thread across the exec, to put the agent into the new program. */
static void before_exec(struct thread *thread, int directory, uint64_t path)
{
    /* A search of PATH fails several times; those tries are not worth a round trip. */
    if (!agent.confined && directory == AT_FDCWD &&
        system_call(SYS_faccessat, directory, path, F_OK) < 0)
        return;
    ticks_stop(thread);
    threads_read_name(thread);
    requests_ask(thread, REQUEST_EXEC, (uint64_t)directory, path);
    thread->open_syscall = OPEN_EXEC;
}

static void before_exit_group(struct thread *thread)
{
    struct process *process = thread->process;
    /* The recorder reads the CPU clocks of the other threads while they still exist. */
    if (process->has_threads)
        requests_ask(thread, REQUEST_EXIT, 0, 0);
    threads_end(thread);
    publish(process->end_ns, clock_now());
}

static void before_sigaltstack(struct thread *thread, const stack_t *stack)
{
    if ((uintptr_t)stack < PAGE_BYTES)
        return;
    thread->signal_stack = (uint64_t)stack->ss_sp;
    thread->signal_stack_size = stack->ss_flags & SS_DISABLE ? 0 : stack->ss_size;
}

/* From here on the agent makes no system call that it can do without. */
static void before_seccomp(struct thread *thread, bool strict)
{
    ticks_stop(thread);
    agent.confined = true;
    agent_report_loss(LOSS_SECCOMP);
    /* Strict mode also forbids reading the time-stamp counter. */
    if (strict)
        clock_freeze();
}

void syscalls_before(struct thread *thread, struct registers *registers)
{
    uint32_t number = registers_syscall_number(registers), first = (uint32_t)argument(registers, 0);
    thread->open_syscall = OPEN_NONE;
    if (clone_is_syscall(number)) {
        clone_before(thread, registers, true);
        return;
    }
    switch (number) {
    case SYS_execve:
        before_exec(thread, AT_FDCWD, argument(registers, 0));
        break;
    case SYS_execveat:
        before_exec(thread, (int)first, argument(registers, 1));
        break;
    case SYS_exit:
        threads_end(thread);
        break;
    case SYS_exit_group:
        before_exit_group(thread);
        break;
    case SYS_rt_sigaction:
        thread->open_syscall =
            ticks_before_sigaction(thread, registers) ? OPEN_TICK_SIGACTION : OPEN_SIGACTION;
        break;
    case SYS_sigaltstack:
        before_sigaltstack(thread, (const stack_t *)argument(registers, 0));
        break;
    case SYS_prctl:
        if (first == PR_SET_SECCOMP &&
            (argument(registers, 1) == SECCOMP_MODE_STRICT || argument(registers, 2)))
            before_seccomp(thread, argument(registers, 1) == SECCOMP_MODE_STRICT);
        break;
    case SYS_seccomp:
        if (first == SECCOMP_SET_MODE_STRICT
                ? !argument(registers, 1)
                : first == SECCOMP_SET_MODE_FILTER && argument(registers, 2))
            before_seccomp(thread, first == SECCOMP_SET_MODE_STRICT);
        break;
    }
}

void syscalls_before_in_handler(struct thread *thread, struct registers *registers)
{
    if (clone_is_syscall(registers_syscall_number(registers)))
        clone_before(thread, registers, false);
}

/* A handler that runs between the two hooks may have made a system call of its own. */
void syscalls_after(struct thread *thread, struct registers *registers)
{
    enum open_syscall open = thread->open_syscall;
    thread->open_syscall = OPEN_NONE;
    if (open == OPEN_TICK_SIGACTION) {
        ticks_after_sigaction(thread, registers);
    } else if (open == OPEN_SIGACTION || registers->argument == SYS_rt_sigaction) {
        if (registers_syscall_result(registers) == 0)
            signals_after_sigaction(thread, registers);
    } else if (open == OPEN_EXEC) {
        requests_ask(thread, REQUEST_EXEC_FAILED, 0, 0);
        ticks_start(thread);
    }
}
