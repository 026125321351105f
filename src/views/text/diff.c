#include "views/text/diff.h"

#include "views/units.h"

enum {
    USUAL_ROWS = 25
};

/* In text, a row is coloured once its change is too large to be taken for noise. */
#define NOTABLE_PERCENT 5.0

static const struct column status = {"status", "STATUS", COLUMN_TEXT,
                                     offsetof(struct comparison_row, status), NULL};

static void add_aspect(struct table *table, enum column_id id, enum comparison_aspect aspect,
                       const char *title, enum table_flags flags)
{
    struct comparison_column made = comparison_column(id, aspect);
    made.column.title = title ?: made.column.title;
    table_add_column(table, &made.column, made.flags | flags);
}

static void lay_out_text(struct table *table, const struct comparison *comparison,
                         enum column_id sort)
{
    static const enum column_id others[] = {COLUMN_WALL_EXCL, COLUMN_WALL_INCL, COLUMN_P50,
                                            COLUMN_P99};
    add_aspect(table, sort, COMPARISON_OLD, "OLD", TABLE_OPTIONAL);
    add_aspect(table, sort, COMPARISON_NEW, "NEW", TABLE_FIXED);
    add_aspect(table, sort, COMPARISON_CHANGE, "CHANGE",
               columns[sort].kind == COLUMN_TIME ? TABLE_ESTIMABLE : 0);
    add_aspect(table, sort, COMPARISON_PERCENT, "%", TABLE_FIXED);
    if (sort != COLUMN_CALLS)
        add_aspect(table, COLUMN_CALLS, COMPARISON_CHANGE, NULL, TABLE_FIXED);
    if (sort != COLUMN_INSTRUCTIONS &&
        comparison->total.changes[COLUMN_INSTRUCTIONS].amount != TABLE_UNKNOWN_CHANGE)
        add_aspect(table, COLUMN_INSTRUCTIONS, COMPARISON_CHANGE, NULL, TABLE_OPTIONAL);
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (others[i] != sort)
            add_aspect(table, others[i], COMPARISON_PERCENT, NULL, TABLE_SPARE);
    table_add_column(table, &columns[COLUMN_MODULE], TABLE_ELASTIC | TABLE_OPTIONAL);
    table_add_column(table, &columns[COLUMN_NAME], TABLE_FUNCTION);
}

static void lay_out_data(struct table *table)
{
    for (int id = COLUMN_TYPE; id <= COLUMN_NAME; id++)
        table_add_column(table, &columns[id], TABLE_FIXED);
    table_add_column(table, &status, TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_ESTIMATED], TABLE_FIXED);
    for (int id = 0; id < COLUMNS; id++)
        for (int aspect = 0; comparison_covers(id) && aspect <= COMPARISON_PERCENT; aspect++)
            add_aspect(table, id, aspect, NULL, TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_SOURCE], TABLE_FIXED);
}

static void print_heading(const struct view *view, const struct comparison *comparison,
                          enum column_id sort)
{
    struct terminal terminal = terminal_of(view->out);
    const struct profile *profiles[] = {comparison->before, comparison->after};
    for (int i = 0; i < 2; i++) {
        guint runs = profiles[i]->runs->len;
        g_autofree char *count = runs > 1 ? g_strdup_printf("%u runs of ", runs) : g_strdup("");
        g_autofree char *line = g_strconcat(i ? "New: " : "Old: ", count,
                                            profile_run_at(profiles[i], 0)->command, NULL);
        g_autofree char *fitted = terminal_fit(line, terminal.width ?: INT_MAX);
        terminal_printf(&terminal, TERMINAL_BOLD, "%s\n", fitted);
    }
    terminal_say(
        view->out, TERMINAL_PLAIN, "By the change in %s; the columns after %% are changes too.%s",
        columns[sort].title, comparison->per_run ? " Counts and times are means for one run." : "");
    fputc('\n', view->out);
}

void diff_print(const struct view *view, const struct comparison *comparison, enum column_id sort)
{
    bool text = view->format == TABLE_TEXT;
    struct table *table = view_table(view);
    if (text) {
        print_heading(view, comparison, sort);
        table_label_paths(table, comparison_label_modules(comparison));
        lay_out_text(table, comparison, sort);
    } else {
        lay_out_data(table);
    }

    guint shown = MIN(comparison->rows->len, view_limit(view, USUAL_ROWS));
    table_add_row(table, &comparison->total, TERMINAL_CYAN);
    for (guint i = 0; i < shown; i++) {
        const struct comparison_row *row = comparison_row_at(comparison, i);
        double percent = row->changes[sort].percent;
        table_add_row(table, row,
                      percent > NOTABLE_PERCENT    ? TERMINAL_RED
                      : percent < -NOTABLE_PERCENT ? TERMINAL_GREEN
                                                   : TERMINAL_PLAIN);
    }
    table_finish(table);
    view_print_omitted(view, comparison->rows->len - shown, "row");
}
