/*
 * The totals that are derived from a profile, as docs/metrics.md defines them. Every view takes its
 * numbers from here, from call_graph.h and from startup.h. Strings are the profile's.
 */
#pragma once

#include "profile/profile.h"

#define METRICS_TOTAL_NAME "<Total>"

/* Every kind of time in times.h. One that the profile does not know is 0, except in a row. */
struct metrics_time {
    FOR_EACH_TIME(TIME_FIELD)
};

/* What a row stands for. */
enum metrics_group {
    METRICS_BY_FUNCTION,
    METRICS_BY_MODULE,
    METRICS_BY_THREAD,
    METRICS_BY_PROCESS,
    METRICS_BY_RUN,
    METRICS_BY_RUN_AND_FUNCTION,
    METRICS_BY_PROCESS_AND_FUNCTION,
};

/* A number that is not known is PROFILE_UNKNOWN, and such a string is NULL. */
struct metrics_row {
    uint32_t function; /* PROFILE_NONE unless the row is a function's */
    uint32_t thread;   /* likewise */
    const char *type;  /* a function's type, or "total", "module", "thread", "process", "run" */
    const char *module, *name;
    const char *host;
    int64_t run, pid, tid;
    int64_t calls, partial_calls;
    struct metrics_time exclusive, inclusive;
    int64_t suspended_ns; /* only in a function's row */
    int64_t timed_calls;  /* how many calls the latencies rest on */
    int64_t mean_ns, min_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns; /* of inclusive latency */
    bool estimated;
    int64_t instructions;
    const char *source;
    int64_t line;
    /* Inclusive wall time in single runs of a merged profile. Only spreads_fill_rows sets these. */
    int64_t run_min_ns, run_mean_ns, run_max_ns, slowest_run;
};

typedef struct metrics {
    struct metrics_row total;
    GArray *rows; /* struct metrics_row, for what ran only, in order of first appearance */
} metrics_t;

#define metrics_row_at(m, i) (&g_array_index((m)->rows, struct metrics_row, i))

/* `threads` says for each thread whether it counts. NULL means all. */
struct metrics *metrics_new(const struct profile *profile, enum metrics_group group,
                            const bool *threads);
void metrics_free(struct metrics *metrics);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(metrics_t, metrics_free)

/* A row that names a function, or <Total> for PROFILE_NONE, and holds no measurement. */
struct metrics_row metrics_blank_row(const struct profile *profile, uint32_t function);

/* Sets the row's times of the kinds that the profile does not know to PROFILE_UNKNOWN. */
void metrics_mark_unknown_times(const struct profile *profile, struct metrics_row *row);

/* The latency that `fraction` of the calls did not exceed, or PROFILE_UNKNOWN. */
int64_t metrics_percentile(const struct profile_histogram *histogram, double fraction);

enum {
    METRICS_OCTAVES = 64
};

/* Counts by power of two: counts[0] is of 0 ns, and counts[i] of 2^(i-1) ns up to 2^i ns. */
void metrics_octaves(const struct profile_histogram *histogram, int64_t counts[METRICS_OCTAVES]);

static inline struct metrics_time metrics_time_of(const struct profile_context *context)
{
#define COPY(id, name, ...) .name##_ns = context->name##_ns,
    return (struct metrics_time){.cpu_ns = context->user_ns + context->sys_ns,
                                 FOR_EACH_STORED_TIME(COPY)};
#undef COPY
}

static inline int64_t metrics_time_get(const struct metrics_time *time, enum time_kind kind)
{
#define VALUE(id, name, ...) time->name##_ns,
    return (const int64_t[]){FOR_EACH_TIME(VALUE)}[kind];
#undef VALUE
}

static inline void metrics_time_add(struct metrics_time *sum, const struct metrics_time *time)
{
#define ADD(id, name, ...) sum->name##_ns += time->name##_ns;
    FOR_EACH_TIME(ADD)
#undef ADD
}

static inline void metrics_time_subtract(struct metrics_time *sum, const struct metrics_time *time)
{
#define SUBTRACT(id, name, ...) sum->name##_ns -= time->name##_ns;
    FOR_EACH_TIME(SUBTRACT)
#undef SUBTRACT
}

/* A sum is unknown only if all its terms are. */
static inline int64_t metrics_add_known(int64_t a, int64_t b)
{
    return a < 0 ? b : b < 0 ? a : a + b;
}

/* Whether a view should make room for it. Nearly every Python program has some short ones. */
static inline bool metrics_is_long_suspension(int64_t suspended_ns,
                                              const struct metrics_time *total)
{
    return suspended_ns > total->wall_ns / 10;
}
