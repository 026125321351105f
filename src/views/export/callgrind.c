/*
 * The callgrind format. Its readers take a function's inclusive cost from the calls to it, so a
 * call carries the time that is attributed to its caller, and <Total> calls the outermost
 * functions.
 */
#include "profile/call_graph.h"
#include "views/export/export.h"

#include <inttypes.h>

struct writer {
    const struct profile *profile;
    FILE *out;
    char **names;
    GHashTable *objects, *files, *functions; /* from the strings written so far to their numbers */
};

/* A string is written once, and later only by its number. */
static void print_position(FILE *out, const char *key, GHashTable *numbers, const char *text)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, text));
    if (number) {
        fprintf(out, "%s=(%u)\n", key, number);
        return;
    }
    g_autofree char *escaped = terminal_escape(*text ? text : "???");
    number = g_hash_table_size(numbers) + 1;
    g_hash_table_insert(numbers, (char *)text, GUINT_TO_POINTER(number));
    fprintf(out, "%s=(%u) %s\n", key, number, escaped);
}

/* Returns the line at which it begins. */
static int64_t print_function(const struct writer *writer, uint32_t function, bool called)
{
    struct metrics_row row = metrics_blank_row(writer->profile, function);
    const char *module = row.module ?: "";
    /* Readers tell functions apart by file and name, and would show any file that exists as source.
     */
    g_autofree char *no_source = g_strdup_printf("[%s]", module);
    const char *file = row.source ?: row.module ? g_intern_string(no_source) : "";
    print_position(writer->out, called ? "cob" : "ob", writer->objects, module);
    print_position(writer->out, called ? "cfl" : "fl", writer->files, file);
    print_position(writer->out, called ? "cfn" : "fn", writer->functions,
                   function == PROFILE_NONE ? row.name : writer->names[function]);
    return MAX(row.line, 0);
}

static void print_time(const struct writer *writer, const struct metrics_time *time)
{
    for (int kind = 0; kind < TIME_KINDS; kind++)
        if (profile_knows_time(writer->profile, kind))
            fprintf(writer->out, " %" PRId64, metrics_time_get(time, kind));
    fputc('\n', writer->out);
}

static void print_cost(const struct writer *writer, int64_t line, const struct metrics_time *time)
{
    fprintf(writer->out, "%" PRId64, line);
    print_time(writer, time);
}

static int by_caller(const void *a, const void *b)
{
    uint32_t first = ((const struct call_edge *)a)->caller,
             second = ((const struct call_edge *)b)->caller;
    return (first > second) - (first < second);
}

static void print_calls(const struct writer *writer, const struct view *view)
{
    g_autoptr(merged_tree_t) tree =
        merged_tree_new(view->profile, view->threads, MERGED_TREE_PLAIN);
    g_autoptr(GArray) edges = call_graph_edges(view->profile, tree);
    g_array_sort(edges, by_caller);
    int64_t line = 0;
    for (guint i = 0; i < edges->len; i++) {
        const struct call_edge *edge = &g_array_index(edges, struct call_edge, i);
        if (i == 0 || edge->caller != edge[-1].caller) {
            fputc('\n', writer->out);
            line = print_function(writer, edge->caller, false);
        }
        /* The format has no unknown count, and after calls=0 a reader takes the cost for the
         * caller's own. */
        int64_t target = print_function(writer, edge->callee, true);
        fprintf(writer->out, "calls=%" PRId64 " %" PRId64 "\n", MAX(edge->calls, 1), target);
        print_cost(writer, line, &edge->of_callee);
    }
}

static void print_header(const struct writer *writer, const struct metrics_row *total)
{
    g_autofree char *program = export_program(writer->profile);
    g_autofree char *command = terminal_escape(program);
    g_autoptr(GString) events = g_string_new(NULL);
    fprintf(writer->out,
            "# callgrind format\nversion: 1\ncreator: calltime " CALLTIME_VERSION "\ncmd: %s\n"
            "positions: line\n",
            command);
    for (int kind = 0; kind < TIME_KINDS; kind++) {
        if (!profile_knows_time(writer->profile, kind))
            continue;
        g_autofree char *event = g_strdup(time_descriptions[kind].name);
        event[0] = g_ascii_toupper(event[0]);
        fprintf(writer->out, "event: %s : %s (ns)\n", event, time_descriptions[kind].title);
        g_string_append_printf(events, " %s", event);
    }
    fprintf(writer->out, "events:%s\nsummary:", events->str);
    print_time(writer, &total->exclusive);
}

void export_callgrind(const struct view *view)
{
    g_autoptr(metrics_t) metrics = metrics_new(view->profile, METRICS_BY_FUNCTION, view->threads);
    g_auto(GStrv) names = export_names(view->profile);
    g_autoptr(GHashTable) objects = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) functions = g_hash_table_new(g_str_hash, g_str_equal);
    struct writer writer = {view->profile, view->out, names, objects, files, functions};

    print_header(&writer, &metrics->total);
    for (guint i = 0; i < metrics->rows->len; i++) {
        const struct metrics_row *row = metrics_row_at(metrics, i);
        fputc('\n', view->out);
        print_cost(&writer, print_function(&writer, row->function, false), &row->exclusive);
    }
    print_calls(&writer, view);
}
