/*
 * Fires the probes of the proc provider, which all follow from system calls.
 *
 * Two of them belong to a thread that cannot run them, so another does it in that thread's name
 * and with its variables. `create` is the parent's, but must come before anything that the child
 * does, and after a vfork the parent is suspended. So the child fires it while the parent waits.
 * And a process that a signal kills runs no code, so its `exit` is fired by whoever reaps it.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "agent/system_call.h"
#include "arch/abi.h"
#include "arch/guest.h"
#include "d/vm/events.h"

enum {
    /* A child may be killed before it runs, or not be traced, so its parent's wait has an end. */
    CHILD_PAUSE_NS = 20 * 1000,
    CHILD_WAIT_NS = 1000 * 1000 * 1000
};

static uint32_t site_of(const struct observation *observation, enum script_proc_probe probe)
{
    return events_state(observation)->system.proc[probe];
}

static void fire(const struct observation *observation, enum script_proc_probe probe,
                 uint64_t argument)
{
    events_fire(observation, site_of(observation, probe), &argument, 1);
}

/* Notes what a probe that is fired in this thread's name could not otherwise find out. */
static void remember_identity(const struct observation *observation, struct script_thread *thread)
{
    if (!site_of(observation, PROC_CREATE) && !site_of(observation, PROC_LWP_CREATE) &&
        !site_of(observation, PROC_EXIT) && !site_of(observation, PROC_LWP_EXIT))
        return;
    thread->parent_pid = system_call(SYS_getppid);
    memcpy(thread->name, events_state(observation)->program.name, sizeof thread->name - 1);
}

/* A directory has two links of its own, and this one has another for each thread. */
static bool is_last_thread(void)
{
    struct stat status = {0};
    return system_call(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &status) == 0 &&
           status.st_nlink == 3;
}

/* Signal 0 tests that the receiver exists and that the sender is allowed. */
static void send_to_thread(const struct observation *observation, int32_t pid, int32_t tid,
                           uint32_t signal)
{
    uint32_t site = site_of(observation, PROC_SIGNAL_SEND);
    if (site && signal && signal < NSIG && system_call(SYS_tgkill, pid, tid, 0) == 0)
        events_fire(observation, site, (uint64_t[]){tid, pid, signal}, 3);
}

/* A process group is shown as its leader. */
static void send_to_process(const struct observation *observation, int32_t pid, uint32_t signal)
{
    uint32_t site = site_of(observation, PROC_SIGNAL_SEND);
    if (!site || !signal || signal >= NSIG || system_call(SYS_kill, pid, 0) < 0)
        return;
    int64_t receiver = pid > 0 ? pid : pid ? -(int64_t)pid : system_call(SYS_getpgid);
    events_fire(observation, site, (uint64_t[]){receiver, receiver, signal}, 3);
}

void proc_events_entry(const struct observation *observation, struct script_thread *thread,
                       const struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    if (SYSCALL_IS_IN(call->number, SYS_clone, SYS_clone3, ARCH_FORK_CALLS ARCH_VFORK_CALLS)) {
        remember_identity(observation, thread);
        thread->last_child = 0;
    }
    switch (call->number) {
    case SYS_execve:
    case SYS_execveat:
        fire(observation, PROC_EXEC, arguments[call->number == SYS_execveat]);
        break;
    case SYS_exit:
    case SYS_exit_group:
        fire(observation, PROC_LWP_EXIT, 0);
        if (site_of(observation, PROC_EXIT) && (call->number == SYS_exit_group || is_last_thread()))
            fire(observation, PROC_EXIT, CLD_EXITED);
        break;
    case SYS_kill:
    case SYS_rt_sigqueueinfo:
        send_to_process(observation, arguments[0], arguments[1]);
        break;
    case SYS_tkill:
        send_to_thread(observation, observation->pid, arguments[0], arguments[1]);
        break;
    case SYS_tgkill:
    case SYS_rt_tgsigqueueinfo:
        send_to_thread(observation, arguments[0], arguments[1], arguments[2]);
        break;
    }
}

/* A thread that ended by itself has given up its slot. */
static void reap(const struct observation *observation, int32_t pid, int reason)
{
    struct script_thread *first = NULL;
    for (struct script_thread *thread = NULL; (thread = events_next_thread(observation, thread));) {
        if (thread->pid != pid)
            continue;
        thread->has_died = true;
        events_fire_for(observation, thread, site_of(observation, PROC_LWP_EXIT), 0, 0);
        if (first)
            script_free_thread(thread);
        else
            first = thread;
    }
    if (first) {
        events_fire_for(observation, first, site_of(observation, PROC_EXIT), reason, 0);
        script_free_thread(first);
    }
}

/* The kernel has just written the status, so it can be read. */
void proc_events_return(const struct observation *observation, const struct syscall *call,
                        int64_t result)
{
    const int *status = (const int *)call->arguments[1];
    const siginfo_t *info = (const siginfo_t *)call->arguments[2];
    if (call->number == SYS_execve || call->number == SYS_execveat)
        fire(observation, PROC_EXEC_FAILURE, -result);
    else if (call->number == SYS_wait4 && result > 0 && status && WIFSIGNALED(*status))
        reap(observation, result, WCOREDUMP(*status) ? CLD_DUMPED : CLD_KILLED);
    else if (call->number == SYS_waitid && !result && info &&
             (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        reap(observation, info->si_pid, info->si_code);
}

static bool wants_creation(const struct observation *observation, const struct clone_note *note)
{
    return site_of(observation, PROC_LWP_CREATE) ||
           (site_of(observation, PROC_CREATE) && !(note->flags & CLONE_THREAD));
}

static void await_child(const struct script_thread *parent, int32_t child)
{
    uint64_t start = observer_timestamp();
    while (__atomic_load_n(&parent->last_child, __ATOMIC_ACQUIRE) != child &&
           observer_timestamp() - start < CHILD_WAIT_NS && !observer_finished())
        system_call(SYS_nanosleep, &(struct timespec){.tv_nsec = CHILD_PAUSE_NS});
}

static void fire_creation(const struct observation *observation, const struct clone_note *note)
{
    struct script_thread *parent = NULL;
    while ((parent = events_next_thread(observation, parent)) && parent->tid != note->parent_tid)
        continue;
    if (!parent)
        return;
    if (!(note->flags & CLONE_THREAD))
        events_fire_for(observation, parent, site_of(observation, PROC_CREATE), observation->pid,
                        0);
    events_fire_for(observation, parent, site_of(observation, PROC_LWP_CREATE), observation->tid,
                    observation->pid);
    __atomic_store_n(&parent->last_child, observation->tid, __ATOMIC_RELEASE);
}

void proc_events_clone_return(const struct observation *observation, struct script_thread *thread,
                              const struct clone_note *note, int64_t result)
{
    if (result > 0 && note->child && wants_creation(observation, note) &&
        !(note->flags & CLONE_NEWPID))
        await_child(thread, result);
    if (result)
        return;
    if (wants_creation(observation, note))
        fire_creation(observation, note);
    remember_identity(observation, thread);
    if (!(note->flags & CLONE_THREAD))
        fire(observation, PROC_START, 0);
    fire(observation, PROC_LWP_START, 0);
}

void proc_events_exec_return(const struct observation *observation, struct script_thread *thread)
{
    remember_identity(observation, thread);
    if (events_state(observation)->follows_exec)
        fire(observation, PROC_EXEC_SUCCESS, 0);
}
