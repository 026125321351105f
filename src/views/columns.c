#include "views/columns.h"

#include "views/suggest.h"

#include <math.h>
#include <string.h>

#define AT(field) offsetof(struct metrics_row, field)

// clang-format off
#define TIME_COLUMNS(id, name, inclusive_key, title, help) \
    [COLUMN_##id##_EXCL] = {#name "_excl_ns", #id " EXCL", COLUMN_TIME, AT(exclusive.name##_ns), \
                            help " in the function itself"}, \
    [COLUMN_##id##_INCL] = {inclusive_key "_ns", #id " INCL", COLUMN_TIME, AT(inclusive.name##_ns), \
                            help " in the function and its callees"},

const struct column columns[COLUMNS] = {
    [COLUMN_TYPE] = {"type", "TYPE", COLUMN_TEXT, AT(type), "func, gc, obj-new, init or total"},
    [COLUMN_MODULE] = {"module", "MODULE", COLUMN_PATH, AT(module),
                       "The ELF file, source file or package"},
    [COLUMN_NAME] = {"name", "NAME", COLUMN_TEXT, AT(name), "The function's name"},
    [COLUMN_CALLS] = {"calls", "CALLS", COLUMN_COUNT, AT(calls),
                      "Entries at the function's start; always exact"},
    FOR_EACH_TIME(TIME_COLUMNS)
    [COLUMN_P50] = {"p50_ns", "P50", COLUMN_TIME, AT(p50_ns),
                    "Median inclusive wall time of one call"},
    [COLUMN_P99] = {"p99_ns", "P99", COLUMN_TIME, AT(p99_ns),
                    "Inclusive wall time that 99% of calls did not exceed"},
    [COLUMN_MAX] = {"max_ns", "MAX", COLUMN_TIME, AT(max_ns),
                    "Inclusive wall time of the slowest call; none of 1 ms or more is missed"},
    [COLUMN_ESTIMATED] = {"timing", "TIMING", COLUMN_TIMING, AT(estimated),
                          "measured, or estimated where the time rests on samples"},
    [COLUMN_INSTRUCTIONS] = {"instructions", "INSTRUCTIONS", COLUMN_COUNT, AT(instructions),
                             "Instructions executed in the function itself, with --instructions"},
    [COLUMN_MEAN] = {"mean_ns", "MEAN", COLUMN_TIME, AT(mean_ns),
                     "Mean inclusive wall time of one call"},
    [COLUMN_MIN] = {"min_ns", "MIN", COLUMN_TIME, AT(min_ns),
                    "Inclusive wall time of the fastest timed call"},
    [COLUMN_P90] = {"p90_ns", "P90", COLUMN_TIME, AT(p90_ns),
                    "Inclusive wall time that 90% of calls did not exceed"},
    [COLUMN_TIMED_CALLS] = {"timed_calls", "TIMED", COLUMN_COUNT, AT(timed_calls),
                            "How many calls the percentiles rest on"},
    [COLUMN_PARTIAL_CALLS] = {"partial_calls", "PARTIAL", COLUMN_COUNT, AT(partial_calls),
                              "Calls that were open at an attach, a fork, the end of --delay or the end"},
    [COLUMN_SOURCE] = {"source", "SOURCE", COLUMN_PATH, AT(source), "The function's source file"},
    [COLUMN_LINE] = {"line", "LINE", COLUMN_ID, AT(line), "The line at which it begins"},
    [COLUMN_RUN] = {"run", "RUN", COLUMN_ID, AT(run),
                    "Which recording of a merged profile, from 0"},
    [COLUMN_HOST] = {"host", "HOST", COLUMN_TEXT, AT(host), "The machine that it ran on"},
    [COLUMN_PID] = {"pid", "PID", COLUMN_ID, AT(pid), "The process id"},
    [COLUMN_TID] = {"tid", "TID", COLUMN_ID, AT(tid), "The thread id"},
    [COLUMN_RUN_MIN] = {"run_min_ns", "RUN MIN", COLUMN_TIME, AT(run_min_ns),
                        "In a merged profile, the least inclusive wall time in one run"},
    [COLUMN_RUN_MEAN] = {"run_mean_ns", "RUN MEAN", COLUMN_TIME, AT(run_mean_ns),
                         "In a merged profile, the mean inclusive wall time in one run"},
    [COLUMN_RUN_MAX] = {"run_max_ns", "RUN MAX", COLUMN_TIME, AT(run_max_ns),
                        "In a merged profile, the greatest inclusive wall time in one run"},
    [COLUMN_SLOWEST_RUN] = {"slowest_run", "IN RUN", COLUMN_ID, AT(slowest_run),
                            "The run that had that greatest time"},
    [COLUMN_P999] = {"p999_ns", "P99.9", COLUMN_TIME, AT(p999_ns),
                     "Inclusive wall time that 99.9% of calls did not exceed"},
    [COLUMN_SUSPENDED] = {"suspended_ns", "SUSPENDED", COLUMN_TIME, AT(suspended_ns),
                          "Time that its calls spent suspended at an await or a yield"},
};
// clang-format on

double column_percentile(enum column_id id)
{
    switch (id) {
    case COLUMN_MIN:
        return 0;
    case COLUMN_P50:
        return 0.5;
    case COLUMN_P90:
        return 0.9;
    case COLUMN_P99:
        return 0.99;
    case COLUMN_P999:
        return 0.999;
    case COLUMN_MAX:
        return 1;
    default:
        return NAN;
    }
}

const char *column_percent_key(const struct column *column)
{
    size_t length = strlen(column->key) - (column->kind == COLUMN_TIME ? strlen("_ns") : 0);
    g_autofree char *key = g_strdup_printf("%.*s_pct", (int)length, column->key);
    return g_intern_string(key);
}

const struct column *column_find(const char *key, GError **error)
{
    g_autofree char *plain = g_strdelimit(g_ascii_strdown(key, -1), "- ", '_');
    if (g_str_has_suffix(plain, "_pct"))
        *strrchr(plain, '_') = '\0';
    g_autofree char *with_unit = g_strconcat(plain, "_ns", NULL);
    const char *keys[COLUMNS + 1] = {NULL};
    for (int i = 0; i < COLUMNS; i++) {
        keys[i] = columns[i].key;
        if (g_str_equal(keys[i], plain) || g_str_equal(keys[i], with_unit))
            return &columns[i];
    }
    const char *meant = suggest_nearest(plain, keys);
    meant = meant ? meant : suggest_nearest(with_unit, keys);
    if (meant)
        g_set_error(error, SUGGEST_ERROR, 0, "unknown column '%s'; did you mean '%s'?", key, meant);
    else
        g_set_error(error, SUGGEST_ERROR, 0,
                    "unknown column '%s'; 'calltime report --help' lists the columns", key);
    return NULL;
}

static const void *field(const struct column *column, const void *row)
{
    return (const char *)row + column->offset;
}

bool column_is_text(const struct column *column)
{
    return column->kind <= COLUMN_TIMING;
}

const char *column_text(const struct column *column, const void *row)
{
    if (column->kind == COLUMN_TIMING)
        return *(const bool *)field(column, row) ? "estimated" : "measured";
    return *(const char *const *)field(column, row);
}

int64_t column_number(const struct column *column, const void *row)
{
    return *(const int64_t *)field(column, row);
}

double column_percent(const struct column *column, const void *row)
{
    return *(const double *)field(column, row);
}

static int compare_by(const struct column *column, const void *a, const void *b)
{
    if (column_is_text(column)) {
        const char *first = column_text(column, a), *second = column_text(column, b);
        return first && second ? strcmp(first, second) : !first - !second;
    }
    int64_t first = column_number(column, a), second = column_number(column, b);
    int falling = (first < second) - (first > second);
    return column->kind == COLUMN_ID && first >= 0 && second >= 0 ? -falling : falling;
}

static int compare_rows(const void *a, const void *b, void *chosen)
{
    const struct column *keys[] = {chosen, &columns[COLUMN_WALL_INCL], &columns[COLUMN_NAME],
                                   &columns[COLUMN_MODULE]};
    int order = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(keys) && order == 0; i++)
        order = compare_by(keys[i], a, b);
    return order;
}

void column_sort(const struct column *column, GArray *rows)
{
    g_array_sort_with_data(rows, compare_rows, (void *)column);
}
