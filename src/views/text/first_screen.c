#include "views/text/first_screen.h"

#include "profile/ownership.h"
#include "views/labels.h"
#include "views/overview.h"
#include "views/text/awaits.h"
#include "views/text/path.h"
#include "views/text/waits.h"
#include "views/units.h"
#include "views/view.h"

enum {
    ROWS_OF_ONE_TABLE = 15,
    ROWS_OF_EACH_TABLE = 7,
    WIDEST_NAME = 100 /* in a log, where nothing else would limit it */
};

#define PATH_TITLE "Hottest path: "

/* Where this much of the time is in the program's own functions, they lead the one table anyway. */
#define MOSTLY_OWN 0.8
/* An own function is left out if it took less than this share of the time of the first. */
#define TRIFLING 0.001

static bool is_mostly_own(const struct profile *profile, const struct overview *overview)
{
    g_autofree bool *own = ownership_of_functions(profile);
    int64_t own_ns = 0;
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        if (own[context->function] && overview->idle->busy[context->thread])
            own_ns += context->wall_ns;
    }
    return (double)own_ns >= MOSTLY_OWN * (double)overview->total.wall_ns;
}

struct own_row {
    struct metrics_row metrics;
    double share;
};

static void print_own_rows(const struct view *view, const struct overview *overview)
{
    static const struct column share = {"", "%", COLUMN_PERCENT, offsetof(struct own_row, share),
                                        NULL};
    struct table *table = view_table(view);
    table_add_column(table, &columns[COLUMN_CALLS], TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_WALL_EXCL], TABLE_ESTIMABLE);
    table_add_column(table, &share, TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_WALL_INCL], TABLE_ESTIMABLE | TABLE_OPTIONAL);
    table_add_column(table, &columns[COLUMN_CPU_EXCL], TABLE_ESTIMABLE | TABLE_SPARE);
    table_add_column(table, &columns[COLUMN_MODULE], TABLE_ELASTIC);
    table_add_column(table, &columns[COLUMN_NAME], TABLE_FUNCTION);

    g_auto(GStrv) labels = labels_new(view->profile);
    const struct metrics_row *rows = (const struct metrics_row *)overview->own_rows->data;
    for (guint i = 0; i < MIN(overview->own_rows->len, ROWS_OF_EACH_TABLE); i++) {
        if ((double)rows[i].exclusive.wall_ns < TRIFLING * (double)rows[0].exclusive.wall_ns)
            break;
        struct own_row row = {rows[i],
                              units_share(rows[i].exclusive.wall_ns, overview->total.wall_ns)};
        row.metrics.name = labels[rows[i].function];
        table_add_row(table, &row, TERMINAL_PLAIN);
    }
    table_finish(table);
}

static void print_path(const struct view *view, const struct overview *overview)
{
    const struct overview_step *steps = (const struct overview_step *)overview->path->data;
    guint count = overview->path->len, own = overview->own_steps;
    if (count == 0)
        return;
    g_autofree const char **names = g_new(const char *, count);
    for (guint i = 0; i < count; i++)
        names[i] = profile_function_at(view->profile, steps[i].function)->name;
    g_autofree char *path = path_describe(names, own ?: count);
    g_autofree char *below = path_describe(names + own, own ? count - own : 0);
    g_autofree char *line = g_strdup_printf(
        "%s%s%s (%s)", path, *below ? " > " : "", below,
        units_percent(units_share(steps[count - 1].inclusive.wall_ns, overview->total.wall_ns))
            .text);
    struct terminal terminal = terminal_of(view->out);
    fputs(PATH_TITLE, view->out);
    terminal_wrap(&terminal, TERMINAL_PLAIN, sizeof PATH_TITLE - 1, line);
}

void first_screen_print(const struct profile *profile, FILE *out)
{
    g_autoptr(profile_t) condensed = idle_condense(profile);
    profile = condensed ?: profile;
    g_autoptr(overview_t) overview = overview_new(profile, false);
    bool two_tables = overview->own_rows->len && !is_mostly_own(profile, overview);
    struct view view = {.profile = profile,
                        .out = out,
                        .top = two_tables ? ROWS_OF_EACH_TABLE : ROWS_OF_ONE_TABLE,
                        .widest_name = WIDEST_NAME};
    view_set_idle_aside(&view, overview->idle);
    if (two_tables) {
        terminal_say(out, TERMINAL_BOLD,
                     "The program's own functions, each with the library code that it calls:");
        print_own_rows(&view, overview);
        print_path(&view, overview);
        fputc('\n', out);
        terminal_say(out, TERMINAL_BOLD, "All functions:");
    }
    view_report_table(&view, &(struct report_options){.group = METRICS_BY_FUNCTION});
    if (!two_tables)
        print_path(&view, overview);
    view_largest_wait(&view);
    view_longest_await(&view);
    view_print_idle(&view);
}
