#include "agent/syscalls.h"

#include <fcntl.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <unistd.h>

#include "agent/calls.h"
#include "agent/clone.h"
#include "agent/requests.h"
#include "agent/threads.h"
#include "agent/ticks.h"
#include "arch/guest.h"

/* The collector holds the thread across the exec, to put the agent into the new program. */
static void before_exec(struct thread *thread, int directory, const char *path)
{
    /* A search of PATH fails several times; those tries are not worth a round trip. */
    if (!agent.confined && directory == AT_FDCWD &&
        system_call(SYS_faccessat, directory, path, F_OK) < 0)
        return;
    ticks_stop(thread);
    threads_read_name(thread);
    requests_ask(thread, REQUEST_EXEC, (uint64_t)directory, (uint64_t)path);
    thread->in_exec = true;
}

static void before_exit_group(struct thread *thread)
{
    struct process *process = thread->process;
    /* The collector reads the CPU clocks of the other threads while they still exist. */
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
        threads_end(thread);
}

void syscalls_before(struct registers *registers)
{
    struct thread *thread = agent_thread();
    uint32_t first = (uint32_t)registers->rdi;
    if (thread->state == THREAD_OFF)
        return;

    switch ((uint32_t)registers->rax) {
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
        clone_before(thread, registers);
        break;
    case SYS_execve:
        before_exec(thread, AT_FDCWD, (const char *)registers->rdi);
        break;
    case SYS_execveat:
        before_exec(thread, (int)first, (const char *)registers->rsi);
        break;
    case SYS_exit:
        threads_end(thread);
        break;
    case SYS_exit_group:
        before_exit_group(thread);
        break;
    case SYS_rt_sigaction:
        if (first == TICK_SIGNAL)
            ticks_before_sigaction(thread, registers);
        break;
    case SYS_sigaltstack:
        before_sigaltstack(thread, (const stack_t *)registers->rdi);
        break;
    case SYS_prctl:
        if (first == PR_SET_SECCOMP && (registers->rsi == SECCOMP_MODE_STRICT || registers->rdx))
            before_seccomp(thread, registers->rsi == SECCOMP_MODE_STRICT);
        break;
    case SYS_seccomp:
        if (first == SECCOMP_SET_MODE_STRICT ? !registers->rsi
                                             : first == SECCOMP_SET_MODE_FILTER && registers->rdx)
            before_seccomp(thread, first == SECCOMP_SET_MODE_STRICT);
        break;
    }
}

void syscalls_after(struct registers *registers)
{
    if (clone_after(registers))
        return;
    struct thread *thread = agent_thread();
    if (thread->in_sigaction)
        ticks_after_sigaction(thread, registers);
    if (thread->in_exec) {
        thread->in_exec = false;
        requests_ask(thread, REQUEST_EXEC_FAILED, 0, 0);
        ticks_start(thread);
    }
}
