#include "views/text/waits.h"

#include "profile/waits.h"
#include "views/labels.h"
#include "views/text/octaves.h"
#include "views/units.h"
#include "views/wait_words.h"

enum {
    USUAL_ROWS = 20,
    USUAL_HOLDERS = 3,
    USUAL_HISTOGRAMS = 5
};

/* Text leaves out the rows below this share of the time, unless --top is given. */
#define TRIFLING 0.001
/* The summary names a wait where this much of the time that is not idle is waiting. */
#define MOSTLY_WAITING 0.5

struct shown_row {
    struct waits_row row;
    double share;
};

#define ROW_COLUMN(field, title, kind)                                                             \
    (&(struct column){#field, title, COLUMN_##kind, offsetof(struct shown_row, row.field), NULL})

static const struct column share = {"wait_pct", "%", COLUMN_PERCENT,
                                    offsetof(struct shown_row, share), NULL};

static void add_data_columns(struct table *table)
{
    const struct column *const all[] = {ROW_COLUMN(name, "", TEXT),
                                        ROW_COLUMN(module, "", PATH),
                                        ROW_COLUMN(reason, "", TEXT),
                                        ROW_COLUMN(object, "", TEXT),
                                        ROW_COLUMN(holder, "", TEXT),
                                        ROW_COLUMN(holder_activity, "", TEXT),
                                        ROW_COLUMN(syscall, "", TEXT),
                                        ROW_COLUMN(wait_ns, "", TIME),
                                        &share,
                                        ROW_COLUMN(waits, "", COUNT),
                                        ROW_COLUMN(bytes, "", COUNT),
                                        ROW_COLUMN(p50_ns, "", TIME),
                                        ROW_COLUMN(p99_ns, "", TIME),
                                        ROW_COLUMN(max_ns, "", TIME)};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        table_add_column(table, all[i], TABLE_FIXED);
}

static void add_text_columns(struct table *table, bool with_holders)
{
    table_add_column(table, ROW_COLUMN(wait_ns, "WAITED", TIME), TABLE_FIXED);
    table_add_column(table, &share, TABLE_FIXED);
    table_add_column(table, ROW_COLUMN(waits, "WAITS", COUNT), TABLE_OPTIONAL);
    table_add_column(table, ROW_COLUMN(p50_ns, "P50", TIME), TABLE_SPARE);
    table_add_column(table, ROW_COLUMN(max_ns, "MAX", TIME), TABLE_SPARE);
    table_add_column(table, ROW_COLUMN(reason, "REASON", TEXT), TABLE_FIXED);
    table_add_column(table, ROW_COLUMN(name, "FUNCTION", TEXT), TABLE_FUNCTION);
    table_add_column(table, ROW_COLUMN(object, "OBJECT", TEXT), TABLE_ELASTIC);
    if (with_holders)
        table_add_column(table, ROW_COLUMN(holder, "HOLDER", TEXT), TABLE_FUNCTION);
}

static int64_t add_up(const GArray *rows)
{
    int64_t sum = 0;
    for (guint i = 0; i < rows->len; i++)
        sum += waits_row_at(rows, i)->wait_ns;
    return sum;
}

/* Returns the time of the rows that it has removed. */
static int64_t remove_idle(GArray *rows)
{
    int64_t all_ns = add_up(rows);
    for (guint i = rows->len; i--;)
        if (waits_is_idle(waits_row_at(rows, i)->reason))
            g_array_remove_index(rows, i);
    return all_ns - add_up(rows);
}

static void print_sentence(const struct view *view, enum terminal_style style, const char *before,
                           const struct waits_row *row, const char *after)
{
    g_autofree char *words = wait_words_of_row(view->profile, row);
    terminal_say(view->out, style, "%s%s%s", before, words, after);
}

static void print_deadlocks(const struct view *view)
{
    struct terminal terminal = terminal_of(view->out);
    g_autoptr(GPtrArray) cycles = waits_deadlocks(view->profile);
    g_autofree bool *own = cycles->len ? waits_own_functions(view->profile) : NULL;
    for (guint i = 0; i < cycles->len; i++) {
        const GPtrArray *cycle = cycles->pdata[i];
        terminal_say(view->out, TERMINAL_BOLD, "Deadlock of %u thread%s:", cycle->len,
                     units_plural(cycle->len));
        for (guint j = 0; j < cycle->len; j++) {
            g_autofree char *words = wait_words_of_deadlock(view->profile, own, cycle->pdata[j]);
            fputs("  ", view->out);
            terminal_wrap(&terminal, TERMINAL_PLAIN, 2, words);
        }
        fputc('\n', view->out);
    }
}

static void print_heading(const struct view *view, const GArray *rows)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "Waited %s", units_time(add_up(rows)).text);
    if (!view->functions)
        g_string_append_printf(line, ", and ran for %s", units_time(view_total(view).cpu_ns).text);
    const char *separator = ". By reason: ";
    for (int reason = 0; reason < REASONS; reason++) {
        int64_t ns = 0;
        for (guint i = 0; i < rows->len; i++)
            if (g_str_equal(waits_row_at(rows, i)->reason, wait_reason_name(reason)))
                ns += waits_row_at(rows, i)->wait_ns;
        if ((double)ns > TRIFLING * (double)add_up(rows)) {
            g_string_append_printf(line, "%s%s %s", separator, wait_reason_name(reason),
                                   units_time(ns).text);
            separator = ", ";
        }
    }
    terminal_say(view->out, TERMINAL_BOLD, "%s.", line->str);
}

static void print_table(const struct view *view, const GArray *rows, guint shown)
{
    bool text = view->format == TABLE_TEXT, with_holders = false;
    g_auto(GStrv) labels = text ? labels_new(view->profile) : NULL;
    struct table *table = view_table(view);
    for (guint i = 0; i < shown; i++)
        with_holders |= waits_row_at(rows, i)->holder != NULL;
    if (text)
        add_text_columns(table, with_holders);
    else
        add_data_columns(table);
    int64_t total_ns = add_up(rows);
    for (guint i = 0; i < shown; i++) {
        struct shown_row row = {.row = *waits_row_at(rows, i)};
        g_autofree char *object = text ? wait_words_of_object(view->profile, &row.row) : NULL;
        row.share = units_share(row.row.wait_ns, total_ns);
        if (text) {
            row.row.name = labels[row.row.function];
            row.row.object = object;
        }
        table_add_row(table, &row, waits_is_idle(row.row.reason) ? TERMINAL_DIM : TERMINAL_PLAIN);
    }
    table_finish(table);
}

static void print_holders(const struct view *view, const GArray *rows, guint shown)
{
    for (guint i = 0, count = 0; i < shown && count < USUAL_HOLDERS; i++) {
        if (!waits_row_at(rows, i)->holder)
            continue;
        if (!count++)
            fputc('\n', view->out);
        print_sentence(view, TERMINAL_PLAIN, "", waits_row_at(rows, i), "");
    }
}

static void print_histogram(const struct view *view, const struct waits_row *row)
{
    struct terminal terminal = terminal_of(view->out);
    struct octaves octaves = octaves_of(&row->times);
    fputc('\n', view->out);
    print_sentence(view, TERMINAL_BOLD, "", row, " Each wait, in ns:");
    octaves_draw(&terminal, &octaves);
}

static void print_faults(const struct view *view)
{
    int64_t minor = 0, major = 0;
    for (guint i = 0; i < view->profile->runs->len; i++) {
        minor += MAX(profile_run_at(view->profile, i)->minor_faults, 0);
        major += MAX(profile_run_at(view->profile, i)->major_faults, 0);
    }
    if (major)
        terminal_say(view->out, TERMINAL_DIM,
                     "Page faults: %s major, and %s minor, which take only CPU time",
                     units_count(major).text, units_count(minor).text);
}

static void print_text(const struct view *view, GArray *rows, const struct waits_options *options)
{
    int64_t idle_ns = options->with_idle ? 0 : remove_idle(rows), total_ns = add_up(rows);
    guint shown = MIN(rows->len, view_limit(view, USUAL_ROWS));
    while (view->top == VIEW_TOP_DEFAULT && shown &&
           (double)waits_row_at(rows, shown - 1)->wait_ns < TRIFLING * (double)total_ns)
        shown--;

    print_deadlocks(view);
    print_heading(view, rows);
    if (shown)
        print_table(view, rows, shown);
    view_print_omitted(view, rows->len - shown, "row");
    if (idle_ns)
        terminal_say(view->out, TERMINAL_DIM,
                     "%s of waiting for work is set aside; --idle shows it",
                     units_time(idle_ns).text);
    view_print_idle(view);
    print_faults(view);
    if (!options->with_histograms)
        print_holders(view, rows, shown);
    for (guint i = 0;
         options->with_histograms && i < MIN(shown, view_limit(view, USUAL_HISTOGRAMS)); i++)
        if (waits_row_at(rows, i)->times.buckets)
            print_histogram(view, waits_row_at(rows, i));
}

void view_waits(const struct view *view, const struct waits_options *options)
{
    g_autoptr(GArray) rows = waits_rows(view->profile, view->threads, view->functions);
    if (view->format != TABLE_TEXT) {
        print_table(view, rows, MIN(rows->len, view_limit(view, USUAL_ROWS)));
        return;
    }
    if (!waits_are_recorded(view->profile))
        terminal_say(view->out, TERMINAL_PLAIN,
                     "This profile does not say why its threads waited, only where.");
    print_text(view, rows, options);
}

void view_largest_wait(const struct view *view)
{
    struct metrics_time total = view_total(view);
    print_deadlocks(view);
    if (!waits_are_recorded(view->profile) ||
        (double)total.cpu_ns > (1 - MOSTLY_WAITING) * (double)total.wall_ns)
        return;
    g_autoptr(GArray) rows = waits_rows(view->profile, view->threads, NULL);
    int64_t idle_ns = remove_idle(rows);
    if (!rows->len || (double)add_up(rows) < MOSTLY_WAITING * (double)(total.wall_ns - idle_ns))
        return;
    print_sentence(view, TERMINAL_PLAIN, "Largest wait: ", waits_row_at(rows, 0),
                   " See `calltime waits`.");
}
