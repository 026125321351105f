/*
 * A blocked thread is never stopped, so its system call is not disturbed: the kernel tells its
 * stack pointer and its pc, and its stack stands still. That stack is walked once, however long it
 * blocks.
 */
#include "record/sampling/observe.h"

#include <sched.h>
#include <stdlib.h>

#include "process/peek.h"
#include "process/procfs.h"
#include "sample/punctual.h"

enum {
    /* A walk can fail for a library that is too new to be known, or whose symbols are still being
     * read. A long wait then gets another. */
    RETRY_NS = 30000000,
    /* Polls are never this far apart unless calltime was kept from running. */
    LATE_NS = 35000000,
    /* Where the program keeps every processor busy, moving out of its way gains nothing. */
    PREEMPTIONS_PER_MOVE = 4
};

static uint32_t context_of(struct observer *observer, struct followed_thread *thread,
                           const struct stacks_sample *sample)
{
    struct followed *followed = observer->followed;
    bool whole = observer->was_whole =
        stacks_walk(thread->process->program, sample, observer->frames);
    return tree_context(followed->tree, followed_row(followed, thread), observer->frames, whole);
}

static uint32_t placeholder_context(struct observer *observer, struct followed_thread *thread,
                                    const char *name)
{
    struct followed *followed = observer->followed;
    named_frames_add(g_array_set_size(observer->frames, 0),
                     stacks_placeholder(followed->stacks, name));
    return tree_context(followed->tree, followed_row(followed, thread), observer->frames, true);
}

struct draining {
    struct observer *observer;
    bool from_stops;
};

void observe_event(void *self, const struct sample_event *event)
{
    discovery_take_event(((const struct draining *)self)->observer->discovery, event);
}

static void take_sample(void *self, const struct sample *sample)
{
    const struct draining *draining = self;
    struct observer *observer = draining->observer;
    if (sample->pid <= 0 || sample->tid <= 0)
        return;
    struct followed_thread *thread =
        discovery_take_sample(observer->discovery, sample, draining->from_stops);
    if (observer->warming_up || (thread->process->is_stopped_for_samples && !draining->from_stops))
        return;
    /* A thread that is ending or executing a program has no stack of its own any more. */
    bool has_stack =
        sample->registers && (draining->from_stops || !sample->in_kernel || sample->stack_bytes);
    uint32_t context = has_stack
                           ? context_of(observer, thread,
                                        &(struct stacks_sample){sample->tid, sample->registers,
                                                                sample->stack, sample->stack_bytes,
                                                                sample->node, sample->time_ns})
                           : placeholder_context(observer, thread, "<kernel>");
    account_add_cpu(&thread->account, context, sample->cpu_ns, sample->in_kernel);
    tree_add_instruction(observer->followed->tree, context,
                         g_array_index(observer->frames, struct named_frame, 0).address,
                         sample->cpu_ns);
}

void observe_samples(struct observer *observer, struct sample_source *source)
{
    if (source)
        source->drain(source, take_sample,
                      &(struct draining){observer, source == observer->followed->stops});
}

/* /proc/TID/syscall says "running", or has the call's number, its six arguments unless the number
 * is -1, the stack pointer and the pc. vfork keeps its return address in an argument's register. */
static bool parse_place(char *text, struct frame_registers *registers)
{
    uint64_t words[9];
    size_t count = 0;
    while (count < G_N_ELEMENTS(words) && *text && *text != '\n' && *text != 'r')
        words[count++] = strtoull(text, &text, 0);
    if (count < 3)
        return false;
    registers->values[register_sp] = words[count - 2];
    registers->values[register_pc] = words[count - 1];
    registers->known = 1U << register_sp | 1U << register_pc;
    if (count == G_N_ELEMENTS(words))
        frame_registers_set_arguments(registers, words + 1);
    return registers->values[register_pc];
}

/* If the thread wakes while it is being looked at, it is taken to have blocked where it last did.
 */
static void find_where_blocked(struct observer *observer, struct followed_thread *thread)
{
    pid_t tid = thread->scheduling.tid;
    struct frame_registers registers;
    g_autofree char *text = procfs_read(tid, "syscall", NULL);
    if (!text && procfs_is_alive(tid)) {
        thread->blocked_in = placeholder_context(observer, thread, "<unknown code>");
        thread->has_moved = false;
    }
    if (!text || !parse_place(text, &registers))
        return;
    uint64_t sp = registers.values[register_sp];
    struct stacks_sample sample = {
        .tid = tid,
        .registers = &registers,
        .stack = observer->stack,
        .stack_bytes = peek_some(tid, sp, observer->stack, sizeof observer->stack),
        .captured = stacks_capture(thread->process->program, tid, sp),
    };
    if (scheduling_has_run_since_poll(&thread->scheduling))
        return;
    if (!stacks_program_has_code(thread->process->program, registers.values[register_pc]) &&
        !stacks_program_refresh(thread->process->program, tid))
        return;
    thread->blocked_in = context_of(observer, thread, &sample);
    bool may_improve = thread->has_moved || !named_frames_are_read(observer->frames);
    thread->retry_ns = may_improve && !observer->was_whole ? punctual_now() + RETRY_NS : 0;
    thread->has_moved = false;
}

/* A poll stands for the time since the one before, and its errors cancel out while polls are
 * frequent. That of a late one would not. So a wait that has ended meanwhile gets the time that the
 * thread did not run, or half of that if another wait has begun. Returns what is left. */
static uint64_t make_up_for_lateness(struct followed_thread *thread, uint64_t elapsed_ns,
                                     uint64_t ran_ns)
{
    uint64_t idle_ns = elapsed_ns - MIN(ran_ns, elapsed_ns);
    uint64_t left_ns = thread->scheduling.state == THREAD_BLOCKED ? idle_ns / 2 : 0;
    account_add_blocked(&thread->account, thread->blocked_in, idle_ns - left_ns);
    return left_ns;
}

static void poll_thread(G_GNUC_UNUSED void *tid, void *item, void *self)
{
    struct followed_thread *thread = item;
    struct observer *observer = self;
    if ((thread->was_gone = thread->scheduling.state == THREAD_GONE))
        return;
    bool was_waiting = thread->scheduling.state == THREAD_BLOCKED && !thread->has_moved &&
                       thread->blocked_in != PROFILE_NONE;
    uint64_t cpu_ns = thread->scheduling.cpu_ns;
    enum scheduling_state state = scheduling_poll(&thread->scheduling);
    thread->was_gone = state == THREAD_GONE;
    uint64_t now = punctual_now(), elapsed_ns = now - thread->polled_ns;
    thread->polled_ns = now;
    if (state == THREAD_READY && thread->scheduling.has_run)
        observer->preempted = &thread->scheduling;
    thread->has_moved |= thread->scheduling.has_run;
    if (observer->warming_up)
        thread->account.since = followed_moment(thread);
    else if (was_waiting && elapsed_ns > LATE_NS)
        elapsed_ns = make_up_for_lateness(thread, elapsed_ns, thread->scheduling.cpu_ns - cpu_ns);
    if (state != THREAD_BLOCKED || observer->warming_up)
        return;
    if (thread->has_moved || (thread->retry_ns && now > thread->retry_ns))
        find_where_blocked(observer, thread);
    if (thread->blocked_in != PROFILE_NONE)
        account_add_blocked(&thread->account, thread->blocked_in, elapsed_ns);
}

void observe_blocked(struct observer *observer)
{
    observer->preempted = NULL;
    g_hash_table_foreach(observer->followed->threads, poll_thread, observer);
}

void observe_make_way(struct observer *observer)
{
    /* The worker of the stops sees to this by itself. */
    if (observer->preempted && !observer->followed->stops &&
        observer->preemptions++ % PREEMPTIONS_PER_MOVE == 0 &&
        scheduling_processor(observer->preempted) == sched_getcpu())
        punctual_move_away();
}
