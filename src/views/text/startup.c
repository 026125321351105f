#include "profile/startup.h"
#include "views/units.h"
#include "views/view.h"

#include <math.h>

enum {
    USUAL_LIBRARIES = 20,
    USUAL_CONSTRUCTORS = 3
};

#define UNKNOWN_TIME(...) PROFILE_UNKNOWN,

struct startup_row {
    struct metrics_row metrics; /* with the time as inclusive time */
    double share;
};

static const struct column share = {"wall_incl_pct", "%", COLUMN_PERCENT,
                                    offsetof(struct startup_row, share), NULL};

struct printer {
    const struct view *view;
    const struct startup *startup;
    struct table *table;
};

static struct table *start_table(const struct view *view)
{
    static const enum column_id data[] = {COLUMN_TYPE,      COLUMN_MODULE,    COLUMN_NAME,
                                          COLUMN_CALLS,     COLUMN_WALL_INCL, COLUMN_CPU_INCL,
                                          COLUMN_USER_INCL, COLUMN_SYS_INCL};
    struct table *table = view_table(view);
    if (view->format != TABLE_TEXT) {
        for (size_t i = 0; i < G_N_ELEMENTS(data); i++)
            table_add_column(table, &columns[data[i]], TABLE_FIXED);
        table_add_column(table, &share, TABLE_FIXED);
        return table;
    }
    struct column name = columns[COLUMN_NAME];
    name.title = "LIBRARY, AND ITS SLOWEST CONSTRUCTORS";
    table_add_column(table, &columns[COLUMN_CALLS], TABLE_OPTIONAL);
    table_add_column(table, &columns[COLUMN_WALL_INCL], TABLE_FIXED);
    table_add_column(table, &share, TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_CPU_INCL], TABLE_SPARE);
    table_add_column(table, &name, TABLE_FUNCTION);
    return table;
}

static void add_row(const struct printer *printer, const char *type, const char *module,
                    const char *name, int64_t calls, const struct metrics_time *time)
{
    struct startup_row row = {
        .metrics =
            {.type = type, .module = module, .name = name, .calls = calls, .inclusive = *time},
        .share = units_share(time->wall_ns, printer->startup->total.wall_ns),
    };
    enum terminal_style style = g_str_equal(type, "constructor") ? TERMINAL_DIM : TERMINAL_PLAIN;
    table_add_row(printer->table, &row, g_str_equal(type, "total") ? TERMINAL_CYAN : style);
}

static void add_library(const struct printer *printer, const struct startup_library *library)
{
    const struct view *view = printer->view;
    const struct profile_module *module = profile_module_at(
        view->profile, profile_function_at(view->profile, library->function)->module);
    add_row(printer, "init", module->path, profile_module_name(module), library->calls,
            &library->time);

    bool text = view->format == TABLE_TEXT;
    guint limit = text && view->top != VIEW_TOP_ALL ? USUAL_CONSTRUCTORS : G_MAXUINT;
    for (guint i = 0; i < MIN(library->constructors->len, limit); i++) {
        const struct startup_constructor *constructor =
            &g_array_index(library->constructors, struct startup_constructor, i);
        g_autofree char *name =
            g_strconcat(text ? "  " : "",
                        profile_function_at(view->profile, constructor->function)->name, NULL);
        add_row(printer, "constructor", module->path, name, constructor->calls, &constructor->time);
    }
}

/* The libraries past the limit share a row, so that the rows still add up to the total. */
static void add_libraries(const struct printer *printer)
{
    const GArray *libraries = printer->startup->libraries;
    guint shown = MIN(libraries->len, view_limit(printer->view, USUAL_LIBRARIES));
    struct metrics_time rest = printer->startup->total;
    for (guint i = 0; i < shown; i++) {
        const struct startup_library *library =
            &g_array_index(libraries, struct startup_library, i);
        add_library(printer, library);
        metrics_time_subtract(&rest, &library->time);
    }
    g_autofree char *others = g_strdup_printf("<%u more>", libraries->len - shown);
    if (shown < libraries->len)
        add_row(printer, "others", NULL, others, PROFILE_UNKNOWN, &rest);
}

static void print_time_before_main(const struct view *view, const struct startup *startup)
{
    if (startup->before_main_ns < 0)
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "Time before main, loading and linking included: %s",
                    units_time(startup->before_main_ns).text);
    if (startup->process_count > 1)
        g_string_append_printf(line, " in %s processes", units_count(startup->process_count).text);
    fputc('\n', view->out);
    terminal_say(view->out, TERMINAL_PLAIN, "%s", line->str);
}

void view_startup(const struct view *view)
{
    g_autoptr(startup_t) startup = startup_new(view->profile, view->threads);
    struct printer printer = {view, startup, start_table(view)};
    add_row(&printer, "total", NULL, METRICS_TOTAL_NAME, PROFILE_UNKNOWN, &startup->total);
    add_libraries(&printer);
    if (view->format != TABLE_TEXT) {
        struct startup_row row = {
            .metrics = {.type = "before-main",
                        .name = "<Before main>",
                        .calls = startup->process_count,
                        .inclusive = {FOR_EACH_TIME(UNKNOWN_TIME)}},
            .share = NAN,
        };
        row.metrics.inclusive.wall_ns = startup->before_main_ns;
        table_add_row(printer.table, &row, TERMINAL_PLAIN);
    }
    table_finish(printer.table);
    if (view->format == TABLE_TEXT)
        print_time_before_main(view, startup);
}
