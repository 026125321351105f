/*
 * Time. Wall time is read at each timed event. The CPU clock costs a system call, so it is read
 * only after a span long enough to hide a stay off the processor.
 */
#pragma once

#include "agent/agent.h"

/* Blocking and being woken take longer than this. */
enum {
    CLOCK_LONG_SPAN_NS = 3000
};

uint64_t clock_read(int clock);
uint64_t clock_read_monotonic(void);
void clock_end_long_span(struct lane *lane, uint64_t now);

ALWAYS_INLINE uint64_t clock_now(void)
{
    if (unlikely(!agent.settings.clock.multiplier))
        return clock_read_monotonic();
    return clock_scale_ns(&agent.settings.clock, __builtin_ia32_rdtsc());
}

ALWAYS_INLINE void clock_end_span(struct lane *lane)
{
    uint64_t now = clock_now();
    uint64_t span = now - lane->span_start_ns;
    if (unlikely(lane->untimed_calls != lane->untimed_before_span)) {
        lane->owner->flags |= NODE_MIXED;
        lane->cost += (lane->untimed_calls - lane->untimed_before_span) * agent.costs.untimed;
        lane->untimed_before_span = lane->untimed_calls;
    }
    if (unlikely(span >= CLOCK_LONG_SPAN_NS || lane->stolen_ns)) {
        clock_end_long_span(lane, now);
        return;
    }
    lane->span_start_ns = now;
    lane->owner->wall_ns += span;
    lane->elapsed_ns += span;
}

/* Leaves time out of the current span. One instruction, so a signal handler may do it too. */
ALWAYS_INLINE void clock_steal(struct lane *lane, uint64_t ns)
{
    __asm__ volatile("addq %1, %0" : "+m"(lane->stolen_ns) : "r"(ns));
}

/* Around work of ours that does not block, to leave it out. They nest. */
uint64_t clock_begin_own_work(struct lane *lane);
void clock_end_own_work(struct lane *lane, uint64_t since);
/* Leaves out all of the current span. */
void clock_skip_span(struct lane *lane);
/* Around work of ours that blocks. */
void clock_pause(struct lane *lane);
void clock_restart(struct lane *lane);
/* Starts a thread's clocks. */
void clock_start(struct thread *thread);
