/*
 * Fires the probes of the syscall and sched providers, and keeps `errno`.
 *
 * The kernel leaves a call's arguments in their registers, but puts the result in place of the
 * number. So each thread notes the calls that it has open. There can be several, because a signal
 * handler may run inside one, and some never return, because the handler may jump out. A return is
 * therefore matched to its entry by the stack pointer.
 *
 * Whether a call will block is not known at its entry. So `off-cpu` fires only once the call has
 * returned and the kernel's count of context switches has risen, but with the time of the entry.
 */
#include <sched.h>
#include <string.h>
#include <sys/resource.h>

#include "agent/system_call.h"
#include "arch/guest.h"
#include "d/vm/events.h"
#include "segment/pages.h"

enum {
    MAX_ERRNO = 4095
};

static struct syscall syscall_in(const struct registers *registers, uint32_t number)
{
    struct syscall call;
    call.number = number;
#pragma GCC unroll 6
    for (unsigned i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
        call.arguments[i] = *registers_syscall_argument(registers, i);
    return call;
}

/* Forgets the call that was made at `sp`, and all that came after it. Returns it, or NULL. */
static const struct script_open_syscall *close_syscall(struct script_thread *thread, uint64_t sp)
{
    for (uint32_t i = thread->open_syscall_count % (SCRIPT_OPEN_SYSCALLS + 1); i-- > 0;) {
        if (thread->open_syscalls[i].sp == sp) {
            thread->open_syscall_count = i;
            return &thread->open_syscalls[i];
        }
    }
    return NULL;
}

static struct script_open_syscall *open_syscall(struct script_thread *thread, uint64_t sp,
                                                uint32_t number)
{
    struct script_open_syscall *open = thread->open_syscalls;
    close_syscall(thread, sp);
    if (thread->open_syscall_count >= SCRIPT_OPEN_SYSCALLS) {
        thread->open_syscall_count = SCRIPT_OPEN_SYSCALLS - 1;
        memmove(open, open + 1, thread->open_syscall_count * sizeof *open);
    }
    open += thread->open_syscall_count++;
    *open = (struct script_open_syscall){.sp = sp, .number = number};
    return open;
}

static uint32_t count_switches(void)
{
    struct rusage usage = {0};
    system_call(SYS_getrusage, RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void fire_sched_probes(const struct observation *observation,
                              const struct script_open_syscall *open)
{
    const struct script_system_sites *sites = &events_state(observation)->system;
    if (!open || !open->start_ns || count_switches() == open->switches)
        return;
    events_fire_late(observation, sites->off_cpu, open->start_ns);
    events_fire(observation, sites->on_cpu, NULL, 0);
}

/* See struct script_solaris_sites. */
static uint64_t flags_of(const struct syscall *call)
{
    switch (call->number) {
    case SYS_newfstatat:
        return call->arguments[3];
    case SYS_statx:
        return call->arguments[2];
    case SYS_clone3:
        /* Programs probe for clone3 with arguments that it rejects. */
        return call->arguments[0] < PAGE_BYTES || call->arguments[1] < sizeof(uint64_t)
                   ? 0
                   : *(const uint64_t *)call->arguments[0];
    default:
        return call->arguments[0];
    }
}

/* `results` is NULL at the entry. Returns whether they replace the probe with the Linux name. */
static bool fire_solaris_probes(const struct observation *observation, const struct syscall *call,
                                uint64_t flags, const uint64_t results[2])
{
    const struct script_system_sites *system = &events_state(observation)->system;
    bool replaces = false;
    for (uint32_t i = 0; i < system->solaris_count; i++) {
        const struct script_solaris_sites *sites = &system->solaris[i];
        if (sites->number != call->number || (flags & sites->flags_mask) != sites->flags)
            continue;
        uint64_t arguments[SYSCALL_ARGUMENT_COUNT];
        unsigned count = 0;
        for (; sites->arguments[count]; count++)
            arguments[count] = call->arguments[sites->arguments[count] - '0'];
        if (results)
            events_fire(observation, sites->leave, results, 2);
        else
            events_fire(observation, sites->entry, arguments, count);
        replaces |= sites->replaces;
    }
    return replaces;
}

static const struct script_syscall_sites *sites_of(const struct observation *observation,
                                                   uint32_t number)
{
    return &events_state(observation)
                ->system.syscalls[number < SCRIPT_SYSCALL_LIMIT ? number : SCRIPT_SYSCALL_LIMIT];
}

static void fire_entry(const struct observation *observation, const struct syscall *call)
{
    const struct script_syscall_sites *sites = sites_of(observation, call->number);
    if (!sites->has_solaris_probes || !fire_solaris_probes(observation, call, flags_of(call), NULL))
        events_fire(observation, sites->entry, call->arguments, SYSCALL_ARGUMENT_COUNT);
}

/* As in DTrace, arg0 and arg1 are both what the C library's function would return. */
static void fire_return(const struct observation *observation, struct script_thread *thread,
                        const struct syscall *call, uint64_t flags, int64_t result)
{
    const struct script_syscall_sites *sites = sites_of(observation, call->number);
    bool failed = result < 0 && result >= -MAX_ERRNO;
    uint64_t results[] = {failed ? -1 : result, failed ? -1 : result};
    thread->error = failed ? -result : 0;
    if (events_state(observation)->system.has_sysinfo_probes)
        sysinfo_events_return(observation, call->number, flags, result);
    if (!sites->has_solaris_probes || !fire_solaris_probes(observation, call, flags, results))
        events_fire(observation, sites->leave, results, 2);
}

static bool is_exec(uint32_t number)
{
    return number == SYS_execve || number == SYS_execveat;
}

void syscall_events_entry(const struct observation *observation)
{
    const struct registers *registers = observation->registers;
    const struct script_system_sites *sites = &events_state(observation)->system;
    struct syscall call = syscall_in(registers, registers_syscall_number(registers));
    if (call.number == SYS_futex && sites->watches_futexes)
        lock_events_futex(observation, &call);
    fire_entry(observation, &call);
    struct script_thread *thread =
        sites->has_only_entries && !is_exec(call.number) ? NULL : events_own_thread(observation);
    if (!thread)
        return;
    struct script_open_syscall *open = open_syscall(thread, registers_sp(registers), call.number);
    if (is_exec(call.number))
        thread->exec_number = call.number;
    if (sites->has_proc_probes)
        proc_events_entry(observation, thread, &call);
    if (sites->off_cpu || sites->on_cpu) {
        open->switches = count_switches();
        open->start_ns = observer_timestamp();
    }
}

void syscall_events_return(const struct observation *observation)
{
    const struct registers *registers = observation->registers;
    int64_t result = registers_syscall_result(registers);
    /* A failure may be that of an exec, which any script must follow. */
    if (events_state(observation)->system.has_only_entries && result >= 0)
        return;
    struct script_thread *thread = events_own_thread(observation);
    const struct script_open_syscall *open =
        thread ? close_syscall(thread, registers_sp(registers)) : NULL;
    if (!open)
        return;
    struct syscall call = syscall_in(registers, open->number);
    thread->exec_number = 0;
    fire_sched_probes(observation, open);
    if (events_state(observation)->system.has_proc_probes)
        proc_events_return(observation, &call, result);
    fire_return(observation, thread, &call, flags_of(&call), result);
}

/* A new process returns from the call as well, but a new thread does not. */
void syscall_events_clone_return(const struct observation *observation,
                                 const struct clone_note *note)
{
    struct script_thread *thread = events_own_thread(observation);
    int64_t result = registers_syscall_result(observation->registers);
    if (!thread)
        return;
    fire_sched_probes(observation, close_syscall(thread, registers_sp(observation->registers)));
    if (events_state(observation)->system.has_proc_probes)
        proc_events_clone_return(observation, thread, note, result);
    if (result || !(note->flags & CLONE_THREAD))
        fire_return(observation, thread, &(struct syscall){.number = note->number}, note->flags,
                    result);
}

/* The thread that called exec. It keeps its variables, though it may now have another id. */
static struct script_thread *executing_thread(const struct observation *observation)
{
    for (struct script_thread *thread = NULL; (thread = events_next_thread(observation, thread));)
        if (thread->pid == observation->pid && thread->exec_number)
            return thread;
    return NULL;
}

void syscall_events_exec_return(const struct observation *observation)
{
    struct script_thread *thread = executing_thread(observation);
    uint32_t number = thread ? thread->exec_number : SYS_execve;
    if (thread)
        events_adopt_thread(observation, thread);
    if (!(thread = events_own_thread(observation)))
        return;
    thread->exec_number = thread->open_syscall_count = 0;
    proc_events_exec_return(observation, thread);
    if (events_state(observation)->follows_exec)
        fire_return(observation, thread, &(struct syscall){.number = number}, 0, 0);
}

void syscall_events_signal_return(const struct observation *observation)
{
    fire_entry(observation, &(struct syscall){.number = SYS_rt_sigreturn});
}
