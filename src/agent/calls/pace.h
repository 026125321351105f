/*
 * How fast the processor is running just now.
 *
 * A runtime's events can cost several times as much as the methods that raise them, and that cost
 * is calibrated only once. But the same code takes up to twice as long while the other hardware
 * thread of its core is busy, and clock rates change too. So the agent times a fixed piece of work,
 * the *gauge*, during each calibration and once in every few thousand calls. The *pace* is that
 * time relative to the one in the settings. Costs are stated at a pace of PACE_ONE, and the
 * estimator scales those of each function by the mean pace of its calls.
 */
#pragma once

#include "agent/agent.h"

/* The gauge takes about as long as fifty untimed calls. */
enum {
    PACE_CALLS = 4096
};

uint32_t pace_time_gauge(void);
/* PACE_ONE if no gauge has been timed for the settings. */
uint32_t pace_now(void);
void pace_sample(struct thread *thread, struct latencies *latencies);

/* For each managed call that reaches the agent's slow path, which stands for `weight` calls. */
ALWAYS_INLINE void pace_count(struct thread *thread, const struct node *node, uint32_t weight)
{
    thread->unpaced_calls += weight;
    if (unlikely(thread->unpaced_calls >= PACE_CALLS))
        pace_sample(thread, node->latencies);
}
