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
        view_index_rows(metrics, profile->functions->len);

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

#define row_at(rows, i) (&g_array_index(rows, struct unmeasured_row, i))

static struct table *start_table(const struct view *view)
{
    struct table *table = view_table(view);
    table_add_column(table, &columns[COLUMN_WALL_EXCL], TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_MODULE], TABLE_ELASTIC);
    table_add_column(table, &columns[COLUMN_NAME], TABLE_FUNCTION);
    return table;
}

static void print_data(const struct view *view, const GArray *rows)
{
    struct table *table = start_table(view);
    table_add_column(table, &address, TABLE_FIXED);
    table_add_column(table, &reason, TABLE_FIXED);
    for (guint i = 0; i < rows->len; i++)
        table_add_row(table, row_at(rows, i), TERMINAL_PLAIN);
    table_finish(table);
}

/* A reason is a sentence, which a column would cut, so each heads a table of its own. */
static void print_text(const struct view *view, const GArray *rows)
{
    g_autoptr(GHashTable) tables = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) reasons = g_ptr_array_new();
    for (guint i = 0; i < rows->len; i++) {
        char *why = (char *)row_at(rows, i)->reason;
        if (!g_hash_table_contains(tables, why)) {
            g_hash_table_insert(tables, why, start_table(view));
            g_ptr_array_add(reasons, why);
        }
        table_add_row(g_hash_table_lookup(tables, why), row_at(rows, i), TERMINAL_PLAIN);
    }
    if (rows->len == 0)
        fputs("No function is listed as unmeasured.\n", view->out);
    for (guint i = 0; i < reasons->len; i++) {
        fputs(i ? "\n" : "", view->out);
        terminal_say(view->out, TERMINAL_YELLOW, "Not measured: %s", (char *)reasons->pdata[i]);
        table_finish(g_hash_table_lookup(tables, reasons->pdata[i]));
    }
}

void view_unmeasured(const struct view *view)
{
    g_autoptr(GArray) rows = find_unmeasured(view);
    guint omitted = rows->len - MIN(rows->len, view_limit(view, USUAL_ROWS));
    g_array_set_size(rows, rows->len - omitted);
    (view->format == TABLE_TEXT ? print_text : print_data)(view, rows);
    view_print_omitted(view, omitted, "function");
}
