/*
 * A new thread or process starts with its parent's record, so it must run no stub until it has
 * its own. The parent prepares the child's record, blocks signals, and passes a note in a register
 * that no form of clone reads. Both sides undo this straight after the system call.
 */
#include "agent/tasks/clone.h"

#include <linux/prctl.h>
#include <linux/sched.h>
#include <signal.h>
#include <time.h>

#include "agent/calls/calls.h"
#include "agent/calls/parking.h"
#include "agent/calls/stacks.h"
#include "agent/tasks/requests.h"
#include "agent/tasks/seccomp.h"
#include "agent/tasks/signals.h"
#include "agent/tasks/threads.h"
#include "agent/tasks/ticks.h"

enum {
    NOTES = 256,
    MAX_UNHARVESTED = 256,
    MAX_HARVEST_WAIT_MS = 100
};

/* A note is taken until the child has read it. */
static struct clone_note notes[NOTES];
static bool note_taken[NOTES];
/* By these hooks.S knows the return from a clone. */
const void *const clone_notes_start = notes, *const clone_notes_end = notes + NOTES;

static struct clone_note *take_note(void)
{
    for (;; system_call(SYS_sched_yield))
        for (size_t i = 0; i < NOTES; i++)
            if (!note_taken[i] && !__atomic_exchange_n(&note_taken[i], true, __ATOMIC_ACQUIRE))
                return &notes[i];
}

bool clone_is_syscall(uint32_t number)
{
    return number == SYS_clone || number == SYS_clone3 ||
           SYSCALL_IS_IN(number, ARCH_FORK_CALLS ARCH_VFORK_CALLS);
}

/* What any form of clone asks for. */
static struct clone_args arguments_of(const struct registers *registers)
{
    uint64_t first = *registers_syscall_argument(registers, 0),
             second = *registers_syscall_argument(registers, 1);
    struct clone_args given = {0};
    switch (registers_syscall_number(registers)) {
    case SYS_clone:
        return (struct clone_args){.flags = first,
                                   .stack = second,
                                   .parent_tid = *registers_syscall_argument(registers, 2),
                                   .child_tid = *registers_syscall_argument(registers, 3)};
    case SYS_clone3:
        /* Programs probe for clone3 with arguments that it rejects. */
        if (first < PAGE_BYTES || second < CLONE_ARGS_SIZE_VER0)
            return (struct clone_args){.stack = 1};
        memcpy(&given, (const void *)first, CLONE_ARGS_SIZE_VER0);
        return given;
    default:
        if (SYSCALL_IS_IN(registers_syscall_number(registers), ARCH_VFORK_CALLS))
            given.flags = CLONE_VM | CLONE_VFORK;
        return given;
    }
}

/* Where the kernel will store the child's id before the child runs, or NULL. */
static const int32_t *id_place(const struct clone_args *arguments)
{
    if (arguments->flags & CLONE_CHILD_SETTID)
        return (const int32_t *)arguments->child_tid;
    return arguments->flags & CLONE_PARENT_SETTID && arguments->flags & CLONE_VM
               ? (const int32_t *)arguments->parent_tid
               : NULL;
}

static struct thread *prepare_child(struct thread *parent, uint64_t flags, bool same_stack)
{
    if (flags & CLONE_THREAD) {
        parent->process->has_threads = true;
        return threads_prepare(parent->process);
    }
    struct thread *child = threads_prepare(threads_new_process(parent->process));
    if (!child)
        return NULL;
    child->process->borrows_memory = flags & CLONE_VM;
    child->interpreter_frames = parent->interpreter_frames;
    child->runtime_name = parent->runtime_name;
    child->signal_stack = parent->signal_stack;
    child->signal_stack_size = parent->signal_stack_size;
    if (!(flags & CLONE_VM)) {
        child->tick_stack = parent->tick_stack;
        child->displaced_stack = parent->displaced_stack;
    }
    if (same_stack)
        stacks_copy(child, parent);
    return child;
}

/* A program that starts threads faster than they are harvested is slowed, so memory stays flat. */
static void await_harvest(void)
{
    static const struct timespec pause = {.tv_nsec = 1000000};
    struct patience patience = {0};
    for (int ms = 0;
         ms < MAX_HARVEST_WAIT_MS && !agent_finished() &&
         __atomic_load_n(&agent.segment->unharvested_threads, __ATOMIC_RELAXED) > MAX_UNHARVESTED &&
         requests_recorder_lives(&patience, 1);
         ms++)
        system_call(SYS_nanosleep, &pause);
}

void clone_before(struct thread *parent, struct registers *registers, bool measure)
{
    uint64_t since = clock_begin_own_work(parent);
    struct clone_args arguments = arguments_of(registers);
    struct clone_note *own = &parent->clone;
    *own = (struct clone_note){.spare_register = *registers_spare(registers),
                               .flags = arguments.flags,
                               .signal_mask = signals_block(parent),
                               .id = id_place(&arguments),
                               .parking_locked = measure && !(arguments.flags & CLONE_VM),
                               .number = registers_syscall_number(registers),
                               .parent_tid = parent->tid};
    await_harvest();
    if (measure && !agent_finished())
        own->child = prepare_child(parent, arguments.flags, !arguments.stack);
    if (own->child && !(arguments.flags & CLONE_THREAD) && !parent->process->has_own_ids)
        own->new_process = own->child->process;
    if (own->parking_locked)
        parking_lock();

    struct clone_note *note = take_note();
    *note = *own;
    *registers_spare(registers) = (uint64_t)note;
    clock_end_own_work(parent, since);
}

static void begin_process(struct process *process)
{
    /* A parent that is outside the child's PID namespace has no id there. */
    process->has_own_ids = process->parent->has_own_ids || system_call(SYS_getppid) == 0;
    if (!process->borrows_memory)
        threads_own_process = process;
    /* Under Yama the recorder may follow an exec only by this leave, once the parent has gone. */
    if (!process->has_own_ids)
        system_call(SYS_prctl, PR_SET_PTRACER, agent.settings.recorder_pid);
}

static void begin_child(const struct clone_note *note)
{
    if (!(note->flags & CLONE_VM)) {
        memset(note_taken, 0, sizeof note_taken);
        seccomp_after_fork();
        ticks_after_fork();
    }
    if (!(note->flags & CLONE_THREAD) && note->child)
        begin_process(note->child->process);
    threads_begin(note->child, note->id);
}

struct clone_note clone_after(struct registers *registers)
{
    size_t index = (size_t)((struct clone_note *)*registers_spare(registers) - notes);
    int64_t result = registers_syscall_result(registers);
    agent_assert(index < NOTES);

    /* A child that shares our memory may have read its note already, and another taken it. */
    struct clone_note note = result == 0 ? notes[index] : agent_thread()->clone;
    if (result <= 0 || !(note.flags & CLONE_VM))
        publish(note_taken[index], false);
    if (result > 0 && note.new_process)
        publish(note.new_process->pid_for_parent, (int32_t)result);
    if (note.parking_locked)
        parking_unlock();
    if (result == 0)
        begin_child(&note);
    else if (result < 0 && note.child)
        publish(note.child->state, THREAD_ENDED);
    *registers_spare(registers) = note.spare_register;
    return note;
}
