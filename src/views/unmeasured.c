#include "views/view.h"

enum {
    USUAL_ROWS = 100
};

struct unmeasured_row {
    struct metrics_row metrics;
    const char *reason;
    int64_t address;
};

#define AT(field) offsetof(struct unmeasured_row, field)

static const struct column reason = {"reason", "REASON", COLUMN_TEXT, AT(reason), NULL};
static const struct column address = {"address", "ADDRESS", COLUMN_ID, AT(address), NULL};

/* Those in which samples landed come first. */
static GArray *find_unmeasured(const struct view *view)
{
    const struct profile *profile = view->profile;
    g_autoptr(metrics_t) metrics = metrics_new(profile, METRICS_BY_FUNCTION, view->threads);
    g_autofree const struct metrics_row **sampled =
        g_new0(const struct metrics_row *, profile->functions->len);
    for (guint i = 0; i < metrics->rows->len; i++)
        sampled[metrics_row_at(metrics, i)->function] = metrics_row_at(metrics, i);

    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct unmeasured_row));
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        if (!function->refusal || (view->functions && !view->functions[i]))
            continue;
        struct unmeasured_row row = {
            sampled[i] ? *sampled[i] : metrics_blank_row(profile, i), function->refusal,
            function->address ? (int64_t)function->address : PROFILE_UNKNOWN};
        if (!sampled[i])
            row.metrics.exclusive.wall_ns = PROFILE_UNKNOWN;
        g_array_append_val(rows, row);
    }
    column_sort(&columns[COLUMN_WALL_EXCL], rows);
    return rows;
}

void view_unmeasured(const struct view *view)
{
    g_autoptr(GArray) rows = find_unmeasured(view);
    if (rows->len == 0 && view->format == TABLE_TEXT) {
        fputs("No function is listed as unmeasured.\n", view->out);
        return;
    }
    struct table *table = table_new(view->out, view->format);
    table_add_column(table, &columns[COLUMN_WALL_EXCL], TABLE_OPTIONAL);
    table_add_column(table, &columns[COLUMN_MODULE], TABLE_ELASTIC);
    table_add_column(table, &columns[COLUMN_NAME], TABLE_ELASTIC);
    if (view->format != TABLE_TEXT)
        table_add_column(table, &address, TABLE_FIXED);
    table_add_column(table, &reason, TABLE_ELASTIC);

    guint shown = MIN(rows->len, view_limit(view, USUAL_ROWS));
    for (guint i = 0; i < shown; i++)
        table_add_row(table, &g_array_index(rows, struct unmeasured_row, i), TERMINAL_PLAIN);
    table_finish(table);
    view_print_omitted(view, rows->len - shown, "function");
}
