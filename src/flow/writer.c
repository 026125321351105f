/*
 * The writing end of flow's ring. This file alone is part of the agent. A program that outruns the
 * reader waits for it.
 */
#include "agent/observer.h"
#include "segment/flow.h"

static bool is_abandoned(const struct flow_ring *ring)
{
    return __atomic_load_n(&ring->abandoned, __ATOMIC_RELAXED);
}

/*
 * Room is awaited before a place is taken, since a place that a signal handler leaves unfilled
 * would hold up the reader. A quarter of the ring is the margin for other threads that do the same.
 */
static bool has_room(const void *shared)
{
    const struct flow_ring *ring = shared;
    return is_abandoned(ring) ||
           (int64_t)(__atomic_load_n(&ring->written, __ATOMIC_RELAXED) -
                     __atomic_load_n(&ring->read, __ATOMIC_ACQUIRE)) < FLOW_EVENTS / 4 * 3;
}

static void write_to_ring(enum flow_kind kind, const struct announcement *from)
{
    struct flow_ring *ring = observer_memory();
    if (observer_finished() || !(has_room(ring) || observer_await(has_room, ring)) ||
        is_abandoned(ring))
        return;
    uint64_t position = __atomic_fetch_add(&ring->written, 1, __ATOMIC_RELAXED);
    struct flow_event *event = &ring->events[position % FLOW_EVENTS];
    event->timestamp_ns = from->clocks.timestamp_ns;
    event->wall_ns = from->clocks.wall_ns;
    event->cpu_ns = from->clocks.cpu_ns;
    event->callees_ns = from->callees_ns;
    event->function = from->function;
    event->depth = from->depth;
    event->pid = from->pid;
    event->tid = from->tid;
    event->kind = (uint8_t)kind;
    __atomic_store_n(&event->sequence, position + 1, __ATOMIC_RELEASE);
}

static void write_event(const struct observation *observation, enum flow_kind kind,
                        uint32_t function)
{
    write_to_ring(kind, &(struct announcement){.function = function,
                                               .pid = observation->pid,
                                               .tid = observation->tid,
                                               .clocks = observer_clocks()});
}

static uint64_t announce(const struct announcement *announcement)
{
    static const enum flow_kind kinds[] = {[ANNOUNCE_ENTER] = FLOW_ENTER,
                                           [ANNOUNCE_RETURN] = FLOW_RETURN,
                                           [ANNOUNCE_RESUME] = FLOW_RESUME,
                                           [ANNOUNCE_SUSPEND] = FLOW_SUSPEND};
    uint64_t since = has_room(observer_memory()) ? 0 : observer_timestamp();
    write_to_ring(kinds[announcement->kind], announcement);
    return since ? observer_timestamp() - since : 0;
}

static void enter(const struct observation *observation, uint32_t function)
{
    write_event(observation, FLOW_ENTER, function);
}

static void leave(const struct observation *observation, uint32_t function)
{
    write_event(observation, FLOW_RETURN, function);
}

static void suspend(const struct observation *observation, uint32_t function)
{
    write_event(observation, FLOW_SUSPEND, function);
}

static void resume(const struct observation *observation, uint32_t function)
{
    write_event(observation, FLOW_RESUME, function);
}

static void thread_end(const struct observation *observation)
{
    write_event(observation, FLOW_THREAD_END, 0);
}

DEFINE_OBSERVER(flow) = {
    .name = "flow",
    .enter = enter,
    .leave = leave,
    .suspend = suspend,
    .resume = resume,
    .announce = announce,
    .thread_end = thread_end,
};
