/*
 * The report compares the two profiles once for each of its scopes, so that the switch to the
 * program's own code holds on the page of changes too.
 */
#include "views/html/changes.h"

#include "profile/ownership.h"
#include "profile/scope.h"
#include "views/gate/paired_tree.h"
#include "views/html/json.h"
#include "views/selection.h"

#include <math.h>

/* Most nodes of a huge tree have a few microseconds, and would make the report megabytes larger. */
#define MAX_UNFOLDED_NODES 50000
#define SPECK_SHARE        1e-6

static const char *const side_names[] = {[COMPARISON_BEFORE] = "old", [COMPARISON_AFTER] = "new"};

static bool is_shown(enum column_id id, const struct html_comparison *request)
{
    return id == request->sort || id == COLUMN_CALLS || id == COLUMN_WALL_EXCL ||
           id == COLUMN_WALL_INCL || id == COLUMN_CPU_EXCL || id == COLUMN_P50 ||
           id == COLUMN_P99 || id == COLUMN_INSTRUCTIONS;
}

static json_t *side_json(const struct profile *profile, const char *path)
{
    const struct profile_run *run = profile_run_at(profile, 0);
    return json_pack("{so so so so si}", "path", html_text(path), "command",
                     html_text(run->command), "host", html_text(run->host), "started_unix_ns",
                     html_number(run->started_unix_ns), "runs", (int)profile->runs->len);
}

/* For each of `all_rows`, whether --function names it. The caller frees the array. */
static bool *choose_rows(const struct comparison *comparison, char *const *patterns)
{
    bool *chosen = g_new0(bool, comparison->all_rows->len + 1);
    for (int side = 0; side < COMPARISON_SIDES; side++) {
        const struct profile *profile = comparison_profile(comparison, side);
        g_autofree bool *marks = g_new0(bool, profile->functions->len + 1);
        for (char *const *pattern = patterns; pattern && *pattern; pattern++)
            selection_mark_functions(profile, *pattern, marks);
        for (guint i = 0; i < profile->functions->len; i++)
            if (comparison->row_of_function[side][i] != PROFILE_NONE)
                chosen[comparison->row_of_function[side][i]] |= marks[i] || !patterns;
    }
    return chosen;
}

/* Each column has the old and the new value of every row, and last those of <Total>. */
static json_t *columns_json(const struct comparison *comparison,
                            const struct html_comparison *request)
{
    json_t *list = json_array();
    for (enum column_id id = 0; id < COLUMNS; id++) {
        if (!is_shown(id, request))
            continue;
        json_t *column = html_column(&columns[id]);
        for (guint i = 0; i <= comparison->all_rows->len; i++) {
            const struct comparison_row *row = comparison_any_row(comparison, i);
            html_append(column, "old", html_number(column_number(&columns[id], &row->before)));
            html_append(column, "new", html_number(column_number(&columns[id], &row->after)));
        }
        json_array_append_new(list, column);
    }
    return list;
}

static json_t *rows_json(const struct comparison *comparison, char *const *patterns)
{
    g_autoptr(GHashTable) labels = comparison_label_modules(comparison);
    g_autofree bool *chosen = choose_rows(comparison, patterns);

    json_t *list = json_object();
    for (guint i = 0; i < comparison->all_rows->len; i++) {
        const struct comparison_row *row = comparison_any_row(comparison, i);
        bool removed = g_str_equal(row->status, "removed");
        html_append_name(list, row->after.name);
        html_append(list, "module", html_text(g_hash_table_lookup(labels, row->after.module)));
        html_append(list, "type", json_string(row->after.type));
        html_append(list, "status", json_string(row->status));
        html_append(list, "estimated", json_boolean(row->after.estimated));
        html_append(list, "chosen", json_boolean(chosen[i]));
        html_append(list, "function", html_index(removed ? PROFILE_NONE : row->after.function));
    }
    return list;
}

/* A copy in which idle threads have no time. It shares all but its contexts with the profile. */
static struct profile without_idle_time(const struct profile *profile, const struct idle *idle)
{
    struct profile busy = *profile;
    busy.contexts = g_array_copy(profile->contexts);
    for (guint i = 0; i < busy.contexts->len; i++) {
        struct profile_context *context = profile_context_at(&busy, i);
        if (!idle->busy[context->thread])
            *context = (struct profile_context){context->parent, context->thread, context->function,
                                                .calls = 0};
    }
    return busy;
}

static double larger_time(const struct paired_node *node)
{
    return MAX(node->inclusive[COMPARISON_BEFORE], node->inclusive[COMPARISON_AFTER]);
}

/* Gives the time of each subtree that is too small to matter to its caller, and marks its nodes. */
static void fold_specks(GArray *nodes, bool *folded)
{
    double least =
        nodes->len > MAX_UNFOLDED_NODES ? SPECK_SHARE * larger_time(paired_node_at(nodes, 0)) : 0;
    for (guint i = nodes->len; i-- > 1;) {
        const struct paired_node *node = paired_node_at(nodes, i);
        folded[i] = node->parent && larger_time(node) <= least;
        for (int side = 0; folded[i] && side < COMPARISON_SIDES; side++)
            paired_node_at(nodes, node->parent)->exclusive[side] += node->exclusive[side];
    }
}

/* The paired tree has means for one run, and the table has those only if the runs are unequal. */
static json_t *tree_json(const struct comparison *comparison, enum column_id column)
{
    g_autoptr(GArray) nodes = paired_tree_new(comparison, column);
    g_autofree bool *folded = g_new0(bool, nodes->len);
    g_autofree uint32_t *place = g_new0(uint32_t, nodes->len);
    double runs = comparison->per_run ? 1 : comparison->after->runs->len;
    json_t *list = json_pack("{s[] s[] s[] s[]}", "up", "row", "old", "new");
    fold_specks(nodes, folded);
    for (guint i = 1, count = 0; i < nodes->len; i++) {
        const struct paired_node *node = paired_node_at(nodes, i);
        if (folded[i])
            continue;
        place[i] = ++count;
        html_append(list, "up", json_integer(node->parent ? count - place[node->parent] : 0));
        html_append(list, "row", json_integer(node->row));
        for (int side = 0; side < COMPARISON_SIDES; side++)
            html_append(list, side_names[side],
                        json_integer(llround(node->exclusive[side] * runs)));
    }
    return list;
}

static json_t *table_json(const struct comparison *comparison,
                          const struct html_comparison *request,
                          struct idle *const idle[COMPARISON_SIDES])
{
    json_t *block =
        json_pack("{so so sb ss si}", "rows", rows_json(comparison, request->patterns), "columns",
                  columns_json(comparison, request), "per_run", comparison->per_run, "sort",
                  columns[request->sort].key, "top", MAX(request->top, 0));
    for (int side = 0; side < COMPARISON_SIDES; side++) {
        json_t *object = side_json(comparison_profile(comparison, side), request->paths[side]);
        json_object_set_new(object, "idle_ns", json_integer(idle[side]->wall_ns));
        json_object_set_new(block, side_names[side], object);
    }
    return block;
}

/* Idle threads are set aside, as on every page. If there are any, a second table counts them. */
static void write_scope(const struct html_comparison *request, const struct profile *before,
                        const struct profile *after, struct idle *const idle[COMPARISON_SIDES],
                        const char *prefix, FILE *out)
{
    struct profile busy_before = without_idle_time(before, idle[COMPARISON_BEFORE]);
    struct profile busy_after = without_idle_time(after, idle[COMPARISON_AFTER]);
    struct comparison *busy = comparison_new(&busy_before, &busy_after, NULL, NULL);
    html_write_block(out, table_json(busy, request, idle), "%schanges", prefix);
    html_write_block(out, tree_json(busy, COLUMN_WALL_EXCL), "%schanges-wall", prefix);
    html_write_block(out, tree_json(busy, COLUMN_CPU_EXCL), "%schanges-cpu", prefix);
    comparison_free(busy);
    g_array_unref(busy_before.contexts);
    g_array_unref(busy_after.contexts);

    if (!idle[COMPARISON_BEFORE]->wall_ns && !idle[COMPARISON_AFTER]->wall_ns)
        return;
    g_autoptr(comparison_t) all = comparison_new(before, after, NULL, NULL);
    html_write_block(out, table_json(all, request, idle), "%schanges-all", prefix);
}

void html_changes_write(const struct html_report *report, FILE *out)
{
    const struct html_comparison *request = report->options->comparison;
    if (!request)
        return;
    g_autoptr(idle_t) idle_before = idle_find(request->before);
    struct idle *const idle[] = {idle_before, report->idle};
    write_scope(request, request->before, report->profile, idle, "", out);
    if (!report->narrow)
        return;
    g_autofree bool *own = request->kept ? NULL : ownership_of_functions(request->before);
    g_autoptr(profile_t) narrow = scope_narrow(request->before, request->kept ?: own);
    write_scope(request, narrow, report->narrow, idle, "narrow-", out);
}
