/* Four short lists, each of one number, by process. */
#include "views/labels.h"
#include "views/view.h"

enum {
    USUAL_ROWS = 10
};

enum section_holds {
    FUNCTIONS = 1,
    EVENTS = 2
};

static const struct section {
    const char *key, *heading, *title;
    enum column_id value;
    int holds;
    bool has_total;
} sections[] = {
    {"count", "Counts", "COUNT", COLUMN_CALLS, FUNCTIONS | EVENTS, true},
    {"elapsed", "Elapsed time of events that are not functions", "ELAPSED", COLUMN_WALL_INCL,
     EVENTS, false},
    {"exclusive", "Exclusive time", "EXCLUSIVE", COLUMN_WALL_EXCL, FUNCTIONS | EVENTS, true},
    {"inclusive", "Inclusive time", "INCLUSIVE", COLUMN_WALL_INCL, FUNCTIONS, false},
};

struct section_row {
    struct metrics_row metrics;
    const char *section;
    int64_t value;
};

#define AT(field) offsetof(struct section_row, field)

/* In CSV and JSON one table holds all the sections, and `section` is NULL. */
static struct table *start_table(const struct view *view, const struct section *section)
{
    struct column key = {.key = "section", .title = "", .kind = COLUMN_TEXT, .offset = AT(section)};
    struct column value = {"value", section ? section->title : "",
                           section ? columns[section->value].kind : COLUMN_COUNT, AT(value), NULL};
    struct table *table = view_table(view);
    if (!section)
        table_add_column(table, &key, TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_PID], TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_TYPE], TABLE_FIXED);
    if (!section)
        table_add_column(table, &columns[COLUMN_MODULE], TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_NAME], TABLE_FUNCTION);
    table_add_column(table, &value, value.kind == COLUMN_TIME ? TABLE_ESTIMABLE : TABLE_FIXED);
    if (!section)
        table_add_column(table, &columns[COLUMN_ESTIMATED], TABLE_FIXED);
    return table;
}

static void add_section(struct table *table, const struct view *view, const struct section *section,
                        const struct metrics *metrics, char **labels)
{
    const struct column *value = &columns[section->value];
    g_autoptr(GArray) rows = view_select_rows(view, metrics, value);
    guint room = view_limit(view, USUAL_ROWS);
    for (guint i = 0; i < rows->len && room > 0; i++) {
        struct section_row row = {g_array_index(rows, struct metrics_row, i), section->key, 0};
        bool is_function =
            profile_function_at(view->profile, row.metrics.function)->type == PROFILE_FUNC;
        row.value = column_number(value, &row.metrics);
        if (row.value < 0 || !(section->holds & (is_function ? FUNCTIONS : EVENTS)))
            continue;
        if (labels)
            row.metrics.name = labels[row.metrics.function];
        table_add_row(table, &row, TERMINAL_PLAIN);
        room--;
    }
    struct section_row total = {metrics->total, section->key,
                                column_number(value, &metrics->total)};
    if (section->has_total)
        table_add_row(table, &total, TERMINAL_CYAN);
}

static void print_text(const struct view *view, const struct metrics *metrics)
{
    g_auto(GStrv) labels = labels_new(view->profile);
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        fputs(i ? "\n" : "", view->out);
        terminal_say(view->out, TERMINAL_BOLD, "%s", sections[i].heading);
        struct table *table = start_table(view, &sections[i]);
        add_section(table, view, &sections[i], metrics, labels);
        table_finish(table);
    }
    view_print_idle(view);
}

void view_sections(const struct view *view)
{
    g_autoptr(metrics_t) metrics =
        metrics_new(view->profile, METRICS_BY_PROCESS_AND_FUNCTION, view->threads);
    if (view->format == TABLE_TEXT) {
        print_text(view, metrics);
        return;
    }
    struct table *table = start_table(view, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        add_section(table, view, &sections[i], metrics, NULL);
    table_finish(table);
}
