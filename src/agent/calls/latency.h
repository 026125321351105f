/* Latency histograms, and the choice of how many of a function's calls to time. */
#pragma once

#include "agent/calls/memory.h"

struct latencies *latency_for(struct thread *thread, uint32_t function);
void latency_choose_period(const struct thread *thread, struct latencies *latencies);
bool latency_add_octave(struct thread *thread, uint32_t *octave);
/* For a call that has reached `slow_ns`. Returns how many calls it stands for. */
uint32_t latency_keep_slow_call(struct thread *thread, const struct frame *frame,
                                uint64_t inclusive_ns);

enum {
    LATENCY_WINDOW = 16, /* the timed calls between two choices of the period */
    /* A lone timed call finds the agent's code out of the caches and predictors, and seems some
     * 80 ns longer for it. So from this period on, two calls in a row are timed. The first stands
     * only for itself, and warms the way for the second. */
    LATENCY_PAIRED_PERIOD = 16
};

ALWAYS_INLINE void latency_count(struct thread *thread, struct histogram *histogram, uint64_t ns,
                                 uint64_t weight)
{
    unsigned bucket = histogram_bucket(ns);
    uint32_t *octave = &histogram->octaves[bucket / HISTOGRAM_STEPS];
    if (unlikely(!*octave) && !latency_add_octave(thread, octave))
        return;
    ((uint64_t *)agent_at(*octave))[bucket % HISTOGRAM_STEPS] += weight;
    histogram->sum_ns += ns * weight;
    if (unlikely(ns < histogram->min_ns))
        histogram->min_ns = ns;
    if (unlikely(ns > histogram->max_ns))
        histogram->max_ns = ns;
}

/* Keeps the newest latency for later, and enters the one before: see struct last_latency. */
ALWAYS_INLINE void latency_record(struct thread *thread, struct last_latency newest)
{
    struct last_latency call = thread->last_latency;
    thread->last_latency = newest;
    if (unlikely(!call.node))
        return;

    struct latencies *latencies = call.node->latencies;
    bool outermost = !(call.node->flags & NODE_RECURSIVE);
    latency_count(thread, &latencies->inclusive, call.inclusive_ns, call.weight);
    latency_count(thread, &latencies->exclusive, call.exclusive_ns, call.weight);
    latencies->calls += call.weight;
    latencies->outermost_ns += outermost ? call.inclusive_ns * call.weight : 0;
    latencies->window_ns += (outermost ? call.inclusive_ns : call.exclusive_ns) * call.weight;
    if (unlikely(++latencies->window_calls == LATENCY_WINDOW))
        latency_choose_period(thread, latencies);
}
