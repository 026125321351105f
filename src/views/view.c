#include "views/view.h"

#include "views/labels.h"
#include "views/units.h"

struct table *view_table(const struct view *view)
{
    struct table *table = table_new(view->out, view->format);
    if (view->format == TABLE_TEXT)
        table_label_paths(table, labels_of_modules(view->profile));
    table_limit_names(table, view->widest_name);
    if (profile_is_only_sampled(view->profile))
        table_has_no_counts(table);
    return table;
}

void view_set_idle_aside(struct view *view, const struct idle *idle)
{
    if (idle->count) {
        view->idle = idle;
        view->threads = idle->busy;
    }
}

void view_print_idle(const struct view *view)
{
    if (view->idle)
        terminal_say(view->out, TERMINAL_DIM,
                     "%s in %s idle thread%s is set aside; views show it with --idle",
                     units_time(view->idle->wall_ns).text, units_count(view->idle->count).text,
                     units_plural(view->idle->count));
}

struct metrics_time view_total(const struct view *view)
{
    struct metrics_time total = {0};
    for (guint i = 0; i < view->profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(view->profile, i);
        struct metrics_time time = metrics_time_of(context);
        if (!view->threads || view->threads[context->thread])
            metrics_time_add(&total, &time);
    }
    return total;
}

guint view_limit(const struct view *view, guint usual)
{
    if (view->top == VIEW_TOP_DEFAULT && view->format == TABLE_TEXT)
        return usual;
    return view->top > 0 ? (guint)view->top : G_MAXUINT;
}

GArray *view_select_rows(const struct view *view, const struct metrics *metrics,
                         const struct column *sort)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct metrics_row));
    for (guint i = 0; i < metrics->rows->len; i++) {
        const struct metrics_row *row = metrics_row_at(metrics, i);
        if (!view->functions || row->function == PROFILE_NONE || view->functions[row->function])
            g_array_append_vals(rows, row, 1);
    }
    column_sort(sort, rows);
    return rows;
}

const struct metrics_row **view_index_rows(const struct metrics *metrics, guint function_count)
{
    const struct metrics_row **rows = g_new0(const struct metrics_row *, function_count + 1);
    for (guint i = 0; i < metrics->rows->len; i++)
        rows[metrics_row_at(metrics, i)->function] = metrics_row_at(metrics, i);
    return rows;
}

void view_print_omitted(const struct view *view, guint count, const char *noun)
{
    if (count && view->format == TABLE_TEXT)
        terminal_say(view->out, TERMINAL_DIM, "%s more %s%s; --top 0 shows all",
                     units_count(count).text, noun, units_plural(count));
}
