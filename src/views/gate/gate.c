/*
 * Each row that matters is judged by itself (certainty.h). One slow function takes all its callers
 * over the limit, so the rows that fail are then traced to their causes (blame.h), and each cause
 * is named once.
 */
#include "views/gate/gate.h"

#include "profile/shortfalls.h"
#include "views/gate/blame.h"
#include "views/gate/certainty.h"
#include "views/gate/paired_tree.h"
#include "views/names.h"
#include "views/text/path.h"
#include "views/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MAX_CULPRITS = 10, /* that are named */
    WIDEST_NAME = 100
};

/* Returns the first run in which no call was counted and no function was sampled, or PROFILE_NONE.
 */
static uint32_t find_empty_run(const struct profile *profile)
{
    g_autofree bool *measured = g_new0(bool, profile->runs->len);
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        const char *name = profile_function_at(profile, context->function)->name;
        bool is_placeholder = *name == '<' && g_str_has_suffix(name, ">");
        measured[profile_run_of_thread(profile, context->thread)] |=
            context->calls > 0 || (context->wall_ns > 0 && !is_placeholder);
    }
    const bool *empty = memchr(measured, false, profile->runs->len);
    return empty ? empty - measured : PROFILE_NONE;
}

static bool has_exit_status(const struct profile *profile, int64_t status)
{
    for (guint i = 0; i < profile->runs->len; i++)
        if (profile_run_at(profile, i)->exit_status == status ||
            profile_run_at(profile, i)->exit_status < 0)
            return true;
    return false;
}

/* Returns why one side cannot be compared with the other, or NULL. */
static char *find_flaw(const struct profile *profile, const struct profile *other)
{
    g_autoptr(GPtrArray) losses = shortfalls_of(profile, SHORTFALL_CRASH | SHORTFALL_LOST_CALLS);
    if (losses->len)
        return g_strdup(losses->pdata[0]);
    /* What neither side could measure, such as a helper that is run with setuid, does no harm. */
    g_autoptr(GPtrArray) gaps = shortfalls_of(profile, SHORTFALL_UNMEASURED);
    g_autoptr(GPtrArray) other_gaps = shortfalls_of(other, SHORTFALL_UNMEASURED);
    if (gaps->len && !other_gaps->len)
        return g_strdup(gaps->pdata[0]);
    if (find_empty_run(profile) != PROFILE_NONE)
        return g_strdup(profile->runs->len > 1 ? "One of its runs measured nothing."
                                               : "It measured nothing.");
    /* An uncaught exception is a crash too. Some programs, such as grep, fail in their usual work.
     */
    for (guint i = 0; i < profile->runs->len; i++) {
        int64_t status = profile_run_at(profile, i)->exit_status;
        if (status > 0 && !has_exit_status(other, status))
            return g_strdup_printf("The program failed with exit status %" PRId64
                                   ", which it did not in the other profile.",
                                   status);
    }
    return NULL;
}

bool gate_check_runs(const struct gate *gate, GError **error)
{
    for (int side = COMPARISON_SIDES; side-- > 0;) {
        g_autofree char *flaw = find_flaw(gate->whole[side], gate->whole[!side]);
        if (flaw) {
            g_set_error(error, PROFILE_ERROR, 0, "cannot judge %s: %s", gate->paths[side], flaw);
            return false;
        }
    }
    return true;
}

struct trial {
    const struct gate *gate;
    struct gate_limit limit;
    const GArray *nodes;
    const struct certainty *certainty; /* NULL for a count, which is exact */
    const struct blame *blame;
};

/* A row that is over the limit, and its explanation. */
struct excess {
    uint32_t row;
    struct blame_finding finding;
};

static const struct comparison_row *row_at(const struct trial *trial, uint32_t row)
{
    return comparison_any_row(trial->gate->comparison, row);
}

/* A new function has nothing to be measured against, and is judged through its callers. */
static bool matters(const struct gate *gate, const struct comparison_row *row, enum column_id id)
{
    const struct metrics_row *total = &gate->comparison->total.after;
    int64_t whole = column_number(&columns[id], total);
    if (gate->only_rows || row == &gate->comparison->total)
        return gate->only_rows == row->chosen;
    if (g_str_equal(row->status, "added"))
        return false;
    if (units_share(column_number(&columns[id], &row->after), whole) >= gate->least_share)
        return true;
    return !column_is_summed_time(id) &&
           units_share(row->after.inclusive.wall_ns, total->inclusive.wall_ns) >= gate->least_share;
}

/* The row's growth as a percentage if it is certainly above the limit, and otherwise NAN. */
static double certain_growth(const struct trial *trial, uint32_t row)
{
    double percent = row_at(trial, row)->changes[trial->limit.column].percent;
    if (trial->certainty)
        return certainty_growth(trial->certainty, row, trial->limit.percent);
    return percent > trial->limit.percent ? percent : NAN;
}

static void append_name(GString *text, const struct comparison_row *row)
{
    g_autofree char *name = names_shorten(row->after.name, WIDEST_NAME);
    g_string_append(text, name);
}

static void append_change(GString *text, const struct trial *trial, uint32_t row)
{
    static const struct {
        enum comparison_aspect aspect;
        const char *before;
    } parts[] = {{COMPARISON_OLD, " from "}, {COMPARISON_NEW, " to "}, {COMPARISON_PERCENT, " ("}};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        struct comparison_column made = comparison_column(trial->limit.column, parts[i].aspect);
        g_autofree char *cell = table_format_cell(&made.column, made.flags, row_at(trial, row));
        g_string_append_printf(text, "%s%s", parts[i].before, cell);
    }
    double plain = row_at(trial, row)->changes[trial->limit.column].percent,
           certain = certain_growth(trial, row);
    if (fabs(certain - plain) >= 1)
        g_string_append_printf(text, ", or %+.0f%% with the machine's speed allowed for", certain);
    g_string_append_c(text, ')');
}

/* The path starts at the first function of the program's own, since what calls `main` is no news.
 */
static char *describe_path(const struct trial *trial, uint32_t node)
{
    guint count = paired_node_at(trial->nodes, node)->depth, first = 0;
    g_autofree const char **names = g_new(const char *, count + 1);
    for (guint place = count; node; node = paired_node_at(trial->nodes, node)->parent) {
        names[--place] = row_at(trial, paired_node_at(trial->nodes, node)->row)->after.name;
        first = blame_is_own(trial->blame, node) ? place : first;
    }
    return path_describe(names + first, count - first);
}

static void print_excess(const struct trial *trial, const struct excess *excess)
{
    uint32_t culprit = paired_node_at(trial->nodes, excess->finding.culprit)->row;
    /* A function that has only instructions is nowhere in the tree. */
    culprit = culprit == PROFILE_NONE ? excess->row : culprit;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "calltime: %s of ", columns[trial->limit.column].key);
    append_name(text, row_at(trial, culprit));
    g_string_append(text, " grew");
    append_change(text, trial, culprit);
    if (culprit != excess->row) {
        g_string_append(text, ", which takes ");
        append_name(text, row_at(trial, excess->row));
        append_change(text, trial, excess->row);
    }
    fprintf(trial->gate->out, "%s, above the limit of %g%%\n", text->str, trial->limit.percent);

    g_autofree char *path = describe_path(trial, excess->finding.culprit);
    if (*path)
        fprintf(trial->gate->out, "  path: %s\n", path);
    if (excess->finding.deepest != excess->finding.culprit) {
        g_string_truncate(text, 0);
        append_name(text,
                    row_at(trial, paired_node_at(trial->nodes, excess->finding.deepest)->row));
        fprintf(trial->gate->out, "  mostly in its calls that reach %s\n", text->str);
    }
}

static int64_t growth_of(const struct trial *trial, uint32_t row)
{
    return row_at(trial, row)->changes[trial->limit.column].amount;
}

static int largest_first(const void *a, const void *b, void *trial)
{
    int64_t first = growth_of(trial, *(const uint32_t *)a),
            second = growth_of(trial, *(const uint32_t *)b);
    return (first < second) - (first > second);
}

/* Of the rows that one culprit takes over the limit, the nearest on its path says most. */
static bool says_more(const struct trial *trial, uint32_t row, const struct excess *than)
{
    uint32_t node = than->finding.culprit;
    for (; node; node = paired_node_at(trial->nodes, node)->parent)
        if (paired_node_at(trial->nodes, node)->row == row ||
            paired_node_at(trial->nodes, node)->row == than->row)
            break;
    return node && paired_node_at(trial->nodes, node)->row == row;
}

static int print_culprits(const struct trial *trial, GArray *rows)
{
    g_autoptr(GArray) excesses = g_array_new(FALSE, FALSE, sizeof(struct excess));
    g_array_sort_with_data(rows, largest_first, (void *)trial);
    for (guint i = 0; i < rows->len; i++) {
        uint32_t row = g_array_index(rows, uint32_t, i);
        struct excess excess = {row, blame_explain(trial->blame, row)};
        struct excess *cause = (struct excess *)excesses->data, *end = cause + excesses->len;
        while (cause < end && !blame_follows_from(trial->blame, excess.finding, cause->finding))
            cause++;
        if (cause == end)
            g_array_append_val(excesses, excess);
        else if (says_more(trial, row, cause))
            cause->row = row;
    }
    for (guint i = 0; i < MIN(excesses->len, MAX_CULPRITS); i++)
        print_excess(trial, &g_array_index(excesses, struct excess, i));
    if (excesses->len > MAX_CULPRITS)
        fprintf(trial->gate->out, "calltime: and %u more that grew by less\n",
                excesses->len - MAX_CULPRITS);
    return (int)excesses->len;
}

static void print_doubt(const struct trial *trial, GArray *rows)
{
    g_array_sort_with_data(rows, largest_first, (void *)trial);
    uint32_t row = g_array_index(rows, uint32_t, 0);
    uint32_t deepest = paired_node_at(trial->nodes, blame_explain(trial->blame, row).culprit)->row;
    for (guint i = 0; i < rows->len; i++)
        row = g_array_index(rows, uint32_t, i) == deepest ? deepest : row;
    g_autoptr(GString) text = g_string_new(NULL);
    append_name(text, row_at(trial, row));
    g_string_append(text, " went");
    append_change(text, trial, row);
    fprintf(
        trial->gate->out,
        "calltime: not certain, so it passes: %s of %s, which may be noise. To settle it, compare "
        "merged profiles of more runs.\n",
        columns[trial->limit.column].key, text->str);
}

static bool is_comparable(const struct gate *gate, enum column_id id, GError **error)
{
    const struct comparison *comparison = gate->comparison;
    bool known = !gate->only_rows && comparison->total.changes[id].amount != TABLE_UNKNOWN_CHANGE;
    for (guint i = 0; i < comparison->rows->len; i++)
        known |= comparison_row_at(comparison, i)->changes[id].amount != TABLE_UNKNOWN_CHANGE;
    /* A profile of samples alone has a total of 0 calls. */
    if (id == COLUMN_CALLS && !(comparison->total.before.calls && comparison->total.after.calls))
        known = false;
    if (!known)
        g_set_error(error, PROFILE_ERROR, 0,
                    "cannot judge %s: no function has it in both profiles%s", columns[id].key,
                    id == COLUMN_INSTRUCTIONS ? "; record both with --instructions" : "");
    return known;
}

int gate_judge(const struct gate *gate, struct gate_limit limit, GError **error)
{
    const struct comparison *comparison = gate->comparison;
    if (!is_comparable(gate, limit.column, error))
        return -1;
    g_autoptr(GArray) nodes = paired_tree_new(comparison, limit.column);
    struct noise_source sources[] = {noise_source_of(gate->whole[COMPARISON_BEFORE]),
                                     noise_source_of(gate->whole[COMPARISON_AFTER])};
    g_autoptr(certainty_t) certainty = columns[limit.column].kind == COLUMN_TIME
                                           ? certainty_new(comparison, nodes, limit.column, sources)
                                           : NULL;
    g_autoptr(blame_t) blame =
        blame_new(comparison, nodes, limit.column, certainty ? certainty_slowdown(certainty) : 1);
    struct trial trial = {gate, limit, nodes, certainty, blame};

    g_autoptr(GArray) above = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) doubtful = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = 0; i <= comparison->all_rows->len; i++) {
        uint32_t row = i ? i - 1 : PROFILE_NONE;
        if (growth_of(&trial, row) == TABLE_UNKNOWN_CHANGE ||
            !matters(gate, row_at(&trial, row), limit.column))
            continue;
        if (!isnan(certain_growth(&trial, row)))
            g_array_append_val(above, row);
        else if (row_at(&trial, row)->changes[limit.column].percent > limit.percent)
            g_array_append_val(doubtful, row);
    }
    if (doubtful->len && !above->len)
        print_doubt(&trial, doubtful);
    return print_culprits(&trial, above);
}
