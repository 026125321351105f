/* The tables that are drawn from one profile, and what they have in common. */
#pragma once

#include "profile/idle.h"
#include "views/table.h"

enum {
    VIEW_TOP_DEFAULT = -1,
    VIEW_TOP_ALL = 0
};

struct view {
    const struct profile *profile;
    FILE *out;
    enum table_format format;
    int top;                 /* a number of rows, or one of VIEW_TOP_* */
    bool by_cpu;             /* order and weigh by CPU time, and not by wall time */
    const bool *threads;     /* for each thread, whether it counts; NULL for all */
    const bool *functions;   /* for each function, whether it was asked for; NULL if none was */
    const char *path;        /* of the profile, for hints; may be NULL */
    const struct idle *idle; /* the threads that `threads` leaves out for idling, or NULL */
    const bool *kept; /* in a listing, for each function whether --module keeps it; NULL for all */
    int widest_name;  /* where there is no terminal to fit; 0 for no limit */
};

struct report_options {
    enum metrics_group group;
    const struct column *sort;          /* NULL for exclusive wall time */
    const struct column *const *chosen; /* ends with NULL; NULL for the usual columns */
};

/* The table alone. Returns how many rows it left out. */
guint view_report_table(const struct view *view, const struct report_options *options);
void view_report(const struct view *view, const struct report_options *options);
void view_sections(const struct view *view);
void view_unmeasured(const struct view *view);
void view_dist(const struct view *view);
void view_slow(const struct view *view);
void view_callers(const struct view *view);
/* A depth of 0 is no limit. */
void view_tree(const struct view *view, int depth);
void view_startup(const struct view *view);

/* A table in the view's format. Its text tells the profile's modules apart. */
struct table *view_table(const struct view *view);
/* Leaves out the threads that only idle, if there are any. `idle` must outlast the view. */
void view_set_idle_aside(struct view *view, const struct idle *idle);
/* Says how much time that left out, if it left any. */
void view_print_idle(const struct view *view);

/* The time of the threads that count. */
struct metrics_time view_total(const struct view *view);

/* How many rows to show, where text shows `usual` unless --top is given. */
guint view_limit(const struct view *view, guint usual);
/* The rows of the functions that were asked for, or of all, sorted. The caller frees the array. */
GArray *view_select_rows(const struct view *view, const struct metrics *metrics,
                         const struct column *sort);
/* For each function its row of METRICS_BY_FUNCTION, or NULL. The caller frees the array. */
const struct metrics_row **view_index_rows(const struct metrics *metrics, guint function_count);

/* In text, says that `count` of something were left out, if any were. */
void view_print_omitted(const struct view *view, guint count, const char *noun);

static inline int64_t view_weigh(const struct view *view, const struct metrics_time *time)
{
    return view->by_cpu ? time->cpu_ns : time->wall_ns;
}
