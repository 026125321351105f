/*
 * speedscope's "evented" format, with a call tree laid out as if each of its nodes had run once,
 * the heaviest first. Its size follows the number of nodes, whatever their depth.
 */
#include "profile/merged_tree.h"
#include "views/export/export.h"

#include <inttypes.h>

/* Threads past the heaviest are only in the profile of all threads. */
enum {
    MAX_THREADS = 32
};

static void print_frames(const struct view *view)
{
    g_auto(GStrv) names = export_names(view->profile);
    for (guint i = 0; names[i]; i++) {
        const struct profile_function *function = profile_function_at(view->profile, i);
        fputs(i ? ",\n{\"name\":" : "\n{\"name\":", view->out);
        table_write_json_text(view->out, names[i]);
        fputs(",\"file\":", view->out);
        table_write_json_text(view->out,
                              function->source
                                  ?: profile_module_at(view->profile, function->module)->path);
        if (function->line > 0)
            fprintf(view->out, ",\"line\":%" PRId64, function->line);
        fputc('}', view->out);
    }
}

static void print_event(FILE *out, const char *before, char type, const struct merged_node *node,
                        int64_t at)
{
    fprintf(out, "%s\n{\"type\":\"%c\",\"frame\":%u,\"at\":%" PRId64 "}", before, type,
            node->function, at);
}

static void print_events(const struct view *view, const struct merged_tree *tree)
{
    int64_t now = 0;
    uint32_t open = 0;
    for (uint32_t i = 1; i <= tree->count; i++) {
        uint32_t parent = i < tree->count ? tree->nodes[i].parent : 0;
        for (; open != parent; open = tree->nodes[open].parent) {
            now += view_weigh(view, &tree->nodes[open].exclusive);
            print_event(view->out, ",", 'C', &tree->nodes[open], now);
        }
        if (i < tree->count)
            print_event(view->out, i > 1 ? "," : "", 'O', &tree->nodes[open = i], now);
    }
}

static void print_profile(const struct view *view, const char *name, const bool *threads)
{
    g_autoptr(merged_tree_t) tree = merged_tree_new(
        view->profile, threads, view->by_cpu ? MERGED_TREE_ORDER_BY_CPU : MERGED_TREE_PLAIN);
    fputs("\n{\"type\":\"evented\",\"name\":", view->out);
    table_write_json_text(view->out, name);
    fprintf(view->out,
            ",\"unit\":\"nanoseconds\",\"startValue\":0,\"endValue\":%" PRId64 ",\"events\":[",
            view_weigh(view, &tree->nodes[0].inclusive));
    print_events(view, tree);
    fputs("]}", view->out);
}

static void print_threads(const struct view *view)
{
    const struct profile *profile = view->profile;
    g_autoptr(metrics_t) metrics = metrics_new(profile, METRICS_BY_THREAD, view->threads);
    column_sort(&columns[view->by_cpu ? COLUMN_CPU_EXCL : COLUMN_WALL_EXCL], metrics->rows);
    for (guint i = 0; metrics->rows->len > 1 && i < MIN(metrics->rows->len, MAX_THREADS); i++) {
        const struct metrics_row *row = metrics_row_at(metrics, i);
        g_autofree char *name = g_strdup_printf("%s (thread %" PRId64 ")", row->name, row->tid);
        g_autofree bool *only = g_new0(bool, profile->threads->len);
        only[row->thread] = true;
        fputc(',', view->out);
        print_profile(view, name, only);
    }
}

void export_speedscope(const struct view *view)
{
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
          "\"exporter\":\"calltime@" CALLTIME_VERSION "\",\"activeProfileIndex\":0,\"name\":",
          view->out);
    g_autofree char *program = export_program(view->profile);
    table_write_json_text(view->out, program);
    fputs(",\n\"shared\":{\"frames\":[", view->out);
    print_frames(view);
    fputs("]},\n\"profiles\":[", view->out);
    print_profile(view, "All threads", view->threads);
    print_threads(view);
    fputs("]}\n", view->out);
}
