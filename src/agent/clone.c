/*
 * A new thread or process starts with its parent's %gs base, so it must run no hook until it has
 * its own. The parent prepares the child's record, blocks signals, and passes a note in %r9, which
 * no form of clone reads. Both sides undo this straight after the system call.
 */
#include "agent/clone.h"

#include <linux/prctl.h>
#include <linux/sched.h>
#include <signal.h>
#include <time.h>

#include "agent/calls.h"
#include "agent/parking.h"
#include "agent/requests.h"
#include "agent/stacks.h"
#include "agent/threads.h"
#include "arch/guest.h"

enum {
    NOTES = 256,
    MAX_UNHARVESTED = 256,
    MAX_HARVEST_WAIT_MS = 100
};

/* A note is taken until the child has read it. */
static struct birth notes[NOTES];
static bool note_taken[NOTES];

static struct birth *take_note(void)
{
    for (;; system_call(SYS_sched_yield))
        for (size_t i = 0; i < NOTES; i++)
            if (!note_taken[i] && !__atomic_exchange_n(&note_taken[i], true, __ATOMIC_ACQUIRE))
                return &notes[i];
}

static uint64_t clone_flags(const struct registers *registers)
{
    switch ((uint32_t)registers->rax) {
    case SYS_clone:
        return registers->rdi;
    case SYS_clone3:
        /* Programs probe for clone3 with arguments that it rejects. */
        return registers->rdi >= PAGE_BYTES && registers->rsi >= CLONE_ARGS_SIZE_VER0
                   ? ((const struct clone_args *)registers->rdi)->flags
                   : 0;
    case SYS_vfork:
        return CLONE_VM | CLONE_VFORK;
    default:
        return 0;
    }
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
    child->signal_stack = parent->signal_stack;
    child->signal_stack_size = parent->signal_stack_size;
    for (const struct lane *lane = &parent->lane; lane && same_stack; lane = lane->inner)
        stacks_copy(&child->lane, lane);
    child->lane.current = (uintptr_t)lane_node(&child->lane);
    return child;
}

static bool keeps_stack(const struct registers *registers)
{
    if ((uint32_t)registers->rax == SYS_clone3)
        return clone_flags(registers) && !((const struct clone_args *)registers->rdi)->stack;
    return (uint32_t)registers->rax != SYS_clone || !registers->rsi;
}

/* A program that starts threads faster than they are harvested is slowed, so memory stays flat. */
static void await_harvest(void)
{
    static const struct timespec pause = {.tv_nsec = 1000000};
    struct patience patience = {0};
    for (int ms = 0;
         ms < MAX_HARVEST_WAIT_MS && !agent.confined && !agent_finished() &&
         __atomic_load_n(&agent.segment->unharvested_threads, __ATOMIC_RELAXED) > MAX_UNHARVESTED &&
         requests_recorder_lives(&patience, 1);
         ms++)
        system_call(SYS_nanosleep, &pause);
}

void clone_before(struct thread *parent, struct registers *registers)
{
    struct birth *birth = &parent->birth;
    uint64_t all = UINT64_MAX, mask, since = clock_begin_own_work(&parent->lane);
    bool in_hook = (parent->lane.current & HOOK_DEPTH_MASK) > (parent->muted != 0);

    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    *birth = (struct birth){registers->r9, clone_flags(registers), mask, NULL, false};
    await_harvest();
    if (!agent_finished())
        birth->child = prepare_child(parent, birth->clone_flags, keeps_stack(registers));
    birth->parking_locked = !(birth->clone_flags & CLONE_VM) && !in_hook;
    if (birth->parking_locked)
        parking_lock();

    struct birth *note = take_note();
    *note = *birth;
    registers->r9 = (uint64_t)note;
    clock_end_own_work(&parent->lane, since);
}

static void begin_child(const struct birth *birth)
{
    if (!(birth->clone_flags & CLONE_VM))
        memset(note_taken, 0, sizeof note_taken);
    /* Under Yama the collector may follow an exec only by this leave, once the parent has gone. */
    if (!(birth->clone_flags & CLONE_THREAD) && birth->child && !agent.confined)
        system_call(SYS_prctl, PR_SET_PTRACER, agent.settings.recorder_pid);
    threads_begin(birth->child);
}

bool clone_after(struct registers *registers)
{
    size_t index = (registers->r9 - (uint64_t)notes) / sizeof *notes;
    if (index >= NOTES)
        return false;

    bool is_child = registers->rax == 0, failed = (int64_t)registers->rax < 0;
    struct birth birth = is_child ? notes[index] : agent_thread()->birth;
    if (is_child || failed || !(birth.clone_flags & CLONE_VM))
        publish(note_taken[index], false);
    if (birth.parking_locked)
        parking_unlock();
    if (is_child)
        begin_child(&birth);
    else if (failed && birth.child)
        publish(birth.child->state, THREAD_ENDED);
    registers->r9 = birth.r9;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &birth.signal_mask, 0, sizeof birth.signal_mask);
    return true;
}
