/*
 * All threads are stopped twice, each at a moment when it is outside calltime's code. The first
 * time the original code goes back; the program's own signal handlers are back before that. Then
 * the ticks are ended, and after the second stop nothing can reach calltime's memory, which is
 * unmapped.
 */
#include "record/inject/detach.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "process/freeze.h"
#include "process/procfs.h"
#include "process/remainder.h"
#include "process/remote_syscall.h"
#include "process/unwinder.h"
#include "record/inject/agent_blob.h"
#include "record/inject/confinement.h"
#include "record/inject/loader.h"
#include "record/inject/rewrite.h"
#include "segment/pages.h"

struct departure {
    struct task_table *tasks;
    struct process_record *process;
    struct unwinder *unwinder;
    int memory;
    bool restored;
    struct freeze freeze;
};

static void stop_ticks(const struct departure *departure)
{
    const struct exec_state *exec = departure->process->exec;
    struct kernel_sigaction action, ignore = {.handler = (uint64_t)SIG_IGN};
    struct tracee tracee;
    if (!exec->settings.ticks ||
        !remote_syscall_stop_any(departure->process->pid, departure->freeze.sandbox, &tracee))
        return;

    struct remote *remote = &tracee.remote;
    if (tracee_begin_syscalls(&tracee, NULL) &&
        procfs_peek(remote->memory, exec->agent_address + agent_blob_header()->tick_action, &action,
                    sizeof action)) {
        for (guint i = 0; i < exec->threads->len; i++) {
            const struct thread_record *thread = exec->threads->pdata[i];
            if (thread->process == departure->process && thread->shared->tick_timer >= 0)
                remote_syscall(remote, SYS_timer_delete, (uint64_t)thread->shared->tick_timer);
        }
        /* Ignoring a signal discards it where it is pending; by default it would kill. */
        if (action.handler == (uint64_t)SIG_DFL)
            remote_syscall(remote, SYS_rt_sigaction, TICK_SIGNAL,
                           tracee_scratch(&tracee, &ignore, sizeof ignore), 0, sizeof action.mask);
        remote_syscall(remote, SYS_rt_sigaction, TICK_SIGNAL,
                       tracee_scratch(&tracee, &action, sizeof action), 0, sizeof action.mask);
    }
    tracee_release(&tracee);
}

/* The agent has been told that the recording is finished, so it wraps no more of them. Returns
 * false if a handler may still lead to the agent. */
static bool unwrap_handlers(const struct departure *departure)
{
    const struct exec_state *exec = departure->process->exec;
    const struct agent_header *header = agent_blob_header();
    uint64_t handlers[SIGNAL_COUNT + 1];
    struct tracee tracee;
    if (!exec->settings.wraps_signals)
        return true;
    if (!remote_syscall_stop_any(departure->process->pid, departure->freeze.sandbox, &tracee))
        return false;

    struct remote *remote = &tracee.remote;
    bool ready = tracee_begin_syscalls(&tracee, NULL) &&
                 procfs_peek(remote->memory, exec->agent_address + header->program_handlers,
                             handlers, sizeof handlers);
    for (uint64_t number = 1; ready && number <= SIGNAL_COUNT; number++) {
        struct kernel_sigaction action = {0};
        uint64_t scratch = handlers[number] ? tracee_scratch(&tracee, &action, sizeof action) : 0;
        if (!scratch)
            continue;
        ready =
            remote_syscall(remote, SYS_rt_sigaction, number, 0, scratch, sizeof action.mask) == 0 &&
            procfs_peek(remote->memory, scratch, &action, sizeof action);
        if (action.handler != exec->agent_address + header->signal_entry)
            continue;
        action.handler = handlers[number];
        action.mask &= exec->settings.ticks ? ~TICK_SIGNAL_BIT : UINT64_MAX;
        ready = remote_syscall(remote, SYS_rt_sigaction, number,
                               tracee_scratch(&tracee, &action, sizeof action), 0,
                               sizeof action.mask) == 0;
    }
    tracee_release(&tracee);
    return ready;
}

/* With --instructions a thread seldom leaves the stubs, until the code that leads there is gone. */
static bool is_ours(const struct departure *departure, struct stack_frame frame)
{
    const struct process_record *process = departure->process;
    const struct mapping *mapping = mappings_locate(process->mappings, frame.pc).mapping;
    if (mapping && frame.pc >= mapping->stubs_start && frame.pc < mapping->stubs_end)
        return departure->restored || !process->exec->run->options.instructions;
    /* A handler may also be about to return to the detour behind the signal trampoline. */
    return exec_is_in_agent(process->exec, frame.pc) ||
           (!departure->restored && rewrite_patch_at(mapping, frame.pc) &&
            (frame.interrupted ||
             freeze_is_syscall(departure->memory, frame.pc - cpu_syscall_bytes)));
}

static bool is_outside(struct tracee *tracee, void *self)
{
    const struct departure *departure = self;
    const cpu_registers_t *registers = &tracee->registers;
    cpu_registers_t own;
    tracee_program_registers(tracee, &own);
    /* Between the hooks around a clone, the spare register points into the agent. */
    if (is_ours(departure, (struct stack_frame){cpu_pc(&own), 0, true}) ||
        (!departure->restored &&
         (freeze_nears_watched_syscall(tracee, departure->memory) ||
          (exec_is_in_agent(departure->process->exec, cpu_spare(registers)) &&
           freeze_follows_syscall(tracee, departure->memory)))))
        return false;
    g_autoptr(GArray) frames = unwinder_stack(departure->unwinder, tracee);
    for (guint i = 1; i < frames->len; i++)
        if (is_ours(departure, g_array_index(frames, struct stack_frame, i)))
            return false;
    return true;
}

/* A runtime's adapter goes on calling the agent until it notices, so then the agent stays, idle. */
static void reset_threads(const struct departure *departure, GArray *tracees)
{
    const struct exec_state *exec = departure->process->exec;
    const struct agent_header *header = agent_blob_header();
    procfs_poke(departure->memory, exec->agent_address + header->detached, &(bool){true},
                sizeof(bool));
    for (guint i = 0; i < tracees->len; i++) {
        struct tracee *tracee = freeze_thread_at(tracees, i);
        cpu_set_thread_record(&tracee->registers,
                              exec->runtime ? exec->agent_address + header->idle_thread : 0);
        tracee_store_registers(tracee);
    }
}

/* An adapter lets go soon after the recording has finished, unless the program is held up. */
static void await_adapter(const struct process_record *process)
{
    const struct segment *segment = process->exec->reader.segment;
    for (int ms = 0; ms < 500 && segment_load(segment->hold) && procfs_is_alive(process->pid); ms++)
        g_usleep(1000);
}

static void unmap(const struct departure *departure, const GArray *runs)
{
    const struct process_record *process = departure->process;
    const struct exec_state *exec = process->exec;
    struct tracee tracee;
    if (!remote_syscall_stop_any(process->pid, departure->freeze.sandbox, &tracee))
        return;
    struct remote *remote = &tracee.remote;
    if (tracee_begin_syscalls(&tracee, NULL)) {
        for (guint i = 0; i < process->mappings->len; i++) {
            const struct mapping *mapping = &g_array_index(process->mappings, struct mapping, i);
            if (mapping->stubs_start)
                remote_syscall(remote, SYS_munmap, mapping->stubs_start,
                               mapping->stubs_end - mapping->stubs_start);
        }
        /* The pages are as in the file again, so the private copies can go. */
        for (guint i = 0; i < runs->len; i++) {
            const struct rewrite_run *run = &g_array_index(runs, struct rewrite_run, i);
            uint64_t end = whole_pages(run->address + run->size);
            if ((tracee.gadget < run->address || tracee.gadget >= end) &&
                !remainder_lies_before(remote->tid, end))
                remote_syscall(remote, SYS_madvise, run->address, run->size, MADV_DONTNEED);
        }
        if (exec->runtime && exec->settings.observer[0])
            remote_syscall(remote, SYS_mmap, exec->reader.address, exec->settings.size,
                           PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, UINT64_MAX);
        else if (!__sync_bool_compare_and_swap(&exec->reader.segment->hold, HOLD_TAKEN, HOLD_LAST))
            remote_syscall(remote, SYS_munmap, exec->reader.address, exec->settings.size);
        if (!exec->runtime)
            remote_syscall(remote, SYS_munmap, exec->agent_address, agent_blob_size());
    }
    tracee_release(&tracee);
}

static bool restore_code(struct departure *departure, const GArray *runs)
{
    const struct process_record *process = departure->process;
    GArray *tracees = freeze_begin(&departure->freeze);
    if (!tracees)
        return false;

    g_autoptr(GArray) vmas = procfs_vmas(freeze_thread_at(tracees, 0)->remote.tid);
    departure->restored = exec_owns(process->exec, vmas) && loader_all_mapped(process, vmas) &&
                          rewrite_commit(runs, freeze_thread_at(tracees, 0)->remote.tid);
    for (guint i = 0; departure->restored && i < process->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(process->mappings, struct mapping, i);
        if (mapping->patches)
            loader_raise_semaphores(mapping, departure->memory, -1);
    }
    /* From now on a new thread keeps its parent's thread record, and an adapter would run on both.
     */
    if (departure->restored && process->exec->runtime && !process->exec->settings.slots_start)
        reset_threads(departure, tracees);
    freeze_end(&departure->freeze, tracees);
    return departure->restored;
}

/* Only a thread itself can change its signal stack. */
static void take_back_tick_stacks(const struct departure *departure, GArray *tracees)
{
    struct exec_state *exec = departure->process->exec;
    for (guint i = 0; exec->settings.ticks && i < tracees->len; i++) {
        struct tracee *tracee = freeze_thread_at(tracees, i);
        uint64_t record = cpu_thread_record(&tracee->registers);
        const struct thread *thread = record - exec->reader.address < exec->settings.size
                                          ? segment_follow(&exec->reader, (struct thread *)record)
                                          : NULL;
        if (thread && thread->tick_stack && tracee_begin_syscalls(tracee, NULL) &&
            remote_syscall(&tracee->remote, SYS_sigaltstack,
                           tracee_scratch(tracee, &thread->displaced_stack,
                                          sizeof thread->displaced_stack)) == 0)
            remote_syscall(&tracee->remote, SYS_munmap, thread->tick_stack, TICK_STACK_BYTES);
        tracee_end_syscalls(tracee);
    }
}

static bool disconnect_threads(struct departure *departure)
{
    tasks_discover(departure->tasks, departure->process->exec);
    stop_ticks(departure);
    GArray *tracees = freeze_begin(&departure->freeze);
    if (tracees) {
        take_back_tick_stacks(departure, tracees);
        reset_threads(departure, tracees);
        freeze_end(&departure->freeze, tracees);
    }
    return tracees;
}

uint64_t detach_process(struct task_table *tasks, struct process_record *process)
{
    await_adapter(process);
    pid_t tid = procfs_live_thread(process->pid);
    g_autofree struct sandbox *sandbox = confinement_from_agent(process->exec, tid);
    struct departure departure = {.tasks = tasks,
                                  .process = process,
                                  .unwinder = unwinder_new(process->pid),
                                  .memory = procfs_open_memory(tid),
                                  .freeze = {process->pid, sandbox, is_outside, &departure, 0, 0}};
    struct remote remote = remote_syscall_target(process->pid, departure.memory, sandbox);
    g_autoptr(GArray) vmas = procfs_vmas(process->pid);

    if (departure.memory >= 0 && exec_owns(process->exec, vmas)) {
        loader_drop_unmapped(process, vmas, &remote);
        g_autoptr(GArray) runs =
            rewrite_prepare(process->mappings, departure.memory, REWRITE_RESTORE);
        if (unwrap_handlers(&departure) && restore_code(&departure, runs) &&
            disconnect_threads(&departure))
            unmap(&departure, runs);
        else if (procfs_is_alive(procfs_live_thread(process->pid)))
            notes_add(process->exec->run->notes,
                      departure.restored ? "Process %d has its code back, but a thread was "
                                           "still in calltime's, so that stays mapped."
                                         : "Process %d could not be given its code back. It "
                                           "runs on with the hooks in place.",
                      process->pid);
    }
    unwinder_free(departure.unwinder);
    if (departure.memory >= 0)
        close(departure.memory);
    return (uint64_t)departure.freeze.longest_ns;
}
