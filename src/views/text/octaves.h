/* A histogram of times by power of two, and its drawing in the manner of DTrace's quantize(). */
#pragma once

#include "profile/metrics.h"
#include "views/terminal.h"

struct octaves {
    int64_t counts[METRICS_OCTAVES], sum;
    int first, last; /* of those that are not empty */
};

struct octaves octaves_of(const struct profile_histogram *histogram);

static inline int64_t octave_start(int octave)
{
    return octave ? INT64_C(1) << (octave - 1) : 0;
}

/* Draws nothing if they are empty. */
void octaves_draw(const struct terminal *terminal, const struct octaves *octaves);
