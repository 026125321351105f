/*
 * Every caller of a function that has slowed down grows with it, so the search is for the deepest
 * function that holds a large part of a row's growth. That one may be innocent in its turn: a
 * library function that is only called more often, or an old helper that a new function calls. Then
 * the blame moves back up its path, to the program's own function or the new one.
 */
#include "views/gate/blame.h"

#include "profile/ownership.h"
#include "views/gate/paired_tree.h"

/* A function explains a growth if it holds this much of it. */
#define EXPLAINING_SHARE 0.4
/* A new function that holds far more time than was added has only taken the place of another. */
#define REPLACING_SHARE 2.0

struct blame {
    const struct comparison *comparison;
    const GArray *nodes;
    enum column_id column;
    double slowdown;
    bool *own; /* for each function of the new profile */
};

/* What one function adds to the growth of the row that is being explained. */
struct part {
    double growth;
    uint32_t node; /* where it grew most, or 0 */
};

struct blame *blame_new(const struct comparison *comparison, const GArray *nodes,
                        enum column_id column, double slowdown)
{
    struct blame *blame = g_new(struct blame, 1);
    *blame = (struct blame){comparison, nodes, column, slowdown,
                            ownership_of_functions(comparison->after)};
    return blame;
}

void blame_free(struct blame *blame)
{
    g_free(blame->own);
    g_free(blame);
}

static bool is_new(const struct blame *blame, uint32_t node)
{
    return g_str_equal(
        comparison_any_row(blame->comparison, paired_node_at(blame->nodes, node)->row)->status,
        "added");
}

bool blame_is_own(const struct blame *blame, uint32_t node)
{
    const struct comparison_row *row =
        comparison_any_row(blame->comparison, paired_node_at(blame->nodes, node)->row);
    return node && !g_str_equal(row->status, "removed") && blame->own[row->after.function];
}

/* Whether the column holds a function's callees too. Latencies do. */
static bool is_inclusive(enum column_id column)
{
    return columns[column].kind == COLUMN_TIME &&
           column != column_of_time(column_clock(column), false);
}

static double growth_at(const struct blame *blame, uint32_t index)
{
    const struct paired_node *node = paired_node_at(blame->nodes, index);
    const double *values =
        is_inclusive(blame->column) || index == 0 ? node->inclusive : node->exclusive;
    return values[COMPARISON_AFTER] - blame->slowdown * values[COMPARISON_BEFORE];
}

static void add_part(const struct blame *blame, struct part *part, uint32_t node)
{
    if (paired_node_at(blame->nodes, node)->recursive && is_inclusive(blame->column))
        return;
    part->growth += growth_at(blame, node);
    if (!part->node || growth_at(blame, node) > growth_at(blame, part->node))
        part->node = node;
}

/* Returns each function's part in the row's growth, and last that of <Total>. */
static struct part *find_parts(const struct blame *blame, uint32_t row)
{
    guint total = blame->comparison->all_rows->len;
    struct part *parts = g_new0(struct part, total + 1);
    bool has_callees = row == PROFILE_NONE ||
                       (is_inclusive(blame->column) && column_is_summed_time(blame->column));
    for (uint32_t i = 0, end = 0; i < blame->nodes->len; i++) {
        const struct paired_node *node = paired_node_at(blame->nodes, i);
        if (node->row == row && i >= end)
            end = has_callees ? paired_tree_end(blame->nodes, i) : i + 1;
        if (i < end)
            add_part(blame, &parts[MIN(node->row, total)], i);
    }
    /* The tree has no instructions, and so stands in for them only in choosing a path. */
    for (guint i = 0; blame->column == COLUMN_INSTRUCTIONS && i <= total; i++)
        parts[i].growth =
            (double)comparison_any_row(blame->comparison, i)->changes[COLUMN_INSTRUCTIONS].amount;
    return parts;
}

static bool is_called_more(const struct blame *blame, uint32_t index)
{
    const double *calls = paired_node_at(blame->nodes, index)->calls;
    return !(calls[COMPARISON_AFTER] <= calls[COMPARISON_BEFORE]);
}

static uint32_t find_culprit(const struct blame *blame, uint32_t deepest, double growth)
{
    uint32_t own = 0, new = 0;
    bool called_more = false;
    for (uint32_t i = deepest; i; i = paired_node_at(blame->nodes, i)->parent) {
        if (is_new(blame, i) &&
            paired_node_growth(paired_node_at(blame->nodes, i)) < REPLACING_SHARE * growth &&
            (!new || !blame_is_own(blame, new)))
            new = i;
        if (!own && blame_is_own(blame, i))
            own = i;
        called_more |= !own && is_called_more(blame, i);
    }
    if (new &&blame_is_own(blame, new))
        return new;
    /* A library that nothing of the program's own leads to, or that does the same calls more
     * slowly, has itself to blame. */
    return own && called_more ? own : new ?: deepest;
}

static struct blame_finding explain(const struct blame *blame, uint32_t row)
{
    guint total = blame->comparison->all_rows->len;
    g_autofree struct part *parts = find_parts(blame, row);
    g_autofree struct part *overall = find_parts(blame, PROFILE_NONE);
    double growth = parts[MIN(row, total)].growth;
    uint32_t deepest = parts[MIN(row, total)].node;
    /* A function whose time has only moved here from its other callers explains nothing. */
    for (guint i = 0; growth > 0 && i < total; i++)
        if (parts[i].growth >= EXPLAINING_SHARE * growth &&
            overall[i].growth > parts[i].growth / 2 &&
            paired_node_at(blame->nodes, parts[i].node)->depth >
                paired_node_at(blame->nodes, deepest)->depth)
            deepest = parts[i].node;
    uint32_t culprit = find_culprit(blame, deepest, growth);
    /* An exclusive value is the function's alone, so only a new caller can take the blame from it.
     */
    return (struct blame_finding){
        is_inclusive(blame->column) || is_new(blame, culprit) ? culprit : deepest, deepest};
}

struct blame_finding blame_explain(const struct blame *blame, uint32_t row)
{
    /* Where the slowdown is most of the row's growth, it is the very thing to be explained. */
    struct blame adjusted = *blame;
    double percent = comparison_any_row(blame->comparison, row)->changes[blame->column].percent;
    if (blame->slowdown - 1 > (1 - EXPLAINING_SHARE) * percent / 100)
        adjusted.slowdown = 1;
    return explain(&adjusted, row);
}

bool blame_follows_from(const struct blame *blame, struct blame_finding finding,
                        struct blame_finding cause)
{
    const struct paired_node *culprit = paired_node_at(blame->nodes, finding.culprit);
    if (culprit->row == paired_node_at(blame->nodes, cause.culprit)->row)
        return true;
    bool is_below = finding.culprit > cause.culprit &&
                    finding.culprit < paired_tree_end(blame->nodes, cause.culprit);
    return cause.culprit && is_below && is_inclusive(blame->column) &&
           !blame_is_own(blame, finding.culprit) && is_called_more(blame, finding.culprit);
}
