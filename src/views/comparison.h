/*
 * The functions of two profiles, matched by name. This is plain data, from which the text, the HTML
 * page and the gate are all drawn.
 */
#pragma once

#include "views/table.h"

enum comparison_side {
    COMPARISON_BEFORE,
    COMPARISON_AFTER,
    COMPARISON_SIDES
};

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
    bool chosen; /* a pattern names the function, or no patterns were given. Never for <Total> */
};

typedef struct comparison {
    const struct profile *before, *after;
    struct comparison_row total;
    GArray *rows;     /* struct comparison_row: those that are chosen, in comparison_sort's order */
    GArray *all_rows; /* every function's, in an order that never changes */
    /* For each function of each profile, its place in `all_rows`, or PROFILE_NONE if it has none.
     */
    uint32_t *row_of_function[COMPARISON_SIDES];
    /* The profiles have unequal numbers of runs, so counts and summed times are means for one run.
     */
    bool per_run;
} comparison_t;

#define comparison_row_at(c, i) (&g_array_index((c)->rows, struct comparison_row, i))

static inline const struct profile *comparison_profile(const struct comparison *comparison,
                                                       enum comparison_side side)
{
    return side == COMPARISON_BEFORE ? comparison->before : comparison->after;
}

/* The row at a place in `all_rows`, or <Total> for any place past its end, such as PROFILE_NONE. */
static inline const struct comparison_row *comparison_any_row(const struct comparison *comparison,
                                                              uint32_t place)
{
    return place < comparison->all_rows->len
               ? &g_array_index(comparison->all_rows, struct comparison_row, place)
               : &comparison->total;
}

/* `globs` choose the rows, and may be NULL. It is an error if none of them matches on either side.
 */
struct comparison *comparison_new(const struct profile *before, const struct profile *after,
                                  char *const *globs, GError **error);
void comparison_free(struct comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(comparison_t, comparison_free)

bool comparison_covers(enum column_id id);
/* As labels_of_modules. Those of the old profile have labels only where their functions are gone.
 */
GHashTable *comparison_label_modules(const struct comparison *comparison);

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
