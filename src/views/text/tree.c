#include "profile/merged_tree.h"
#include "views/labels.h"
#include "views/units.h"
#include "views/view.h"

#include <stdlib.h>

enum {
    USUAL_NODES = 50,
    ROOM_FOR_THE_REST = 64, /* of a line, for the numbers and a short name */
    FEWEST_LEVELS = 4,
    MAX_LEVELS = 60,
};

struct tree_row {
    struct metrics_row metrics;
    int64_t id, parent, depth;
    double share;
};

#define AT(field) offsetof(struct tree_row, field)

static const struct column place_columns[] = {
    {"id", "", COLUMN_ID, AT(id), NULL},
    {"parent", "", COLUMN_ID, AT(parent), NULL},
    {"depth", "", COLUMN_ID, AT(depth), NULL},
};

static bool shows_suspensions(const struct view *view, const struct merged_tree *tree)
{
    for (uint32_t i = 1; i < tree->count && !view->by_cpu; i++)
        if (metrics_is_long_suspension(tree->nodes[i].suspended_ns, &tree->nodes[0].inclusive))
            return true;
    return false;
}

static struct table *start_table(const struct view *view, const struct merged_tree *tree)
{
    struct column share = {view->by_cpu ? "cpu_incl_pct" : "wall_incl_pct", "%", COLUMN_PERCENT,
                           AT(share), NULL};
    struct table *table = view_table(view);
    if (view->format == TABLE_TEXT) {
        table_add_column(table, &columns[COLUMN_CALLS], TABLE_FIXED);
        table_add_column(table, &columns[view->by_cpu ? COLUMN_CPU_INCL : COLUMN_WALL_INCL],
                         TABLE_ESTIMABLE);
        table_add_column(table, &share, TABLE_FIXED);
        table_add_column(table, &columns[view->by_cpu ? COLUMN_CPU_EXCL : COLUMN_WALL_EXCL],
                         TABLE_ESTIMABLE | TABLE_OPTIONAL);
        if (shows_suspensions(view, tree))
            table_add_column(table, &columns[COLUMN_SUSPENDED], TABLE_FIXED);
        table_add_column(table, &columns[COLUMN_NAME], TABLE_FUNCTION | TABLE_BRANCHED);
        return table;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(place_columns); i++)
        table_add_column(table, &place_columns[i], TABLE_FIXED);
    for (int id = COLUMN_TYPE; id <= COLUMN_CALLS || column_is_summed_time(id); id++)
        table_add_column(table, &columns[id], TABLE_FIXED);
    table_add_column(table, &share, TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_ESTIMATED], TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_SUSPENDED], TABLE_FIXED);
    return table;
}

struct candidate {
    int64_t weight;
    uint32_t node;
};

/* No child outweighs its parent or comes before it, so any prefix of this order is a tree. */
static int heaviest_first(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    if (first->weight != second->weight)
        return first->weight > second->weight ? -1 : 1;
    return first->node < second->node ? -1 : 1;
}

/* A coroutine that awaits for long matters, however little it runs, and so do its callers. */
static int64_t *weigh_nodes(const struct view *view, const struct merged_tree *tree)
{
    int64_t *weights = g_new0(int64_t, tree->count);
    bool suspensions = shows_suspensions(view, tree);
    for (uint32_t i = tree->count; --i;) {
        const struct merged_node *node = &tree->nodes[i];
        weights[i] = MAX(weights[i], view_weigh(view, &node->inclusive));
        weights[i] = MAX(weights[i], suspensions ? node->suspended_ns : 0);
        weights[node->parent] = MAX(weights[node->parent], weights[i]);
    }
    return weights;
}

/* Marks the nodes to show, and returns how many more are within the depth. */
static guint choose_nodes(const struct view *view, const struct merged_tree *tree, int depth,
                          bool *shown)
{
    g_autofree struct candidate *candidates = g_new(struct candidate, tree->count);
    g_autofree int64_t *weights = weigh_nodes(view, tree);
    guint count = 0, limit = view_limit(view, USUAL_NODES);
    for (uint32_t i = 1; i < tree->count; i++)
        if (depth == 0 || tree->nodes[i].depth <= (uint32_t)depth)
            candidates[count++] = (struct candidate){weights[i], i};
    if (count > limit)
        qsort(candidates, count, sizeof *candidates, heaviest_first);
    shown[0] = true;
    for (guint i = 0; i < MIN(count, limit); i++)
        shown[candidates[i].node] = true;
    return count - MIN(count, limit);
}

static bool has_later_sibling(const struct merged_tree *tree, const bool *shown, uint32_t node)
{
    uint32_t next = tree->nodes[node].end, end = tree->nodes[tree->nodes[node].parent].end;
    while (next < end && !shown[next])
        next = tree->nodes[next].end;
    return next < end;
}

/*
 * The name after the lines that join it to its parent. After `levels` levels the indentation starts
 * again from the left, behind the number of levels that it skips.
 */
static char *draw_branch(const struct merged_tree *tree, const bool *shown, uint32_t node,
                         uint32_t levels, const char *name)
{
    uint32_t depth = tree->nodes[node].depth, skipped = (depth - 1) / levels * levels;
    GString *branch = g_string_new(has_later_sibling(tree, shown, node) ? "|-" : "`-");
    for (; --depth > skipped;) {
        node = tree->nodes[node].parent;
        g_string_prepend(branch, has_later_sibling(tree, shown, node) ? "| " : "  ");
    }
    g_autofree char *drawn = g_string_free(branch, FALSE);
    return skipped ? g_strdup_printf("[+%u] %s%s", skipped, drawn, name)
                   : g_strconcat(drawn, name, NULL);
}

static struct tree_row make_row(const struct view *view, const struct merged_tree *tree,
                                uint32_t index)
{
    const struct merged_node *node = &tree->nodes[index];
    struct tree_row row = {
        .metrics = metrics_blank_row(view->profile, node->function),
        .id = index,
        .parent = index ? (int64_t)node->parent : PROFILE_UNKNOWN,
        .depth = node->depth,
        .share = units_share(view_weigh(view, &node->inclusive),
                             view_weigh(view, &tree->nodes[0].inclusive)),
    };
    row.metrics.calls = node->calls;
    row.metrics.suspended_ns = node->suspended_ns;
    row.metrics.exclusive = node->exclusive;
    row.metrics.inclusive = node->inclusive;
    metrics_mark_unknown_times(view->profile, &row.metrics);
    return row;
}

void view_tree(const struct view *view, int depth)
{
    int flags = MERGED_TREE_FOLD_RECURSION | (view->by_cpu ? MERGED_TREE_ORDER_BY_CPU : 0);
    g_autoptr(merged_tree_t) tree =
        merged_tree_below(view->profile, view->threads, view->functions, flags);
    g_autofree bool *shown = g_new0(bool, tree->count);
    guint omitted = choose_nodes(view, tree, depth, shown);

    g_auto(GStrv) labels = view->format == TABLE_TEXT ? labels_new(view->profile) : NULL;
    int width = terminal_of(view->out).width;
    int levels =
        width ? CLAMP((width - ROOM_FOR_THE_REST) / 2, FEWEST_LEVELS, MAX_LEVELS) : MAX_LEVELS;
    struct table *table = start_table(view, tree);
    for (uint32_t i = 0; i < tree->count; i++) {
        if (!shown[i])
            continue;
        struct tree_row row = make_row(view, tree, i);
        g_autofree char *branch =
            labels && i ? draw_branch(tree, shown, i, levels, labels[row.metrics.function]) : NULL;
        row.metrics.name = branch ?: row.metrics.name;
        table_add_row(table, &row, i ? TERMINAL_PLAIN : TERMINAL_CYAN);
    }
    table_finish(table);
    view_print_omitted(view, omitted, "node");
    view_print_idle(view);
}
