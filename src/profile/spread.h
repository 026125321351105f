/* How a function's counts and times vary over the runs of a merged profile. */
#pragma once

#include "profile/metrics.h"

#include <stddef.h>

typedef struct spreads {
    guint run_count;
    uint32_t *places; /* for each run of the profile, its place among those that count */
    uint32_t function_count;
    GArray **values; /* for each function and last for <Total>: those of the runs in which it ran */
} spreads_t;

/*
 * The spread of the field at `offset` in struct metrics_row, which is the calls or one of the times
 * that add up. `threads` says for each thread whether it counts, and NULL means all. A run that has
 * no such thread is left out.
 */
struct spreads *spreads_new(const struct profile *profile, const bool *threads, size_t offset);
/*
 * A function's `run_count` values, or those of <Total> for PROFILE_NONE. The runs are in the same
 * order for every function, and one in which it did not run has 0. The caller frees the values.
 */
int64_t *spreads_values(const struct spreads *spreads, uint32_t function);
void spreads_free(struct spreads *spreads);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(spreads_t, spreads_free)

/* In a merged profile, fills in the `run_` fields of the total and of rows that are functions. */
void spreads_fill_rows(const struct profile *profile, const bool *threads, struct metrics *metrics);
