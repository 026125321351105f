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
        g_autofree char *line =
            g_strconcat(i ? "New: " : "Old: ", profile_run_at(profiles[i], 0)->command, NULL);
        g_autofree char *escaped = terminal_escape(line);
        g_autofree char *fitted = terminal_fit(escaped, terminal.width ?: INT_MAX);
        terminal_printf(&terminal, TERMINAL_BOLD, "%s\n", fitted);
    }
    g_autofree char *key = g_strdup_printf(
        "By the change in %s; the columns after %% are changes too.", columns[sort].title);
    terminal_wrap(&terminal, TERMINAL_PLAIN, 0, key);
    fputc('\n', view->out);
}

void diff_print(const struct view *view, const struct comparison *comparison, enum column_id sort)
{
    bool text = view->format == TABLE_TEXT;
    struct table *table = table_new(view->out, view->format);
    if (text) {
        print_heading(view, comparison, sort);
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

/* A new function has nothing to be measured against, and is judged through <Total>. */
static bool matters(const struct comparison *comparison, const struct comparison_row *row,
                    enum column_id id, double least_share)
{
    const struct metrics_row *total = &comparison->total.after;
    int64_t whole = column_number(&columns[id], total);
    if (g_str_equal(row->status, "added"))
        return false;
    if (units_share(column_number(&columns[id], &row->after), whole) >= least_share)
        return true;
    bool is_summed_time = columns[id].kind == COLUMN_TIME && whole >= 0;
    return !is_summed_time &&
           units_share(row->after.inclusive.wall_ns, total->inclusive.wall_ns) >= least_share;
}

static bool judge_row(const struct comparison_row *row, struct diff_limit limit, FILE *out)
{
    double percent = row->changes[limit.column].percent;
    if (!(percent > limit.percent))
        return false;
    char *cells[COMPARISON_PERCENT + 1];
    for (int aspect = 0; aspect <= COMPARISON_PERCENT; aspect++) {
        struct comparison_column made = comparison_column(limit.column, aspect);
        cells[aspect] = table_format_cell(&made.column, made.flags, row);
    }
    g_autofree char *name = terminal_escape(row->after.name);
    fprintf(out, "calltime: %s of %s grew from %s to %s (%s), above the limit of %g%%\n",
            columns[limit.column].key, name, cells[COMPARISON_OLD], cells[COMPARISON_NEW],
            cells[COMPARISON_PERCENT], limit.percent);
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        g_free(cells[i]);
    return true;
}

int diff_judge(const struct comparison *comparison, struct diff_limit limit,
               const struct diff_judgement *judgement, GError **error)
{
    const struct comparison_row *total = &comparison->total;
    bool measured =
        !judgement->only_rows && total->changes[limit.column].amount != TABLE_UNKNOWN_CHANGE;
    int excesses = measured && judge_row(total, limit, judgement->out);
    for (guint i = 0; i < comparison->rows->len; i++) {
        const struct comparison_row *row = comparison_row_at(comparison, i);
        measured |= row->changes[limit.column].amount != TABLE_UNKNOWN_CHANGE;
        if (judgement->only_rows || matters(comparison, row, limit.column, judgement->least_share))
            excesses += judge_row(row, limit, judgement->out);
    }
    if (measured)
        return excesses;
    g_set_error(error, PROFILE_ERROR, 0, "cannot judge %s: no function has it in both profiles%s",
                columns[limit.column].key,
                limit.column == COLUMN_INSTRUCTIONS ? "; record both with --instructions" : "");
    return -1;
}
