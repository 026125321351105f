/*
 * What noise to expect in a time. Noise is a standard deviation of the time's logarithm, so that
 * 0.1 is about 10%, and independent noises add as squares.
 */
#pragma once

#include "views/comparison.h"

/* Even on a quiet machine a function's time varies by this much, with the layout of memory. */
#define NOISE_WHEN_QUIET 0.03

/* How one profile's times were measured. */
struct noise_source {
    double sample_ns; /* the CPU time that one sample stands for */
    double overhead;  /* calltime's own cost, as a share of the time that it was taken out of */
};

/* The profile must have its instructions, and must not have been narrowed. */
struct noise_source noise_source_of(const struct profile *profile);

/* The noise in one run's measurement of `ns`, a time of a row's function.
 */
double noise_of_measuring(const struct noise_source *source, enum time_kind clock,
                          const struct comparison_row *row, double ns);

/* How many times its noise a growth must be to be certain, in a row with this share of the total.
 */
double noise_margin(double share);

/* A function that tells the machine's speed, by the logarithm of the change in its time. */
struct noise_reference {
    uint32_t row;
    double value, weight;
};

enum {
    NOISE_MIN_REFERENCES = 2
};

/* The value in the middle of some struct noise_reference, by their weights. It sorts them. */
double noise_middle(GArray *references);

static inline double noise_square(double x)
{
    return x * x;
}
