/* The writing end of the flow ring. A program that outruns the reader waits for it. */
#include <time.h>

#include "agent/clock.h"
#include "agent/observe.h"
#include "agent/requests.h"
#include "agent/system.h"

static bool wait_for_room(const struct flow_ring *ring, uint64_t position)
{
    static const struct timespec pause = {.tv_nsec = 1000000};
    struct patience patience = {0};
    while ((int64_t)(position - __atomic_load_n(&ring->read, __ATOMIC_ACQUIRE)) >= FLOW_EVENTS) {
        system_call(SYS_nanosleep, &pause);
        if (!requests_recorder_lives(&patience, 1))
            return false;
    }
    return true;
}

void flow_write(struct lane *lane, enum flow_kind kind, uint32_t function)
{
    struct flow_ring *ring = observe_region();
    const struct thread *thread = lane->thread;
    /* The stack that a parent opens for its child is not the child's doing. */
    if (thread->state != THREAD_RUNNING || agent_finished())
        return;

    /* Room is awaited before a place is taken, with a margin for others doing the same: a place
     * that a signal handler leaves unfilled would hold up the reader. */
    if (!wait_for_room(ring, __atomic_load_n(&ring->written, __ATOMIC_RELAXED) + FLOW_EVENTS / 4))
        return;
    uint64_t position = __atomic_fetch_add(&ring->written, 1, __ATOMIC_RELAXED);
    struct flow_event *event = &ring->events[position % FLOW_EVENTS];
    event->timestamp_ns = lane->span_start_ns;
    event->wall_ns = lane_net_ns(lane);
    event->cpu_ns = event->wall_ns - (int64_t)lane->off_cpu_ns;
    event->function = function;
    event->pid = thread->process->pid;
    event->tid = thread->tid;
    event->kind = (uint8_t)kind;
    event->level = (uint8_t)lane->level;
    publish(event->sequence, position + 1);
}
