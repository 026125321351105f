/* A comparison as one page. The rows are plain HTML; the script only sorts and filters them. */
#include "views/text/diff.h"
#include "views/units.h"

#include <inttypes.h>
#include <string.h>

enum {
    USUAL_ROWS = 1000
};

/* The page, with a mark where its content goes. */
extern const char diff_page[];
#define CONTENT_MARK "<!-- content -->"

static void print_text(FILE *out, const char *text)
{
    g_autofree char *printable = terminal_escape(text ?: "");
    g_autofree char *escaped = g_markup_escape_text(printable, -1);
    fputs(escaped, out);
}

static void print_aspect(FILE *out, const char *tag, const struct comparison_row *row,
                         enum column_id id, enum comparison_aspect aspect)
{
    struct comparison_column made = comparison_column(id, aspect);
    bool marked = aspect == COMPARISON_CHANGE && columns[id].kind == COLUMN_TIME;
    g_autofree char *cell =
        table_format_cell(&made.column, made.flags | (marked ? TABLE_ESTIMABLE : 0), row);
    fprintf(out, "<%s>%s</%s>", tag, cell, tag);
}

static void print_change(FILE *out, const char *tag, const struct comparison_row *row,
                         enum column_id id)
{
    int64_t amount = row->changes[id].amount;
    if (amount == TABLE_UNKNOWN_CHANGE) {
        fprintf(out, "<%s data-size=\"-1\" class=\"same\">-</%s>", tag, tag);
        return;
    }
    fprintf(out, "<%s data-size=\"%" PRId64 "\" class=\"%s\">", tag, ABS(amount),
            amount > 0   ? "up"
            : amount < 0 ? "down"
                         : "same");
    print_aspect(out, "b", row, id, COMPARISON_CHANGE);
    fputc(' ', out);
    print_aspect(out, "i", row, id, COMPARISON_PERCENT);
    fputs("<small>", out);
    print_aspect(out, "span", row, id, COMPARISON_OLD);
    fputs(" &rarr; ", out);
    print_aspect(out, "span", row, id, COMPARISON_NEW);
    fprintf(out, "</small></%s>", tag);
}

static void print_run(FILE *out, const char *title, const struct profile *profile)
{
    const struct profile_run *run = profile_run_at(profile, 0);
    g_autoptr(GDateTime) started =
        run->started_unix_ns > 0 ? g_date_time_new_from_unix_utc(run->started_unix_ns / 1000000000)
                                 : NULL;
    g_autofree char *date = started ? g_date_time_format(started, ", %F %T UTC") : NULL;
    fprintf(out, "<dt>%s</dt><dd><code>", title);
    print_text(out, run->command);
    fputs("</code> <small>", out);
    print_text(out, run->host);
    print_text(out, date);
    if (profile->runs->len > 1)
        fprintf(out, ", first of %u runs", profile->runs->len);
    fputs("</small></dd>\n", out);
}

static void print_totals(FILE *out, const struct comparison *comparison)
{
    static const struct {
        enum column_id id;
        const char *title;
    } totals[] = {{COLUMN_WALL_EXCL, "Wall time"},
                  {COLUMN_CPU_EXCL, "CPU time"},
                  {COLUMN_CALLS, "Calls"},
                  {COLUMN_INSTRUCTIONS, "Instructions"}};
    fputs("<ul class=\"totals\">\n", out);
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++) {
        if (comparison->total.changes[totals[i].id].amount == TABLE_UNKNOWN_CHANGE)
            continue;
        fprintf(out, "<li><h2>%s</h2>", totals[i].title);
        print_change(out, "p", &comparison->total, totals[i].id);
        fputs("</li>\n", out);
    }
    fputs("</ul>\n", out);
}

static void print_row(FILE *out, const struct comparison_row *row, const bool *shown)
{
    fputs("<tr><th scope=\"row\"><code>", out);
    print_text(out, row->after.name);
    fputs("</code><small>", out);
    print_text(out, basename(row->after.module));
    if (!g_str_equal(row->after.type, profile_type_name(PROFILE_FUNC)))
        fprintf(out, " <em>%s</em>", row->after.type);
    if (g_str_equal(row->status, "added") || g_str_equal(row->status, "removed"))
        fprintf(out, " <em>%s</em>", row->status);
    fputs("</small></th>", out);
    for (int id = 0; id < COLUMNS; id++)
        if (shown[id])
            print_change(out, "td", row, id);
    fputs("</tr>\n", out);
}

static void print_table(const struct view *view, const struct comparison *comparison,
                        enum column_id sort)
{
    FILE *out = view->out;
    bool shown[COLUMNS] = {
        [COLUMN_CALLS] = true,    [COLUMN_WALL_EXCL] = true, [COLUMN_WALL_INCL] = true,
        [COLUMN_CPU_EXCL] = true, [COLUMN_P50] = true,       [COLUMN_P99] = true};
    shown[COLUMN_INSTRUCTIONS] =
        comparison->total.changes[COLUMN_INSTRUCTIONS].amount != TABLE_UNKNOWN_CHANGE;
    shown[sort] = true;

    fputs(
        "<input type=\"search\" placeholder=\"Search functions\" aria-label=\"Search functions\">\n"
        "<table><thead><tr><th scope=\"col\">FUNCTION</th>",
        out);
    for (enum column_id id = 0; id < COLUMNS; id++)
        if (shown[id])
            fprintf(out, "<th scope=\"col\"%s><button title=\"%s\">%s</button></th>",
                    id == sort ? " aria-sort=\"descending\"" : "", columns[id].help,
                    columns[id].title);
    fputs("</tr></thead><tbody>\n", out);
    guint count = MIN(comparison->rows->len, view_limit(view, USUAL_ROWS));
    for (guint i = 0; i < count; i++)
        print_row(out, comparison_row_at(comparison, i), shown);
    fputs("</tbody></table>\n<footer>~ estimated from samples; counts are exact.", out);
    if (count < comparison->rows->len)
        fprintf(out, " %s smaller changes are left out; --top 0 keeps all.",
                units_count(comparison->rows->len - count).text);
    fputs("</footer>", out);
}

void diff_print_html(const struct view *view, const struct comparison *comparison,
                     enum column_id sort)
{
    const char *mark = strstr(diff_page, CONTENT_MARK);
    fwrite(diff_page, 1, mark - diff_page, view->out);
    fputs("<dl>\n", view->out);
    print_run(view->out, "Old", comparison->before);
    print_run(view->out, "New", comparison->after);
    fputs("</dl>\n", view->out);
    print_totals(view->out, comparison);
    print_table(view, comparison, sort);
    fputs(mark + strlen(CONTENT_MARK), view->out);
}
