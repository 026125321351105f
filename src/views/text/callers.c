/* For each function: its callers, then the function itself, then its callees. */
#include "profile/call_graph.h"
#include "views/labels.h"
#include "views/units.h"
#include "views/view.h"

enum {
    USUAL_FUNCTIONS = 5,
    USUAL_MATCHES = 20,
    USUAL_NEIGHBOURS = 10
};

struct callers_row {
    struct metrics_row metrics; /* of the line's own function, but with the calls of the edge */
    const char *function, *function_module;
    int64_t function_id;
    const char *role;
    struct metrics_time attributed;
    double share; /* of the function's inclusive time */
};

#define AT(field) offsetof(struct callers_row, field)

static const struct column subject_columns[] = {
    {"function", "", COLUMN_TEXT, AT(function), NULL},
    {"function_module", "", COLUMN_TEXT, AT(function_module), NULL},
    {"function_id", "", COLUMN_ID, AT(function_id), NULL},
    {"role", "", COLUMN_TEXT, AT(role), NULL},
};
static const struct column attributed_wall = {"attributed_wall_ns", "ATTR WALL", COLUMN_TIME,
                                              AT(attributed.wall_ns), NULL};
static const struct column attributed_cpu = {"attributed_cpu_ns", "ATTR CPU", COLUMN_TIME,
                                             AT(attributed.cpu_ns), NULL};
static const struct column share = {"attributed_pct", "%", COLUMN_PERCENT, AT(share), NULL};

struct graph {
    const struct view *view;
    const struct metrics_row *total, **rows; /* by function */
    GSList **callers, **callees;             /* struct call_edge, by function */
    char **labels;                           /* only in text */
};

static struct table *start_text(const struct view *view)
{
    struct table *table = view_table(view);
    table_add_column(table, &columns[COLUMN_CALLS], TABLE_FIXED);
    table_add_column(table, view->by_cpu ? &attributed_cpu : &attributed_wall, TABLE_ESTIMABLE);
    table_add_column(table, &share, TABLE_FIXED);
    table_add_column(table, &columns[view->by_cpu ? COLUMN_CPU_INCL : COLUMN_WALL_INCL],
                     TABLE_ESTIMABLE | TABLE_OPTIONAL);
    table_add_column(table, view->by_cpu ? &attributed_wall : &attributed_cpu,
                     TABLE_ESTIMABLE | TABLE_SPARE);
    table_add_column(table, &columns[COLUMN_MODULE], TABLE_ELASTIC | TABLE_OPTIONAL);
    table_add_column(table, &columns[COLUMN_NAME], TABLE_FUNCTION);
    return table;
}

static struct table *start_data(const struct view *view)
{
    struct table *table = view_table(view);
    for (size_t i = 0; i < G_N_ELEMENTS(subject_columns); i++)
        table_add_column(table, &subject_columns[i], TABLE_FIXED);
    for (int id = COLUMN_TYPE; id <= COLUMN_CALLS; id++)
        table_add_column(table, &columns[id], TABLE_FIXED);
    table_add_column(table, &attributed_wall, TABLE_FIXED);
    table_add_column(table, &attributed_cpu, TABLE_FIXED);
    table_add_column(table, &share, TABLE_FIXED);
    for (int id = COLUMN_WALL_EXCL; id <= COLUMN_CPU_INCL; id++)
        table_add_column(table, &columns[id], TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_ESTIMATED], TABLE_FIXED);
    return table;
}

static struct callers_row make_row(const struct graph *graph, const char *role, uint32_t function,
                                   int64_t calls, const struct metrics_time *attributed)
{
    struct callers_row row = {.role = role, .attributed = *attributed};
    row.metrics = function == PROFILE_NONE ? *graph->total : *graph->rows[function];
    row.metrics.calls = calls;
    return row;
}

static void add_row(struct table *table, const struct graph *graph,
                    const struct metrics_row *subject, struct callers_row row)
{
    bool is_subject = g_str_equal(row.role, "self");
    row.function = subject->name;
    row.function_module = subject->module;
    row.function_id = subject->function;
    row.share = units_share(view_weigh(graph->view, &row.attributed),
                            view_weigh(graph->view, &subject->inclusive));
    g_autofree char *marked = NULL;
    if (graph->labels) {
        uint32_t function = row.metrics.function;
        marked = g_strconcat(is_subject ? "* " : "  ",
                             function == PROFILE_NONE ? row.metrics.name : graph->labels[function],
                             NULL);
        row.metrics.name = marked;
    }
    table_add_row(table, &row, is_subject ? TERMINAL_CYAN : TERMINAL_PLAIN);
}

static const struct metrics_time *time_of_edge(const struct call_edge *edge, bool of_callers)
{
    return of_callers ? &edge->of_callee : &edge->of_caller;
}

struct order {
    const struct view *view;
    bool of_callers;
};

static int lightest_first(const void *a, const void *b, void *data)
{
    const struct order *order = data;
    int64_t first = view_weigh(order->view, time_of_edge(a, order->of_callers));
    int64_t second = view_weigh(order->view, time_of_edge(b, order->of_callers));
    return (first > second) - (first < second);
}

static int heaviest_first(const void *a, const void *b, void *order)
{
    return lightest_first(b, a, order);
}

/* In text the neighbours past the limit share a line, so that the lines still add up. */
static void add_rest(struct table *table, const struct graph *graph,
                     const struct metrics_row *subject, struct callers_row rest, guint count)
{
    g_autofree char *name = g_strdup_printf("<%s more>", units_count(count).text);
    rest.metrics.name = name;
    rest.metrics.inclusive.wall_ns = rest.metrics.inclusive.cpu_ns = PROFILE_UNKNOWN;
    if (count && graph->view->format == TABLE_TEXT)
        add_row(table, graph, subject, rest);
}

/* The heaviest caller and the heaviest callee are next to the function. */
static void add_neighbours(struct table *table, struct graph *graph,
                           const struct metrics_row *subject, bool of_callers)
{
    GSList **edges = &(of_callers ? graph->callers : graph->callees)[subject->function];
    *edges = g_slist_sort_with_data(*edges, of_callers ? lightest_first : heaviest_first,
                                    &(struct order){graph->view, of_callers});
    guint count = g_slist_length(*edges), place = 0;
    guint omitted = count - MIN(count, view_limit(graph->view, USUAL_NEIGHBOURS));
    const char *role = of_callers ? "caller" : "callee";
    struct callers_row rest =
        make_row(graph, role, PROFILE_NONE, PROFILE_UNKNOWN, &(struct metrics_time){0});
    for (const GSList *item = *edges; item; item = item->next, place++) {
        const struct call_edge *edge = item->data;
        if (of_callers ? place < omitted : place >= count - omitted) {
            rest.metrics.calls = metrics_add_known(rest.metrics.calls, edge->calls);
            metrics_time_add(&rest.attributed, time_of_edge(edge, of_callers));
            continue;
        }
        if (of_callers && place == omitted)
            add_rest(table, graph, subject, rest, omitted);
        struct callers_row row = make_row(graph, role, of_callers ? edge->caller : edge->callee,
                                          edge->calls, time_of_edge(edge, of_callers));
        row.metrics.estimated |= of_callers && subject->estimated;
        add_row(table, graph, subject, row);
    }
    if (!of_callers)
        add_rest(table, graph, subject, rest, omitted);
}

static void add_function(struct table *table, struct graph *graph,
                         const struct metrics_row *subject)
{
    add_neighbours(table, graph, subject, true);
    add_row(table, graph, subject,
            make_row(graph, "self", subject->function, subject->calls, &subject->exclusive));
    add_neighbours(table, graph, subject, false);
}

static void print_functions(struct graph *graph, const struct metrics *metrics)
{
    const struct view *view = graph->view;
    bool text = view->format == TABLE_TEXT;
    g_autoptr(GArray) rows = view_select_rows(
        view, metrics, &columns[view->by_cpu ? COLUMN_CPU_EXCL : COLUMN_WALL_EXCL]);
    guint shown =
        MIN(rows->len, view_limit(view, view->functions ? USUAL_MATCHES : USUAL_FUNCTIONS));
    struct table *table = text ? start_text(view) : start_data(view);
    for (guint i = 0; i < shown; i++) {
        if (text && i > 0) {
            table_finish(table);
            fputc('\n', view->out);
            table = start_text(view);
        }
        add_function(table, graph, &g_array_index(rows, struct metrics_row, i));
    }
    table_finish(table);
    view_print_omitted(view, rows->len - shown, "function");
    view_print_idle(view);
}

void view_callers(const struct view *view)
{
    const struct profile *profile = view->profile;
    guint count = profile->functions->len;
    g_autoptr(metrics_t) metrics = metrics_new(profile, METRICS_BY_FUNCTION, view->threads);
    g_autoptr(merged_tree_t) tree = merged_tree_new(profile, view->threads, MERGED_TREE_PLAIN);
    g_autoptr(GArray) edges = call_graph_edges(profile, tree);
    g_auto(GStrv) labels = view->format == TABLE_TEXT ? labels_new(profile) : NULL;

    g_autofree const struct metrics_row **rows = view_index_rows(metrics, count);
    g_autofree GSList **callers = g_new0(GSList *, count);
    g_autofree GSList **callees = g_new0(GSList *, count);
    for (guint i = 0; i < edges->len; i++) {
        struct call_edge *edge = &g_array_index(edges, struct call_edge, i);
        callers[edge->callee] = g_slist_prepend(callers[edge->callee], edge);
        if (edge->caller != PROFILE_NONE)
            callees[edge->caller] = g_slist_prepend(callees[edge->caller], edge);
    }

    print_functions(&(struct graph){view, &metrics->total, rows, callers, callees, labels},
                    metrics);
    for (guint i = 0; i < count; i++) {
        g_slist_free(callers[i]);
        g_slist_free(callees[i]);
    }
}
