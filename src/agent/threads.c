#include "agent/threads.h"

#include <asm/prctl.h>
#include <linux/prctl.h>

#include "agent/calls.h"
#include "agent/ticks.h"
#include "arch/guest.h"

static struct frame idle_frames[2] = {{.sp = INT64_MAX}};

struct thread thread_idle = {
    .lane = {.current = LANE_IDLE,
             .top = idle_frames,
             .limit = idle_frames,
             .shortcuts = no_shortcuts,
             .thread = &thread_idle},
    .state = THREAD_OFF,
};

static struct thread *take_slot(void)
{
    for (uint64_t i = 0; i < SLOT_COUNT; i++)
        if (!agent.segment->slot_taken[i] &&
            !__atomic_exchange_n(&agent.segment->slot_taken[i], true, __ATOMIC_ACQUIRE))
            return (void *)((char *)agent.segment + agent.settings.slots_start + i * SLOT_BYTES);
    agent_report_loss(LOSS_MEMORY);
    return NULL;
}

struct thread *threads_new_idle(void)
{
    if (!agent.settings.slots_start)
        return &thread_idle;
    struct thread *thread = take_slot();
    *thread = thread_idle;
    thread->lane.thread = thread;
    return thread;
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
    thread->lane.blocks = blocks;
    if (!lane_init(&thread->lane, thread))
        return NULL;
    thread->process = process;
    thread->tick_timer = thread->retry_timer = -1;
    thread->lane.span_start_ns = clock_now();

    thread->next_new = __atomic_load_n(&agent.segment->new_threads, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&agent.segment->new_threads, &thread->next_new, thread,
                                        true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        ;
    return thread;
}

void threads_set_gs(const struct thread *thread)
{
    if (agent.settings.has_wrgsbase)
        __asm__ volatile("wrgsbase %0" : : "r"(thread) : "memory");
    else
        system_call(SYS_arch_prctl, ARCH_SET_GS, thread);
}

void threads_read_name(struct thread *thread)
{
    if (!agent.confined)
        system_call(SYS_prctl, PR_GET_NAME, thread->name);
}

void threads_begin(struct thread *thread)
{
    if (!thread) {
        threads_set_gs(agent.idle);
        return;
    }
    thread->tid = (int32_t)system_call(SYS_gettid);
    if (!thread->process->pid)
        thread->process->pid = (int32_t)system_call(SYS_getpid);
    threads_read_name(thread);
    threads_set_gs(thread);
    ticks_start(thread);
    clock_start(thread);
    publish(thread->state, THREAD_RUNNING);
}

void threads_end(struct thread *thread)
{
    struct lane *lane = &thread->lane;
    lane_mark(thread, 1);
    lane_abandon_inner(thread);
    calls_close_above(lane, lane->frames);
    clock_pause(lane);
    if (agent.observer)
        observe_thread_end(lane);
    threads_read_name(thread);
    ticks_stop(thread);
    threads_set_gs(agent.idle);
    __atomic_add_fetch(&agent.segment->unharvested_threads, 1, __ATOMIC_RELAXED);
    publish(thread->state, THREAD_ENDED);
}
