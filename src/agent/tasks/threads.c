#include "agent/tasks/threads.h"

#include <linux/prctl.h>

#include "agent/calls/calls.h"
#include "agent/calls/table.h"
#include "agent/tasks/seccomp.h"
#include "agent/tasks/signals.h"
#include "agent/tasks/ticks.h"

static struct frame idle_frame = {.sp = INT64_MAX, .row = edge_cache_no_row};

/* Its stubs find no edge, and its hooks return at once, so any number of threads can share it. */
struct thread thread_idle = {
    .top = &idle_frame,
    .busy = true,
    .way_out = (uint64_t)hook_way_out,
    .self = &thread_idle,
    .state = THREAD_OFF,
};

struct process *threads_own_process;

static struct thread *take_slot(void)
{
    const struct settings *settings = &agent.settings;
    for (uint64_t i = 0, at = settings->slots_start; at < settings->size;
         i++, at += settings->slot_bytes)
        if (!agent.segment->slot_taken[i] &&
            !__atomic_exchange_n(&agent.segment->slot_taken[i], true, __ATOMIC_ACQUIRE))
            return (void *)((char *)agent.segment + at);
    agent_report_loss(LOSS_MEMORY);
    return NULL;
}

struct thread *threads_new_idle(void)
{
    if (!agent.settings.slots_start)
        return &thread_idle;
    struct thread *thread = take_slot();
    *thread = thread_idle;
    thread->self = thread;
    return thread;
}

bool threads_init(struct thread *thread, struct process *process)
{
    thread->self = thread;
    thread->way_out = (uint64_t)hook_way_out;
    thread->random = agent_offset(thread) | 1;
    thread->process = process;
    thread->tick_timer = -1;
    thread->span_start_ns = clock_now();
    return table_init(thread) && (thread->owner = thread->root = tree_new_root(thread)) &&
           frames_init(thread);
}

struct process *threads_new_process(struct process *parent)
{
    struct process *process = memory_take_for_good(sizeof *process);
    if (process)
        process->parent = parent;
    return process;
}

struct thread *threads_prepare(struct process *process)
{
    struct block *blocks = NULL;
    if (!process)
        return NULL;
    struct thread *thread =
        agent.settings.slots_start ? take_slot() : memory_take_block(&blocks, sizeof *thread);
    if (!thread)
        return NULL;
    thread->blocks = blocks;
    if (!threads_init(thread, process))
        return NULL;

    thread->next_new = __atomic_load_n(&agent.segment->new_threads, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&agent.segment->new_threads, &thread->next_new, thread,
                                        true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        ;
    return thread;
}

void threads_switch_to(const struct thread *thread)
{
    if (agent.settings.sets_thread_directly ||
        seccomp_allows(GUEST_SET_THREAD_CALL, GUEST_SET_THREAD_OPTION))
        guest_set_thread(thread, agent.settings.sets_thread_directly);
}

void threads_read_name(struct thread *thread)
{
    system_call(SYS_prctl, PR_GET_NAME, thread->name);
}

void threads_begin(struct thread *thread, const int32_t *id)
{
    if (!thread) {
        threads_switch_to(agent.idle);
        return;
    }
    thread->tid = (int32_t)system_call(SYS_gettid);
    /* A seccomp filter may forbid asking. A process that was forked has its first thread's id. */
    if (thread->tid < 0 && (uintptr_t)id >= PAGE_BYTES)
        thread->tid = *id;
    if (!thread->process->pid)
        publish(thread->process->pid,
                thread->process->parent ? thread->tid : (int32_t)system_call(SYS_getpid));
    threads_read_name(thread);
    threads_switch_to(thread);
    ticks_start(thread);
    clock_start(thread);
    publish(thread->state, THREAD_RUNNING);
}

void threads_end(struct thread *thread)
{
    calls_close_above(thread, thread->frames);
    clock_pause(thread);
    if (agent.observer) {
        struct observation observation = calls_observation(thread, NULL);
        agent.observer->thread_end(&observation);
    }
    threads_read_name(thread);
    ticks_stop(thread);
    threads_switch_to(agent.idle);
    /* A signal that was put off is queued to this thread, and would end with it. */
    signals_release(thread);
    __atomic_add_fetch(&agent.segment->unharvested_threads, 1, __ATOMIC_RELAXED);
    publish(thread->state, THREAD_ENDED);
}
