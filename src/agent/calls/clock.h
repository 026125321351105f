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
void clock_end_long_span(struct thread *thread, uint64_t now);

ALWAYS_INLINE uint64_t clock_now(void)
{
    if (unlikely(!agent.settings.clock.multiplier))
        return clock_read_monotonic();
    return clock_scale_ns(&agent.settings.clock, guest_ticks());
}

ALWAYS_INLINE void clock_end_span(struct thread *thread)
{
    uint64_t now = clock_now();
    uint64_t span = now - thread->span_start_ns;
    if (unlikely(thread->managed_calls != thread->managed_before_span)) {
        thread->cost += (thread->managed_calls - thread->managed_before_span) *
                        agent.settings.managed_costs.untimed;
        thread->managed_before_span = thread->managed_calls;
    }
    if (unlikely(span >= CLOCK_LONG_SPAN_NS || thread->stolen_ns)) {
        clock_end_long_span(thread, now);
        return;
    }
    thread->span_start_ns = now;
    thread->owner->wall_ns += span;
    thread->elapsed_ns += span;
}

/* Around work of ours that does not block, to leave it out. They nest. */
uint64_t clock_begin_own_work(struct thread *thread);
void clock_end_own_work(struct thread *thread, uint64_t since);
/* Leaves out all of the current span. */
void clock_skip_span(struct thread *thread);
/* Around work of ours that blocks. */
void clock_pause(struct thread *thread);
void clock_restart(struct thread *thread);
/* For a program that may read no clock any more: the recorder's own readings stand in. */
void clock_freeze(void);
/* Starts a thread's clocks. */
void clock_start(struct thread *thread);
