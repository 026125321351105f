#include "views/html/totals.h"

#include "profile/spread.h"
#include "views/columns.h"
#include "views/overview.h"
#include "views/view.h"

enum {
    OVERVIEW_ROWS = 8
};

#define TIME_COLUMNS(id, ...) COLUMN_##id##_EXCL, COLUMN_##id##_INCL,

/* The numbers of the function table, in its order. The page leaves out those that have no value. */
static const enum column_id table_columns[] = {
    COLUMN_CALLS,
    FOR_EACH_TIME(TIME_COLUMNS) /* wall, CPU, user and system time */
    COLUMN_P50,
    COLUMN_P90,
    COLUMN_P99,
    COLUMN_MAX,
    COLUMN_INSTRUCTIONS,
    COLUMN_RUN_MIN,
    COLUMN_RUN_MEAN,
    COLUMN_RUN_MAX,
    COLUMN_SLOWEST_RUN,
    COLUMN_SUSPENDED,
};

json_t *html_totals_columns(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(table_columns); i++)
        json_array_append_new(list, html_column(&columns[table_columns[i]]));
    return list;
}

static json_t *times_json(const struct metrics_time *time)
{
    return html_with_time(json_object(), time);
}

/* The first few of some rows of metrics. */
static json_t *ranked_json(const GArray *rows)
{
    json_t *list = json_array();
    for (guint i = 0; i < MIN(rows->len, OVERVIEW_ROWS); i++) {
        const struct metrics_row *row = &g_array_index(rows, struct metrics_row, i);
        json_array_append_new(
            list, json_pack("{so so so so}", "function", html_index(row->function), "calls",
                            html_number(row->calls), "exclusive", times_json(&row->exclusive),
                            "inclusive", times_json(&row->inclusive)));
    }
    return list;
}

static int64_t number_of(const struct metrics_row *row, size_t column)
{
    return row ? column_number(&columns[table_columns[column]], row) : PROFILE_UNKNOWN;
}

/* Totals with no function's row yet. */
static json_t *new_totals(const struct metrics *metrics)
{
    json_t *numbers = json_object(), *total = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(table_columns); i++) {
        const char *key = columns[table_columns[i]].key;
        html_add_list(numbers, key);
        json_object_set_new(total, key, html_number(number_of(&metrics->total, i)));
    }
    return json_pack("{s[] s[] so so}", "ran", "estimated", "metrics", numbers, "total", total);
}

static void append_row(json_t *totals, const struct metrics_row *row)
{
    json_t *numbers = json_object_get(totals, "metrics");
    html_append(totals, "ran", json_boolean(row));
    html_append(totals, "estimated", json_boolean(row && row->estimated));
    for (size_t i = 0; i < G_N_ELEMENTS(table_columns); i++)
        html_append(numbers, columns[table_columns[i]].key, html_number(number_of(row, i)));
}

static bool same_numbers(const struct metrics_row *a, const struct metrics_row *b)
{
    for (size_t i = 0; i < G_N_ELEMENTS(table_columns); i++)
        if (number_of(a, i) != number_of(b, i))
            return false;
    return true;
}

static struct metrics *measure(const struct profile *profile, const bool *threads)
{
    struct metrics *metrics = metrics_new(profile, METRICS_BY_FUNCTION, threads);
    spreads_fill_rows(profile, threads, metrics);
    return metrics;
}

/* Idle threads run few functions, so only the rows that change without them are stored again. */
static json_t *busy_json(const struct html_report *report, const struct profile *profile,
                         const struct metrics_row **all)
{
    if (!report->idle->count)
        return json_null();
    guint count = html_report_catalog(report)->functions->len;
    g_autoptr(metrics_t) metrics = measure(profile, report->idle->busy);
    g_autofree const struct metrics_row **rows = view_index_rows(metrics, count);
    json_t *totals = new_totals(metrics), *changed = html_add_list(totals, "functions");
    for (guint i = 0; i < count; i++) {
        if (same_numbers(rows[i], all[i]))
            continue;
        json_array_append_new(changed, json_integer(i));
        append_row(totals, rows[i]);
    }
    return totals;
}

static json_t *totals_json(const struct html_report *report, const struct profile *profile)
{
    guint count = html_report_catalog(report)->functions->len;
    g_autoptr(metrics_t) metrics = measure(profile, NULL);
    g_autofree const struct metrics_row **rows = view_index_rows(metrics, count);
    json_t *totals = new_totals(metrics);
    for (guint i = 0; i < count; i++)
        append_row(totals, rows[i]);
    json_object_set_new(totals, "busy", busy_json(report, profile, rows));
    return totals;
}

void html_totals_write(const struct html_report *report, FILE *out)
{
    html_write_block(out, totals_json(report, report->profile), "totals");
    if (report->narrow)
        html_write_block(out, totals_json(report, report->narrow), "narrow-totals");
}

static json_t *overview_json(const struct profile *profile, bool by_cpu)
{
    g_autoptr(overview_t) overview = overview_new(profile, by_cpu);
    json_t *object = json_pack("{so si}", "own", ranked_json(overview->own_rows), "own_steps",
                               (int)overview->own_steps);
    json_t *path = html_add_list(object, "path");
    for (guint i = 0; i < overview->path->len; i++) {
        const struct overview_step *step = &g_array_index(overview->path, struct overview_step, i);
        json_array_append_new(
            path, html_with_time(json_pack("{so}", "function", html_index(step->function)),
                                 &step->inclusive));
    }
    return object;
}

void html_totals_write_overview(const struct html_report *report, FILE *out)
{
    html_write_block(out,
                     json_pack("{so so}", "wall", overview_json(report->profile, false), "cpu",
                               overview_json(report->profile, true)),
                     "overview");
}
