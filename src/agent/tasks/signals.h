/* Keeps the program's signal handlers from seeing, or disturbing, calltime's work. */
#pragma once

#include <signal.h>

#include "agent/agent.h"

#pragma GCC visibility push(hidden)
/* The two values of a thread's `way_out`. */
void hook_way_out(void);
void hook_way_out_signalled(void);
#pragma GCC visibility pop

/* Stands in for the handlers that a running program already has. */
void signals_wrap_all(void);
/* Around an rt_sigaction, with signals blocked. The first may change the call's arguments. */
void signals_before_sigaction(struct thread *thread, struct registers *registers);
void signals_after_sigaction(const struct thread *thread, const struct registers *registers);

/* Blocks all signals, and returns the program's mask. A signal that was put off stays pending. */
uint64_t signals_block(struct thread *thread);
void signals_set_mask(uint64_t mask);

/*
 * For work on a record outside the hooks that mark it themselves. Returns false if the thread is
 * not measured, or is in a handler that could not be put off.
 */
ALWAYS_INLINE bool signals_hold(struct thread *thread)
{
    if (unlikely(thread->busy))
        return false;
    thread->busy = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

ALWAYS_INLINE void signals_release(struct thread *thread)
{
    publish(thread->busy, false);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (unlikely(thread->way_out != (uint64_t)hook_way_out))
        signals_set_mask(signals_block(thread));
}
