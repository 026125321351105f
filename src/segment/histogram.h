/*
 * Latency buckets, shared by the agent and the profile. Values below 16 ns have a bucket each;
 * every later power of two is cut into 16, so a bucket's middle is within 3.2% of any value in it.
 */
#pragma once

#include <stdint.h>

enum {
    HISTOGRAM_STEPS = 16,
    HISTOGRAM_OCTAVES = 48, /* up to 2^51 ns, which is 26 days */
    HISTOGRAM_BUCKETS = HISTOGRAM_STEPS * HISTOGRAM_OCTAVES,
};

static inline unsigned histogram_bucket(uint64_t ns)
{
    unsigned shift = 59 - __builtin_clzll(ns | HISTOGRAM_STEPS);
    unsigned bucket = shift * HISTOGRAM_STEPS + (unsigned)(ns >> shift);
    return bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1;
}

/* The smallest value in a bucket. */
static inline uint64_t histogram_bucket_start(unsigned bucket)
{
    if (bucket < HISTOGRAM_STEPS)
        return bucket;
    return (uint64_t)(HISTOGRAM_STEPS + bucket % HISTOGRAM_STEPS) << (bucket / HISTOGRAM_STEPS - 1);
}
