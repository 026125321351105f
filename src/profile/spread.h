/* How a function's counts and times vary over the runs of a merged profile. */
#pragma once

#include "profile/metrics.h"

#include <stddef.h>

/* A run in which the function did not run counts, with a value of 0. */
struct spread {
    int64_t least, greatest;
    uint32_t greatest_run;
    double mean;
    double variance; /* of one run's value, or 0 if there is only one run */
};

typedef struct spreads {
    guint run_count;
    struct spread total;
    struct spread *functions; /* one for each function of the profile */
} spreads_t;

/*
 * The spread of the field at `offset` in struct metrics_row, which is the calls or one of the times
 * that add up. `threads` says for each thread whether it counts, and NULL means all. A run that has
 * no such thread is left out.
 */
struct spreads *spreads_new(const struct profile *profile, const bool *threads, size_t offset);
void spreads_free(struct spreads *spreads);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(spreads_t, spreads_free)

/* In a merged profile, fills in the `run_` fields of the total and of rows that are functions. */
void spreads_fill_rows(const struct profile *profile, const bool *threads, struct metrics *metrics);
