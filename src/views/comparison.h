/* The functions of two profiles, matched by name. */
#pragma once

#include "views/table.h"

struct change {
    int64_t amount; /* or TABLE_UNKNOWN_CHANGE */
    double percent; /* of the old value: INFINITY if that is 0, NAN if unknown */
};

struct comparison_row {
    /* A function that did not run has no calls and no time, and unknown latencies. The names, and
     * `estimated`, in `after` stand for both. */
    struct metrics_row after, before;
    const char *status;             /* "added", "removed", "changed" or "same" */
    struct change changes[COLUMNS]; /* for the columns that comparison_covers */
};

typedef struct comparison {
    const struct profile *before, *after;
    struct comparison_row total;
    GArray *rows; /* struct comparison_row */
} comparison_t;

#define comparison_row_at(c, i) (&g_array_index((c)->rows, struct comparison_row, i))

/* With `globs`, keeps only the functions that match; each must match in one of the profiles. */
struct comparison *comparison_new(const struct profile *before, const struct profile *after,
                                  char *const *globs, GError **error);
void comparison_free(struct comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(comparison_t, comparison_free)

bool comparison_covers(enum column_id id);
/* By the size of the change, largest first. */
void comparison_sort(struct comparison *comparison, enum column_id id);

enum comparison_aspect {
    COMPARISON_OLD,
    COMPARISON_NEW,
    COMPARISON_CHANGE,
    COMPARISON_PERCENT
};

struct comparison_column {
    struct column column;
    enum table_flags flags;
};

/* One aspect of a metric, as a column of struct comparison_row. */
struct comparison_column comparison_column(enum column_id id, enum comparison_aspect aspect);
