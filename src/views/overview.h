/*
 * What a first screen shows: the program's own functions that cost most, and the hottest path to
 * them. The summary of `record` and the overview of the HTML report are both drawn from this.
 */
#pragma once

#include "profile/idle.h"
#include "profile/metrics.h"

/* One call on a path. */
struct overview_step {
    uint32_t function;
    int64_t calls; /* along this path, or unknown */
    struct metrics_time inclusive;
};

typedef struct overview {
    struct idle *idle; /* the threads that all the rest leaves out */
    struct metrics_time total;
    /*
     * Rows (struct metrics_row) of the program's own functions, costliest first, as `report --mine`
     * has them: each one's exclusive time includes the libraries that it calls. It is empty if none
     * of the program's own code ran.
     */
    GArray *own_rows;
    /*
     * The path (struct overview_step) on which the first of those took most time, outermost first.
     * It passes through the program's own functions only, and then follows the libraries below for
     * as long as one callee holds most of that time. Without own rows it is the heaviest path of
     * all.
     */
    GArray *path;
    guint own_steps; /* how many of the steps are the program's own */
} overview_t;

/* The result refers to the profile's functions and strings. */
struct overview *overview_new(const struct profile *profile, bool by_cpu);
void overview_free(struct overview *overview);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(overview_t, overview_free)
