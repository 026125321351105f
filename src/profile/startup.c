#include "profile/startup.h"

#include "profile/merged_tree.h"
#include "profile/pair_index.h"

#define library_at(startup, i) (&g_array_index((startup)->libraries, struct startup_library, i))

static bool is_init(const struct profile *profile, const struct merged_node *node)
{
    return node->function != PROFILE_NONE &&
           profile_function_at(profile, node->function)->type == PROFILE_INIT;
}

/* Each node's inclusive time, without that of the `init` nodes below it. */
static struct metrics_time *own_times(const struct profile *profile, const struct merged_tree *tree)
{
    struct metrics_time *own = g_new0(struct metrics_time, tree->count);
    for (uint32_t i = tree->count - 1; i > 0; i--) {
        metrics_time_add(&own[i], &tree->nodes[i].exclusive);
        if (!is_init(profile, &tree->nodes[i]))
            metrics_time_add(&own[tree->nodes[i].parent], &own[i]);
    }
    return own;
}

static struct startup_library *find_library(struct startup *startup, struct pair_index *index,
                                            uint32_t function)
{
    uint32_t found = pair_index_get(index, function, PROFILE_NONE, startup->libraries->len);
    if (found == startup->libraries->len) {
        struct startup_library library = {
            .function = function,
            .calls = PROFILE_UNKNOWN,
            .constructors = g_array_new(FALSE, FALSE, sizeof(struct startup_constructor))};
        g_array_append_val(startup->libraries, library);
    }
    return library_at(startup, found);
}

static struct startup_constructor *find_constructor(struct startup_library *library,
                                                    struct pair_index *index, uint32_t function)
{
    uint32_t found = pair_index_get(index, library->function, function, library->constructors->len);
    if (found == library->constructors->len) {
        struct startup_constructor constructor = {.function = function, .calls = PROFILE_UNKNOWN};
        g_array_append_val(library->constructors, constructor);
    }
    return &g_array_index(library->constructors, struct startup_constructor, found);
}

static void add_libraries(struct startup *startup, const struct profile *profile,
                          const bool *threads)
{
    g_autoptr(merged_tree_t) tree = merged_tree_new(profile, threads, MERGED_TREE_PLAIN);
    g_autofree struct metrics_time *own = own_times(profile, tree);
    g_autoptr(pair_index_t) index = pair_index_new(0);
    for (uint32_t i = 1; i < tree->count; i++) {
        const struct merged_node *node = &tree->nodes[i], *parent = &tree->nodes[node->parent];
        if (is_init(profile, node)) {
            struct startup_library *library = find_library(startup, index, node->function);
            library->calls = metrics_add_known(library->calls, node->calls);
            metrics_time_add(&library->time, &own[i]);
            metrics_time_add(&startup->total, &own[i]);
        } else if (is_init(profile, parent)) {
            struct startup_library *library = find_library(startup, index, parent->function);
            struct startup_constructor *constructor =
                find_constructor(library, index, node->function);
            constructor->calls = metrics_add_known(constructor->calls, node->calls);
            metrics_time_add(&constructor->time, &own[i]);
        }
    }
}

static void add_time_before_main(struct startup *startup, const struct profile *profile,
                                 const bool *threads)
{
    g_autofree bool *counts = g_new0(bool, profile->processes->len);
    for (guint i = 0; threads && i < profile->threads->len; i++)
        counts[profile_thread_at(profile, i)->process] |= threads[i];
    for (guint i = 0; i < profile->processes->len; i++) {
        int64_t ns = profile_process_at(profile, i)->before_main_ns;
        if (ns >= 0 && (!threads || counts[i])) {
            startup->before_main_ns = metrics_add_known(startup->before_main_ns, ns);
            startup->process_count++;
        }
    }
}

/* `offset` is where the items have their struct metrics_time. */
static int slowest_first(const void *a, const void *b, void *offset)
{
    int64_t first = G_STRUCT_MEMBER(struct metrics_time, a, GPOINTER_TO_SIZE(offset)).wall_ns;
    int64_t second = G_STRUCT_MEMBER(struct metrics_time, b, GPOINTER_TO_SIZE(offset)).wall_ns;
    return (first < second) - (first > second);
}

struct startup *startup_new(const struct profile *profile, const bool *threads)
{
    struct startup *startup = g_new0(struct startup, 1);
    startup->libraries = g_array_new(FALSE, FALSE, sizeof(struct startup_library));
    startup->before_main_ns = PROFILE_UNKNOWN;
    add_libraries(startup, profile, threads);
    add_time_before_main(startup, profile, threads);

    g_array_sort_with_data(startup->libraries, slowest_first,
                           GSIZE_TO_POINTER(offsetof(struct startup_library, time)));
    for (guint i = 0; i < startup->libraries->len; i++)
        g_array_sort_with_data(library_at(startup, i)->constructors, slowest_first,
                               GSIZE_TO_POINTER(offsetof(struct startup_constructor, time)));
    return startup;
}

void startup_free(struct startup *startup)
{
    for (guint i = 0; i < startup->libraries->len; i++)
        g_array_unref(library_at(startup, i)->constructors);
    g_array_unref(startup->libraries);
    g_free(startup);
}
