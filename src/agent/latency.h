/* Latency histograms, and the decision that a function is too tiny and too hot to time each call.
 */
#pragma once

#include "agent/memory.h"

struct latencies *latency_for(struct lane *lane, uint32_t function);
void latency_judge(struct latencies *latencies);
bool latency_add_octave(struct lane *lane, uint32_t *octave);

/* Timed calls between judgements. */
enum {
    LATENCY_WINDOW = 1024,
    LATENCY_TINY_WINDOW = 64
};

ALWAYS_INLINE void latency_count(struct lane *lane, struct histogram *histogram, uint64_t ns)
{
    unsigned bucket = histogram_bucket(ns);
    uint32_t *octave = &histogram->octaves[bucket / HISTOGRAM_STEPS];
    if (unlikely(!*octave) && !latency_add_octave(lane, octave))
        return;
    ((uint64_t *)memory_at(*octave))[bucket % HISTOGRAM_STEPS]++;
    histogram->sum_ns += ns;
    if (unlikely(ns < histogram->min_ns))
        histogram->min_ns = ns;
    if (unlikely(ns > histogram->max_ns))
        histogram->max_ns = ns;
}

ALWAYS_INLINE void latency_record(struct lane *lane, struct node *newest, uint64_t newest_inclusive,
                                  uint64_t newest_exclusive)
{
    const struct node *node = lane->last_latency.node;
    uint64_t inclusive = lane->last_latency.inclusive_ns,
             exclusive = lane->last_latency.exclusive_ns;
    lane->last_latency = (struct last_latency){newest, newest_inclusive, newest_exclusive};
    if (unlikely(!node))
        return;

    struct latencies *latencies = node->latencies;
    bool outermost = !(node->flags & NODE_RECURSIVE);
    latency_count(lane, &latencies->inclusive, inclusive);
    latency_count(lane, &latencies->exclusive, exclusive);
    latencies->outermost_ns += outermost ? inclusive : 0;
    latencies->window_ns += outermost ? inclusive : exclusive;
    if (unlikely(++latencies->window_calls >= LATENCY_WINDOW))
        latency_judge(latencies);
}
