/* A column names one field of a row, for help, sorting, text, CSV, JSON and HTML alike. */
#pragma once

#include "profile/metrics.h"

#include <stddef.h>

enum column_kind {
    COLUMN_TEXT,    /* const char *, NULL if unknown */
    COLUMN_PATH,    /* the same; a text table shows only its end */
    COLUMN_TIMING,  /* bool: "estimated" or "measured" */
    COLUMN_ID,      /* int64_t, negative if unknown */
    COLUMN_COUNT,   /* the same, with thousands separators in text */
    COLUMN_TIME,    /* the same, in nanoseconds */
    COLUMN_PERCENT, /* double, NAN if unknown */
};

struct column {
    const char *key;   /* in JSON, CSV and options */
    const char *title; /* in text and HTML */
    enum column_kind kind;
    size_t offset;
    const char *help;
};

#define TIME_COLUMN_IDS(id, ...) COLUMN_##id##_EXCL, COLUMN_##id##_INCL,

/* The columns of struct metrics_row, and so of any row that begins with one. */
enum column_id {
    COLUMN_TYPE,
    COLUMN_MODULE,
    COLUMN_NAME,
    COLUMN_CALLS,
    FOR_EACH_TIME(TIME_COLUMN_IDS) /* COLUMN_WALL_EXCL, COLUMN_WALL_INCL, COLUMN_CPU_EXCL... */
    COLUMN_P50,
    COLUMN_P99,
    COLUMN_MAX,
    COLUMN_ESTIMATED,
    COLUMN_INSTRUCTIONS,
    COLUMN_MEAN,
    COLUMN_MIN,
    COLUMN_P90,
    COLUMN_TIMED_CALLS,
    COLUMN_PARTIAL_CALLS,
    COLUMN_SOURCE,
    COLUMN_LINE,
    COLUMN_RUN,
    COLUMN_HOST,
    COLUMN_PID,
    COLUMN_TID,
    COLUMN_RUN_MIN,
    COLUMN_RUN_MEAN,
    COLUMN_RUN_MAX,
    COLUMN_SLOWEST_RUN,
    COLUMN_P999,
    COLUMN_SUSPENDED,
    COLUMNS
};

extern const struct column columns[COLUMNS];

static inline enum column_id column_of_time(enum time_kind kind, bool inclusive)
{
    return COLUMN_WALL_EXCL + 2 * kind + inclusive;
}

/* Whether a column holds one of the times of profile/times.h, as against a latency. */
static inline bool column_is_summed_time(enum column_id id)
{
    return id >= COLUMN_WALL_EXCL && id <= column_of_time(TIME_KINDS - 1, true);
}

/* Whether a column's values are sums, and so have a share of <Total>. */
static inline bool column_adds_up(enum column_id id)
{
    return id == COLUMN_CALLS || id == COLUMN_INSTRUCTIONS || column_is_summed_time(id);
}

/* The kind of time that a column holds. Latencies are wall time. */
static inline enum time_kind column_clock(enum column_id id)
{
    return column_is_summed_time(id) ? (id - COLUMN_WALL_EXCL) / 2 : TIME_WALL;
}

/* The fraction of calls that do not exceed a column's latency, or NAN if it is no percentile. */
double column_percentile(enum column_id id);

/* The key of a column's percentage, such as "wall_excl_pct". It is never freed. */
const char *column_percent_key(const struct column *column);

/* Finds a column by its key, with "_ns", "_pct" or neither. The error suggests one. */
const struct column *column_find(const char *key, GError **error);

bool column_is_text(const struct column *column);
const char *column_text(const struct column *column, const void *row);
int64_t column_number(const struct column *column, const void *row);
double column_percent(const struct column *column, const void *row);

/* Sorts rows that begin with a struct metrics_row: numbers falling, text rising, unknown last. */
void column_sort(const struct column *column, GArray *rows);
