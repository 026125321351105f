/* The table of functions, modules, threads, processes or runs. */
#include "profile/spread.h"
#include "views/labels.h"
#include "views/text/summary.h"
#include "views/units.h"
#include "views/view.h"

#include <math.h>

enum {
    USUAL_ROWS = 25
};

struct report_row {
    struct metrics_row metrics;
    double shares[COLUMNS]; /* of <Total>, for the columns that have one */
};

struct layout {
    struct table *table;
    enum column_id sort;
    enum metrics_group group;
    bool present[COLUMNS];
};

static void add_share(struct layout *layout, enum column_id id, enum table_flags flags)
{
    struct column share = {.key = column_percent_key(&columns[id]),
                           .title = "%",
                           .kind = COLUMN_PERCENT,
                           .offset = offsetof(struct report_row, shares) + id * sizeof(double)};
    if (column_adds_up(id))
        table_add_column(layout->table, &share, flags);
}

static enum table_flags flags_of(const struct layout *layout, enum column_id id)
{
    if (id == COLUMN_NAME && layout->group == METRICS_BY_FUNCTION)
        return TABLE_FUNCTION;
    if (column_is_text(&columns[id]))
        return TABLE_ELASTIC;
    return column_is_summed_time(id) || id == COLUMN_MEAN || !isnan(column_percentile(id))
               ? TABLE_ESTIMABLE
               : TABLE_FIXED;
}

/* The column that the rows are sorted by is always there, with its percentage. */
static void add_column(struct layout *layout, enum column_id id, enum table_flags flags)
{
    if (layout->present[id])
        return;
    layout->present[id] = true;
    table_add_column(layout->table, &columns[id],
                     (id == layout->sort ? 0 : flags) | flags_of(layout, id));
    if (id == layout->sort)
        add_share(layout, id, TABLE_FIXED);
    else if (id == COLUMN_WALL_EXCL || id == COLUMN_WALL_INCL)
        add_share(layout, id, id == COLUMN_WALL_INCL ? TABLE_SPARE : TABLE_OPTIONAL);
}

static bool has_events(const GArray *rows)
{
    for (guint i = 0; i < rows->len; i++)
        if (!g_str_equal(g_array_index(rows, struct metrics_row, i).type,
                         profile_type_name(PROFILE_FUNC)))
            return true;
    return false;
}

static bool has_suspensions(const struct metrics_row *total, const GArray *rows)
{
    for (guint i = 0; i < rows->len; i++)
        if (metrics_is_long_suspension(g_array_index(rows, struct metrics_row, i).suspended_ns,
                                       &total->inclusive))
            return true;
    return false;
}

static void add_origin_columns(struct layout *layout, const struct view *view,
                               enum metrics_group group)
{
    if (group == METRICS_BY_RUN || view->profile->runs->len > 1) {
        add_column(layout, COLUMN_RUN, TABLE_FIXED);
        add_column(layout, COLUMN_HOST, TABLE_OPTIONAL);
    }
    if (group != METRICS_BY_RUN)
        add_column(layout, COLUMN_PID, group == METRICS_BY_THREAD ? TABLE_OPTIONAL : TABLE_FIXED);
    if (group == METRICS_BY_THREAD)
        add_column(layout, COLUMN_TID, TABLE_FIXED);
}

static void lay_out_text(struct layout *layout, const struct view *view, enum metrics_group group,
                         const struct metrics_row *total, const GArray *rows)
{
    bool by_function = group == METRICS_BY_FUNCTION,
         by_code = by_function || group == METRICS_BY_MODULE;
    bool by_wall = layout->sort == COLUMN_WALL_EXCL || layout->sort == COLUMN_WALL_INCL;
    add_column(layout, COLUMN_CALLS, TABLE_FIXED);
    add_column(layout, COLUMN_WALL_EXCL, TABLE_FIXED);
    bool has_spread = total->run_max_ns >= 0;
    if (by_code)
        add_column(layout, COLUMN_WALL_INCL,
                   has_spread ? TABLE_SPARE
                   : by_wall  ? TABLE_FIXED
                              : TABLE_OPTIONAL);
    for (int id = COLUMN_RUN_MIN; has_spread && id <= COLUMN_SLOWEST_RUN; id++)
        add_column(layout, id, id == COLUMN_SLOWEST_RUN ? TABLE_OPTIONAL : TABLE_FIXED);
    if (has_suspensions(total, rows))
        add_column(layout, COLUMN_SUSPENDED, TABLE_OPTIONAL);
    if (total->instructions >= 0)
        add_column(layout, COLUMN_INSTRUCTIONS, TABLE_FIXED);
    add_column(layout, COLUMN_CPU_EXCL, by_function ? TABLE_SPARE : TABLE_OPTIONAL);
    add_column(layout, COLUMN_SYS_EXCL, TABLE_SPARE);
    if (by_function) {
        add_column(layout, COLUMN_P50, TABLE_SPARE);
        add_column(layout, COLUMN_P99, TABLE_SPARE);
    }
    if (layout->sort != COLUMN_NAME)
        add_column(layout, layout->sort, TABLE_FIXED);
    if (!by_code)
        add_origin_columns(layout, view, group);
    if (by_function && has_events(rows))
        add_column(layout, COLUMN_TYPE, has_spread ? TABLE_SPARE : TABLE_FIXED);
    if (by_function)
        add_column(layout, COLUMN_MODULE, TABLE_OPTIONAL);
    add_column(layout, COLUMN_NAME, TABLE_FIXED);
}

static void lay_out_data(struct layout *layout)
{
    for (int id = 0; id < COLUMNS; id++)
        table_add_column(layout->table, &columns[id], TABLE_FIXED);
    for (int id = 0; id < COLUMNS; id++)
        add_share(layout, id, TABLE_FIXED);
}

static void add_row(struct table *table, const struct metrics_row *metrics, const char *name,
                    const struct metrics_row *total)
{
    struct report_row row = {.metrics = *metrics};
    row.metrics.name = name;
    for (int id = 0; id < COLUMNS; id++)
        if (column_adds_up(id))
            row.shares[id] = units_share(column_number(&columns[id], metrics),
                                         column_number(&columns[id], total));
    table_add_row(table, &row, metrics == total ? TERMINAL_CYAN : TERMINAL_PLAIN);
}

static void copy_function_facts(struct metrics_row *row, const struct metrics_row *whole)
{
    struct metrics_row busy = *row;
    *row = *whole;
    row->calls = busy.calls;
    row->exclusive = busy.exclusive;
    row->inclusive = busy.inclusive;
    row->suspended_ns = busy.suspended_ns;
}

/*
 * Latencies and instructions are kept for each function and not for each thread, so they would be
 * unknown for `malloc` if an idle thread had called it once. They are shown for all threads
 * wherever the idle ones made too few of the calls to change them.
 */
static void restore_function_facts(const struct profile *profile, struct metrics *metrics)
{
    g_autoptr(metrics_t) all = metrics_new(profile, METRICS_BY_FUNCTION, NULL);
    g_autofree const struct metrics_row **wholes = view_index_rows(all, profile->functions->len);
    for (guint i = 0; i < metrics->rows->len; i++) {
        struct metrics_row *row = metrics_row_at(metrics, i);
        const struct metrics_row *whole = wholes[row->function];
        if (row->calls >= whole->calls - whole->calls / 100 &&
            whole->max_ns <= row->inclusive.wall_ns)
            copy_function_facts(row, whole);
    }
    copy_function_facts(&metrics->total, &all->total);
}

static struct metrics *measure(const struct view *view, enum metrics_group group)
{
    struct metrics *metrics = metrics_new(view->profile, group, view->threads);
    if (group == METRICS_BY_FUNCTION && view->idle)
        restore_function_facts(view->profile, metrics);
    if (group == METRICS_BY_FUNCTION)
        spreads_fill_rows(view->profile, view->threads, metrics);
    return metrics;
}

guint view_report_table(const struct view *view, const struct report_options *options)
{
    const struct column *sort = options->sort ?: &columns[COLUMN_WALL_EXCL];
    g_autoptr(metrics_t) metrics = measure(view, options->group);
    g_autoptr(GArray) rows = view_select_rows(view, metrics, sort);
    guint omitted = rows->len - MIN(rows->len, view_limit(view, USUAL_ROWS));
    g_array_set_size(rows, rows->len - omitted);

    struct layout layout = {
        .table = view_table(view), .sort = sort - columns, .group = options->group};
    if (options->chosen)
        for (const struct column *const *column = options->chosen; *column; column++)
            table_add_column(layout.table, *column, flags_of(&layout, *column - columns));
    else if (view->format == TABLE_TEXT)
        lay_out_text(&layout, view, options->group, &metrics->total, rows);
    else
        lay_out_data(&layout);

    g_auto(GStrv) labels = view->format == TABLE_TEXT ? labels_new(view->profile) : NULL;
    g_autoptr(GHashTable) modules = labels_of_modules(view->profile);
    add_row(layout.table, &metrics->total, metrics->total.name, &metrics->total);
    for (guint i = 0; i < rows->len; i++) {
        const struct metrics_row *row = &g_array_index(rows, struct metrics_row, i);
        bool labelled = labels && row->function != PROFILE_NONE;
        const char *label = labelled ? labels[row->function] : row->name;
        if (labels && options->group == METRICS_BY_MODULE)
            label = g_hash_table_lookup(modules, row->module);
        add_row(layout.table, row, label, &metrics->total);
    }
    table_finish(layout.table);
    if (layout.present[COLUMN_RUN_MAX])
        terminal_say(view->out, TERMINAL_DIM,
                     "RUN MIN, MEAN and MAX are inclusive wall time in one run");
    return omitted;
}

void view_report(const struct view *view, const struct report_options *options)
{
    if (view->format == TABLE_TEXT)
        view_summary_heading(view->profile, view->out);
    view_print_omitted(view, view_report_table(view, options), "row");
    view_print_idle(view);
    if (view->format == TABLE_TEXT)
        view_summary_caveats(view->profile, view->path, view->out);
}
