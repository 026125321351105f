#include "agent/tasks/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mman.h>
#include <linux/ptrace.h>
#include <unistd.h>

#include "agent/calls/clock.h"
#include "agent/tasks/clone.h"
#include "agent/tasks/requests.h"
#include "agent/tasks/seccomp.h"
#include "agent/tasks/signals.h"
#include "agent/tasks/threads.h"
#include "agent/tasks/ticks.h"
#include "agent/waits/waits.h"

/* What the hook before a system call leaves for the one after it. */
enum open_syscall {
    OPEN_NONE,
    OPEN_EXEC,
    OPEN_SECCOMP,
    OPEN_SIGALTSTACK,
    OPEN_PTRACE,
    /* From here on the call has been altered. */
    OPEN_ALTERED,
    OPEN_SIGACTION,
    OPEN_MLOCKALL
};

static uint64_t argument(const struct registers *registers, unsigned index)
{
    return *registers_syscall_argument(registers, index);
}

/* The recorder holds the thread across the exec, to put the agent into the new program. */
static void before_exec(struct thread *thread, int directory, uint64_t path)
{
    /* A search of PATH fails several times; those tries are not worth a round trip. */
    long found = directory == AT_FDCWD ? system_call(SYS_faccessat, directory, path, F_OK) : 0;
    if (found < 0 && found != -EPERM)
        return;
    ticks_stop(thread);
    threads_read_name(thread);
    requests_ask(thread, REQUEST_EXEC, (uint64_t)directory, path);
    thread->open_syscall = OPEN_EXEC;
}

static void before_exit_group(struct thread *thread)
{
    struct process *process = thread->process;
    /* The recorder reads the CPU clocks of the other threads while they still exist. If no loader
     * has reported to it, it also looks for libraries that it has missed. */
    if (process->has_threads || !requests_heard_from_loader())
        requests_ask(thread, REQUEST_EXIT, 0, 0);
    threads_end(thread);
    publish(process->end_ns, clock_now());
}

/* No handler may run between the hooks, since it could make a watched call of its own. */
static void alter(struct thread *thread, const struct registers *registers, enum open_syscall open)
{
    thread->altered.signal_mask = signals_block(thread);
    for (unsigned i = 0; i < sizeof thread->altered.arguments / sizeof(uint64_t); i++)
        thread->altered.arguments[i] = argument(registers, i);
    thread->open_syscall = open;
}

static void change_back(const struct thread *thread, struct registers *registers)
{
    for (unsigned i = 0; i < sizeof thread->altered.arguments / sizeof(uint64_t); i++)
        *registers_syscall_argument(registers, i) = thread->altered.arguments[i];
    signals_set_mask(thread->altered.signal_mask);
}

/* The agent's own signal stack is taken away for the call, so the program sees only its own. */
static void before_sigaltstack(struct thread *thread, const stack_t *stack)
{
    ticks_stop(thread);
    thread->open_syscall = OPEN_SIGALTSTACK;
    if ((uintptr_t)stack < PAGE_BYTES)
        return;
    thread->signal_stack = (uint64_t)stack->ss_sp;
    thread->signal_stack_size = stack->ss_flags & SS_DISABLE ? 0 : stack->ss_size;
}

/* Ticks start again afterwards, if the filter allows them. */
static void before_seccomp(struct thread *thread, const struct registers *registers)
{
    ticks_stop(thread);
    bool could_stop = seccomp_allows(SYS_timer_delete);
    thread->new_filter = seccomp_before(registers);
    if (could_stop && !(seccomp_allows(SYS_rt_sigreturn) && seccomp_allows(SYS_timer_delete)))
        ticks_stop_in_all_threads();
    thread->open_syscall = OPEN_SECCOMP;
}

/*
 * MCL_CURRENT would take in the segment, which is huge and sparse. So the recorder locks the
 * program's own areas, and the call is left with the rest of its work.
 */
static void before_mlockall(struct thread *thread, struct registers *registers)
{
    static bool locks_future;
    uint32_t flags = (uint32_t)argument(registers, 0);
    locks_future |= flags & MCL_FUTURE;
    if (!(flags & MCL_CURRENT) || flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT))
        return;
    alter(thread, registers, OPEN_ALTERED);
    /* Like the call itself, this ends an earlier MCL_FUTURE. */
    if (!(flags & MCL_FUTURE) && locks_future)
        system_call(SYS_munlockall);
    locks_future = flags & MCL_FUTURE;
    if (requests_ask(thread, REQUEST_LOCK_MEMORY, flags, 0) && !thread->request.words[0]) {
        *registers_syscall_argument(registers, 0) = flags & ~MCL_CURRENT;
        thread->open_syscall = flags & MCL_FUTURE ? OPEN_ALTERED : OPEN_MLOCKALL;
    }
}

/* A moved call pushes its return address itself, which a shadow stack would take for an attack. So
 * the request becomes one that the kernel does not know, as on a machine without the feature. */
static void refuse_shadow_stack(struct thread *thread, struct registers *registers)
{
    alter(thread, registers, OPEN_ALTERED);
    *registers_syscall_argument(registers, 0) = 0;
    agent_report_loss(LOSS_SHADOW_STACK);
}

/*
 * A thread can have one tracer, and for the microseconds of a sample that is the recorder. So a
 * request to trace one that was refused is made again, for as long as a busy recorder may take.
 */
static void after_ptrace(struct thread *thread, struct registers *registers)
{
    enum {
        FIRST_PAUSE_NS = 50000,
        LAST_PAUSE_NS = 64000000
    };
    uint64_t request = argument(registers, 0);
    long result = registers_syscall_result(registers);
    if (result != -EPERM || !agent.segment->has_stops ||
        (request != PTRACE_TRACEME && request != PTRACE_ATTACH && request != PTRACE_SEIZE))
        return;
    clock_pause(thread);
    for (long ns = FIRST_PAUSE_NS; result == -EPERM && ns <= LAST_PAUSE_NS; ns *= 2) {
        system_call(SYS_nanosleep, &(struct timespec){.tv_nsec = ns});
        result = system_call(SYS_ptrace, request, argument(registers, 1), argument(registers, 2),
                             argument(registers, 3));
    }
    clock_restart(thread);
    registers_set_syscall_result(registers, result);
}

void syscalls_before(struct thread *thread, struct registers *registers)
{
    uint32_t number = registers_syscall_number(registers);
    thread->open_syscall = OPEN_NONE;
    waits_before_syscall(thread, registers);
    if (clone_is_syscall(number)) {
        clone_before(thread, registers, true);
        return;
    }
    switch (number) {
    case SYS_execve:
        before_exec(thread, AT_FDCWD, argument(registers, 0));
        break;
    case SYS_execveat:
        before_exec(thread, (int)argument(registers, 0), argument(registers, 1));
        break;
    case SYS_exit:
        threads_end(thread);
        break;
    case SYS_exit_group:
        before_exit_group(thread);
        break;
    case SYS_rt_sigaction:
        alter(thread, registers, OPEN_SIGACTION);
        if (!ticks_before_sigaction(thread, registers))
            signals_before_sigaction(thread, registers);
        break;
    case SYS_sigaltstack:
        before_sigaltstack(thread, (const stack_t *)argument(registers, 0));
        break;
    case SYS_prctl:
    case SYS_seccomp:
        if (seccomp_is_installing(registers))
            before_seccomp(thread, registers);
        break;
    case SYS_io_uring_enter:
        ticks_pause(thread);
        break;
    case SYS_ptrace:
        thread->open_syscall = OPEN_PTRACE;
        break;
    case SYS_mlockall:
        before_mlockall(thread, registers);
        break;
    default:
        if (registers_enable_shadow_stack(registers))
            refuse_shadow_stack(thread, registers);
    }
}

void syscalls_before_in_handler(struct thread *thread, struct registers *registers)
{
    if (clone_is_syscall(registers_syscall_number(registers)))
        clone_before(thread, registers, false);
    else if (seccomp_is_installing(registers))
        seccomp_before(registers);
}

void syscalls_after(struct thread *thread, struct registers *registers)
{
    enum open_syscall open = thread->open_syscall;
    thread->open_syscall = OPEN_NONE;
    waits_after_syscall(thread, registers);
    ticks_resume(thread);
    switch (open) {
    case OPEN_EXEC:
        requests_ask(thread, REQUEST_EXEC_FAILED, 0, 0);
        ticks_start(thread);
        break;
    case OPEN_SECCOMP:
        seccomp_after(thread->new_filter, registers_syscall_result(registers));
        ticks_start(thread);
        break;
    case OPEN_SIGALTSTACK:
        ticks_start(thread);
        break;
    case OPEN_PTRACE:
        after_ptrace(thread, registers);
        break;
    case OPEN_SIGACTION:
        signals_after_sigaction(thread, registers);
        break;
    case OPEN_MLOCKALL: /* The kernel has refused a call with nothing left to do. */
        registers_set_syscall_result(registers, 0);
        break;
    default:
        break;
    }
    if (open >= OPEN_ALTERED)
        change_back(thread, registers);
}
