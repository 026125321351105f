#include "views/overview.h"

#include "profile/merged_tree.h"
#include "profile/ownership.h"
#include "profile/scope.h"
#include "views/columns.h"

struct search {
    const struct merged_tree *tree;
    const bool *own;
    enum time_kind clock;
    struct metrics_time *foreign; /* for each node, its time outside the own functions below it */
};

static int64_t weigh(const struct search *search, const struct metrics_time *time)
{
    return metrics_time_get(time, search->clock);
}

static bool is_own(const struct search *search, uint32_t node)
{
    return node && search->own[search->tree->nodes[node].function];
}

static struct metrics_time *find_foreign_times(const struct search *search)
{
    struct metrics_time *times = g_new0(struct metrics_time, search->tree->count);
    for (uint32_t i = search->tree->count - 1; i > 0; i--) {
        metrics_time_add(&times[i], &search->tree->nodes[i].exclusive);
        if (!is_own(search, i))
            metrics_time_add(&times[search->tree->nodes[i].parent], &times[i]);
    }
    return times;
}

/* Returns the node at which a function took most time, or <Total> for PROFILE_NONE. */
static uint32_t find_hottest(const struct search *search, uint32_t function)
{
    uint32_t hottest = 0;
    for (uint32_t i = 1; i < search->tree->count; i++)
        if (search->tree->nodes[i].function == function &&
            (!hottest ||
             weigh(search, &search->foreign[i]) > weigh(search, &search->foreign[hottest])))
            hottest = i;
    return hottest;
}

/* Returns the heaviest callee that is not the program's own, or 0 if there is none. */
static uint32_t find_foreign_callee(const struct search *search, uint32_t parent)
{
    const struct merged_node *nodes = search->tree->nodes;
    uint32_t heaviest = 0;
    for (uint32_t i = parent + 1; i < nodes[parent].end; i = nodes[i].end)
        if (!is_own(search, i) && (!heaviest || weigh(search, &search->foreign[i]) >
                                                    weigh(search, &search->foreign[heaviest])))
            heaviest = i;
    return heaviest;
}

static struct overview_step step_at(const struct search *search, uint32_t index)
{
    const struct merged_node *node = &search->tree->nodes[index];
    return (struct overview_step){node->function, node->calls, node->inclusive};
}

static void add_path(struct overview *overview, const struct search *search, uint32_t function)
{
    uint32_t hottest = find_hottest(search, function);
    for (uint32_t i = hottest; i; i = search->tree->nodes[i].parent)
        overview->own_steps += is_own(search, i);
    g_array_set_size(overview->path, overview->own_steps);
    for (uint32_t i = hottest, place = overview->own_steps; i; i = search->tree->nodes[i].parent)
        if (is_own(search, i))
            g_array_index(overview->path, struct overview_step, --place) = step_at(search, i);

    uint32_t next = find_foreign_callee(search, hottest);
    int64_t half = weigh(search, &search->foreign[hottest ?: next]) / 2;
    for (; next && weigh(search, &search->foreign[next]) > half;
         next = find_foreign_callee(search, next)) {
        struct overview_step step = step_at(search, next);
        g_array_append_val(overview->path, step);
    }
}

static GArray *find_own_rows(const struct profile *profile, const bool *own, const bool *threads,
                             bool by_cpu)
{
    g_autoptr(profile_t) narrow = scope_narrow(profile, own);
    g_autoptr(metrics_t) metrics = metrics_new(narrow, METRICS_BY_FUNCTION, threads);
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct metrics_row));
    for (guint i = 0; i < metrics->rows->len; i++) {
        const struct metrics_row *row = metrics_row_at(metrics, i);
        if (row->function < profile->functions->len && own[row->function])
            g_array_append_vals(rows, row, 1);
    }
    column_sort(&columns[by_cpu ? COLUMN_CPU_EXCL : COLUMN_WALL_EXCL], rows);
    return rows;
}

struct overview *overview_new(const struct profile *profile, bool by_cpu)
{
    struct overview *overview = g_new0(struct overview, 1);
    g_autofree bool *own = ownership_of_functions(profile);
    overview->idle = idle_find(profile);
    overview->own_rows = find_own_rows(profile, own, overview->idle->busy, by_cpu);
    overview->path = g_array_new(FALSE, FALSE, sizeof(struct overview_step));

    g_autoptr(merged_tree_t) tree =
        merged_tree_new(profile, overview->idle->busy, MERGED_TREE_FOLD_RECURSION);
    struct search search = {tree, own, by_cpu ? TIME_CPU : TIME_WALL, NULL};
    g_autofree struct metrics_time *foreign = find_foreign_times(&search);
    search.foreign = foreign;
    overview->total = tree->nodes[0].inclusive;
    add_path(overview, &search,
             overview->own_rows->len
                 ? g_array_index(overview->own_rows, struct metrics_row, 0).function
                 : PROFILE_NONE);
    return overview;
}

void overview_free(struct overview *overview)
{
    idle_free(overview->idle);
    g_array_unref(overview->own_rows);
    g_array_unref(overview->path);
    g_free(overview);
}
