/* A slow call as a row of a table, and such rows as CSV and JSON. */
#pragma once

#include "profile/slow.h"
#include "views/view.h"

struct slow_row {
    struct metrics_row metrics;
    int64_t wall_ns, cpu_ns, blocked_ns, gc_ns, stopped_ns, start_ns;
    const char *via, *cause, *stack, *path;
    int64_t wait_ns; /* of the longest wait, as are the next three */
    const char *reason, *object, *holder;
    double share;
};

enum {
    SLOW_WALL,
    SLOW_CPU,
    SLOW_BLOCKED,
    SLOW_GC,
    SLOW_STOPPED,
    SLOW_START,
    SLOW_CAUSE,
    SLOW_WAIT,
    SLOW_REASON,
    SLOW_OBJECT,
    SLOW_HOLDER,
    SLOW_SCALARS
};

extern const struct column slow_columns[];

struct slow_row slow_row_of(const struct profile *profile, const struct slow_entry *entry);
/* Each takes an array of struct slow_entry. */
void slow_rows_print_csv(const struct view *view, const GPtrArray *entries);
void slow_rows_print_json(const struct view *view, const GPtrArray *entries);
