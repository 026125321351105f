#include "views/comparison.h"

#include "views/labels.h"
#include "views/selection.h"

#include <math.h>
#include <string.h>

/*
 * A rebuild may move a program, rename it, or clone a function. So the functions are matched in
 * rounds, from strict to loose, and each round takes only those that have no partner yet.
 */
enum strictness {
    SAME_PATH,
    SAME_SOURCE,
    SAME_MODULE_NAME,
    SAME_NAME,
    SAME_STEM,
    STRICTNESSES
};

struct side {
    const struct profile *profile;
    struct metrics *metrics;
    const struct metrics_row **partner; /* for each row, or NULL */
    bool *chosen;                       /* for each function */
};

/* The length of a name without what the compiler adds to its copies of a function. */
static int stem_length(const char *name)
{
    static const char *const marks[] = {" [clone ", ".constprop.", ".isra.",
                                        ".part.",   ".lto_priv.",  ".llvm."};
    const char *end = name + strlen(name);
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        const char *mark = strstr(name, marks[i]);
        end = mark && mark < end ? mark : end;
    }
    return (int)(end - name);
}

static char *identify(const struct metrics_row *row, enum strictness strictness)
{
    const char *module = strictness == SAME_PATH ? row->module : basename(row->module);
    const char *source = strictness <= SAME_SOURCE && row->source ? basename(row->source) : "";
    int length = strictness == SAME_STEM ? stem_length(row->name) : (int)strlen(row->name);
    return g_strdup_printf("%s\n%s\n%s\n%.*s", row->type, strictness < SAME_NAME ? module : "",
                           source, length, row->name);
}

static int compare_places(const void *a, const void *b, void *profile)
{
    const struct profile *owner = profile;
    const struct profile_function *first =
        profile_function_at(owner, ((const struct metrics_row *)a)->function);
    const struct profile_function *second =
        profile_function_at(owner, ((const struct metrics_row *)b)->function);
    if (first->line != second->line)
        return first->line < second->line ? -1 : 1;
    return (first->address > second->address) - (first->address < second->address);
}

/* From each identity to the indexes of the rows that have it, and no partner yet. */
static GHashTable *group_unmatched(const struct side *side, enum strictness strictness)
{
    GHashTable *groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    for (guint i = 0; i < side->metrics->rows->len; i++) {
        if (side->partner[i])
            continue;
        g_autofree char *identity = identify(metrics_row_at(side->metrics, i), strictness);
        GArray *group = g_hash_table_lookup(groups, identity);
        if (!group) {
            group = g_array_new(FALSE, FALSE, sizeof i);
            g_hash_table_insert(groups, g_steal_pointer(&identity), group);
        }
        g_array_append_val(group, i);
    }
    return groups;
}

/*
 * Functions of one module that share a name are paired in the order of the source. Where the
 * modules differ, only a name that is unique on both sides is trusted.
 */
static void match(struct side *before, struct side *after, enum strictness strictness)
{
    g_autoptr(GHashTable) old_groups = group_unmatched(before, strictness);
    g_autoptr(GHashTable) new_groups = group_unmatched(after, strictness);
    GHashTableIter groups;
    g_hash_table_iter_init(&groups, old_groups);
    for (void *identity, *value; g_hash_table_iter_next(&groups, &identity, &value);) {
        const GArray *olds = value, *news = g_hash_table_lookup(new_groups, identity);
        if (!news || (strictness >= SAME_NAME && (olds->len > 1 || news->len > 1)))
            continue;
        for (guint i = 0; i < MIN(olds->len, news->len); i++) {
            guint old = g_array_index(olds, guint, i), new = g_array_index(news, guint, i);
            before->partner[old] = metrics_row_at(after->metrics, new);
            after->partner[new] = metrics_row_at(before->metrics, old);
        }
    }
}

bool comparison_covers(enum column_id id)
{
    bool is_measure = columns[id].kind == COLUMN_COUNT || columns[id].kind == COLUMN_TIME;
    return is_measure && id != COLUMN_TIMED_CALLS && id != COLUMN_PARTIAL_CALLS &&
           (id < COLUMN_RUN_MIN || id > COLUMN_RUN_MAX);
}

/* Returns a column's value, or NAN. Where that is a mean for one run, the row gets it rounded. */
static double settle_value(const struct comparison *comparison, enum comparison_side side,
                           struct metrics_row *row, enum column_id id)
{
    int64_t *value = &G_STRUCT_MEMBER(int64_t, row, columns[id].offset);
    double exact = *value < 0 ? NAN : (double)*value;
    if (comparison->per_run && column_adds_up(id) && *value > 0) {
        exact /= comparison_profile(comparison, side)->runs->len;
        *value = llround(exact);
    }
    return exact;
}

static struct change find_change(const struct comparison *comparison, struct comparison_row *row,
                                 enum column_id id)
{
    double before = settle_value(comparison, COMPARISON_BEFORE, &row->before, id);
    double after = settle_value(comparison, COMPARISON_AFTER, &row->after, id);
    if (isnan(before) || isnan(after))
        return (struct change){TABLE_UNKNOWN_CHANGE, NAN};
    return (struct change){column_number(&columns[id], &row->after) -
                               column_number(&columns[id], &row->before),
                           after == before ? 0 : 100 * (after - before) / before};
}

static struct comparison_row compare_rows(const struct comparison *comparison,
                                          struct metrics_row before, struct metrics_row after,
                                          const char *status)
{
    struct comparison_row row = {.after = after, .before = before, .status = status};
    row.after.estimated |= before.estimated;
    for (int id = 0; id < COLUMNS; id++) {
        if (!comparison_covers(id))
            continue;
        row.changes[id] = find_change(comparison, &row, id);
        if (!row.status && row.changes[id].amount != 0 &&
            row.changes[id].amount != TABLE_UNKNOWN_CHANGE)
            row.status = "changed";
    }
    row.status = row.status ?: "same";
    return row;
}

/* Stands in, on the side where it did not run, for a function of the other side. */
static struct metrics_row absent(const struct side *from, const struct metrics_row *ran,
                                 const struct side *here)
{
    struct metrics_row row = metrics_blank_row(from->profile, ran->function);
    row.calls = 0;
    metrics_mark_unknown_times(here->profile, &row);
    row.instructions = here->metrics->total.instructions >= 0 ? 0 : PROFILE_UNKNOWN;
    return row;
}

/* Either row may be NULL, for a function that ran on one side only. */
static void add_row(struct comparison *comparison, const struct side *before,
                    const struct metrics_row *old, const struct side *after,
                    const struct metrics_row *new)
{
    struct comparison_row row = compare_rows(comparison, old ? *old : absent(after, new, before),
                                             new ? *new : absent(before, old, after),
                                             !old   ? "added"
                                             : !new ? "removed"
                                                    : NULL);
    if (old) {
        comparison->row_of_function[COMPARISON_BEFORE][old->function] = comparison->all_rows->len;
        row.chosen |= before->chosen[old->function];
    }
    if (new) {
        comparison->row_of_function[COMPARISON_AFTER][new->function] = comparison->all_rows->len;
        row.chosen |= after->chosen[new->function];
    }
    g_array_append_val(comparison->all_rows, row);
    if (row.chosen)
        g_array_append_val(comparison->rows, row);
}

static void add_rows(struct comparison *comparison, const struct side *before,
                     const struct side *after)
{
    for (guint i = 0; i < after->metrics->rows->len; i++)
        add_row(comparison, before, after->partner[i], after, metrics_row_at(after->metrics, i));
    for (guint i = 0; i < before->metrics->rows->len; i++)
        if (!before->partner[i])
            add_row(comparison, before, metrics_row_at(before->metrics, i), after, NULL);
}

static bool choose_functions(struct side *before, struct side *after, char *const *globs,
                             GError **error)
{
    g_autoptr(GPtrArray) failures = g_ptr_array_new();
    bool found = !globs;
    memset(before->chosen, !globs, before->profile->functions->len);
    memset(after->chosen, !globs, after->profile->functions->len);
    for (; globs && *globs; globs++) {
        bool in_old = selection_mark_functions(before->profile, *globs, before->chosen);
        if (selection_mark_functions(after->profile, *globs, after->chosen) || in_old)
            found = true;
        else
            g_ptr_array_add(failures, selection_failure(after->profile, *globs));
    }
    return selection_settle(failures, found, error);
}

static uint32_t *no_rows_yet(const struct profile *profile)
{
    uint32_t *places = g_new(uint32_t, profile->functions->len + 1);
    for (guint i = 0; i < profile->functions->len; i++)
        places[i] = PROFILE_NONE;
    return places;
}

static struct side side_of(const struct profile *profile)
{
    struct metrics *metrics = metrics_new(profile, METRICS_BY_FUNCTION, NULL);
    g_array_sort_with_data(metrics->rows, compare_places, (void *)profile);
    return (struct side){profile, metrics, g_new0(const struct metrics_row *, metrics->rows->len),
                         g_new(bool, profile->functions->len + 1)};
}

static void clear_side(struct side *side)
{
    metrics_free(side->metrics);
    g_free(side->partner);
    g_free(side->chosen);
}

struct comparison *comparison_new(const struct profile *before, const struct profile *after,
                                  char *const *globs, GError **error)
{
    struct side old = side_of(before), new = side_of(after);
    for (int strictness = 0; strictness < STRICTNESSES; strictness++)
        match(&old, &new, strictness);

    g_autoptr(comparison_t) comparison = g_new(struct comparison, 1);
    *comparison = (struct comparison){
        .before = before,
        .after = after,
        .rows = g_array_new(FALSE, FALSE, sizeof(struct comparison_row)),
        .all_rows = g_array_new(FALSE, FALSE, sizeof(struct comparison_row)),
        .row_of_function = {no_rows_yet(before), no_rows_yet(after)},
        .per_run = before->runs->len != after->runs->len,
    };
    comparison->total = compare_rows(comparison, old.metrics->total, new.metrics->total, NULL);
    bool found = choose_functions(&old, &new, globs, error);
    add_rows(comparison, &old, &new);
    clear_side(&old);
    clear_side(&new);
    return found ? g_steal_pointer(&comparison) : NULL;
}

void comparison_free(struct comparison *comparison)
{
    g_array_unref(comparison->rows);
    g_array_unref(comparison->all_rows);
    for (int side = 0; side < COMPARISON_SIDES; side++)
        g_free(comparison->row_of_function[side]);
    g_free(comparison);
}

GHashTable *comparison_label_modules(const struct comparison *comparison)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (guint i = 0; i < comparison->all_rows->len; i++)
        g_ptr_array_add(paths, (char *)comparison_any_row(comparison, i)->after.module);
    return labels_of_paths(paths);
}

static int64_t size_of_change(const struct comparison_row *row, enum column_id id)
{
    return row->changes[id].amount == TABLE_UNKNOWN_CHANGE ? -1 : ABS(row->changes[id].amount);
}

static int largest_first(const void *a, const void *b, void *chosen)
{
    const enum column_id keys[] = {GPOINTER_TO_INT(chosen), COLUMN_WALL_EXCL, COLUMN_CALLS,
                                   COLUMN_WALL_INCL};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (size_of_change(a, keys[i]) != size_of_change(b, keys[i]))
            return size_of_change(a, keys[i]) > size_of_change(b, keys[i]) ? -1 : 1;
    return strcmp(((const struct comparison_row *)a)->after.name,
                  ((const struct comparison_row *)b)->after.name);
}

void comparison_sort(struct comparison *comparison, enum column_id id)
{
    g_array_sort_with_data(comparison->rows, largest_first, GINT_TO_POINTER(id));
}

static const char *intern_key(const char *prefix, const char *key)
{
    g_autofree char *whole = g_strconcat(prefix, key, NULL);
    return g_intern_string(whole);
}

struct comparison_column comparison_column(enum column_id id, enum comparison_aspect aspect)
{
    struct column column = columns[id];
    size_t change = offsetof(struct comparison_row, changes) + id * sizeof(struct change);
    switch (aspect) {
    case COMPARISON_OLD:
        column.key = intern_key("old_", column.key);
        column.offset += offsetof(struct comparison_row, before);
        break;
    case COMPARISON_NEW:
        column.key = intern_key("new_", column.key);
        break;
    case COMPARISON_CHANGE:
        column.key = intern_key("change_", column.key);
        column.offset = change + offsetof(struct change, amount);
        break;
    case COMPARISON_PERCENT:
        column.key = intern_key("change_", column_percent_key(&column));
        column.kind = COLUMN_PERCENT;
        column.offset = change + offsetof(struct change, percent);
        break;
    }
    return (struct comparison_column){column,
                                      aspect >= COMPARISON_CHANGE ? TABLE_SIGNED : TABLE_FIXED};
}
