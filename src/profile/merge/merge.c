#include "profile/merge/merge.h"

#include "profile/listings.h"
#include "profile/metrics.h"
#include "profile/store.h"
#include "profile/store/schema.h"

#include <inttypes.h>

struct merge {
    struct profile *sum;
    GHashTable *module_index, *function_index; /* from an identity, as text, to an index */
    int64_t largest_sum;                       /* no column of `sum` adds up to more */
    bool some_counted, some_uncounted;         /* profiles with and without instruction counts */
    unsigned missing_times;                    /* TIME_BIT of each kind that some profile lacks */
};

struct merge *merge_new(void)
{
    struct merge *merge = g_new0(struct merge, 1);
    merge->sum = profile_new();
    merge->module_index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    merge->function_index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return merge;
}

void merge_free(struct merge *merge)
{
    profile_free(merge->sum);
    g_hash_table_unref(merge->module_index);
    g_hash_table_unref(merge->function_index);
    g_free(merge);
}

/* Returns the index that `identity` has, or gives it `next` if it is new. Frees `identity` later.
 */
static uint32_t find_index(GHashTable *index, char *identity, uint32_t next)
{
    void *found;
    if (g_hash_table_lookup_extended(index, identity, NULL, &found))
        next = GPOINTER_TO_UINT(found);
    g_hash_table_insert(index, identity, GUINT_TO_POINTER(next));
    return next;
}

/* One build is one module wherever it is installed. Two builds at one path are not. */
static uint32_t add_module(struct merge *merge, struct profile_module module)
{
    GArray *modules = merge->sum->modules;
    char *identity = module.build_id && *module.build_id ? g_strconcat("id ", module.build_id, NULL)
                                                         : g_strconcat("at ", module.path, NULL);
    uint32_t index = find_index(merge->module_index, identity, modules->len);
    if (index == modules->len) {
        module.path = profile_intern(merge->sum, module.path);
        module.build_id = profile_intern(merge->sum, module.build_id);
        g_array_append_val(modules, module);
    }
    return index;
}

static uint32_t add_function(struct merge *merge, const struct profile_function *from,
                             uint32_t module)
{
    struct profile *sum = merge->sum;
    /* Whether a native function's line is known depends on the machine that recorded it. */
    uint64_t place = profile_module_at(sum, module)->native ? from->address : (uint64_t)from->line;
    char *identity = g_strdup_printf("%u %d %" PRIx64 " %s", module, from->type, place, from->name);
    uint32_t index = find_index(merge->function_index, identity, sum->functions->len);
    if (index == sum->functions->len) {
        struct profile_function blank = {.module = module,
                                         .type = from->type,
                                         .name = profile_intern(sum, from->name),
                                         .address = from->address,
                                         .size = from->size,
                                         .instructions = PROFILE_UNKNOWN};
        g_array_append_val(sum->functions, blank);
    }

    struct profile_function *into = profile_function_at(sum, index);
    into->source = into->source ?: profile_intern(sum, from->source);
    into->line = into->line ?: from->line;
    into->refusal = into->refusal ?: profile_intern(sum, from->refusal);
    into->estimated |= from->estimated;
    into->partial_calls += from->partial_calls;
    into->timed_calls = profile_timed_calls(into) + profile_timed_calls(from);
    into->instructions = metrics_add_known(into->instructions, from->instructions);
    profile_histogram_add(&into->inclusive, &from->inclusive);
    profile_histogram_add(&into->exclusive, &from->exclusive);
    profile_histogram_add(&into->lifetimes, &from->lifetimes);
    return index;
}

struct addition {
    const struct profile *from;
    const uint32_t *function_map;
};

static void move_field(struct profile *sum, const struct addition *addition,
                       const struct schema_table *table, const struct schema_field *field,
                       void *value)
{
    if (field->kind == SCHEMA_TEXT || field->kind == SCHEMA_OPTIONAL_TEXT) {
        *(const char **)value = profile_intern(sum, *(const char **)value);
    } else if (field->kind == SCHEMA_BUCKETS && *(GArray **)value) {
        g_array_ref(*(GArray **)value);
    } else if (field->kind == SCHEMA_INDEX || field->kind == SCHEMA_PARENT) {
        const struct schema_table *target = field->target ?: table;
        uint32_t *index = value;
        if (schema_rows(target, sum) == sum->functions)
            *index = addition->function_map[*index];
        else if (*index != PROFILE_NONE)
            *index += schema_rows(target, sum)->len - schema_rows(target, addition->from)->len;
    }
}

static void append_table(struct profile *sum, const struct addition *addition,
                         const struct schema_table *table)
{
    GArray *rows = schema_rows(table, sum), *added = schema_rows(table, addition->from);
    if (rows == sum->modules || rows == sum->functions)
        return;
    g_array_append_vals(rows, added->data, added->len);
    for (guint row = rows->len - added->len; row < rows->len; row++)
        for (const struct schema_field *field = table->fields; field->name; field++)
            move_field(sum, addition, table, field, schema_value(field, rows, row));
}

bool merge_add(struct merge *merge, const struct profile *profile, GError **error)
{
    merge->largest_sum += profile_largest_sum(profile);
    if (merge->largest_sum > PROFILE_SUM_LIMIT) {
        g_set_error(error, PROFILE_ERROR, 0, "the counts or times are too large to add up");
        return false;
    }

    g_autofree uint32_t *module_map = g_new(uint32_t, profile->modules->len);
    g_autofree uint32_t *function_map = g_new(uint32_t, profile->functions->len);
    bool counted = false;
    for (guint i = 0; i < profile->modules->len; i++)
        module_map[i] = add_module(merge, *profile_module_at(profile, i));
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        function_map[i] = add_function(merge, function, module_map[function->module]);
        counted |= function->instructions >= 0;
    }
    merge->some_counted |= counted;
    merge->some_uncounted |= !counted;
    merge->sum->known_times |= profile->known_times;
    merge->missing_times |= ~profile->known_times;

    for (const struct schema_table *const *table = schema_tables; *table; table++)
        append_table(merge->sum, &(struct addition){profile, function_map}, *table);
    listings_merge(&merge->sum->listings, profile->listings, module_map, function_map);
    return true;
}

static int compare_instructions(const void *a, const void *b)
{
    const struct profile_instruction *first = a, *second = b;
    if (first->function != second->function)
        return first->function < second->function ? -1 : 1;
    return (first->address > second->address) - (first->address < second->address);
}

static void add_up_instructions(struct profile *sum)
{
    guint kept = 0;
    g_array_sort(sum->instructions, compare_instructions);
    for (guint i = 0; i < sum->instructions->len; i++) {
        const struct profile_instruction *from = profile_instruction_at(sum, i);
        if (kept == 0 || compare_instructions(profile_instruction_at(sum, kept - 1), from) != 0) {
            *profile_instruction_at(sum, kept++) = *from;
            continue;
        }
        struct profile_instruction *into = profile_instruction_at(sum, kept - 1);
        into->samples += from->samples;
        into->executed = metrics_add_known(into->executed, from->executed);
        into->taken = metrics_add_known(into->taken, from->taken);
    }
    g_array_set_size(sum->instructions, kept);
}

/* Counts from some of the runs, beside calls and times from all, would pass for the whole. */
static void drop_instruction_counts(struct profile *sum)
{
    for (guint i = 0; i < sum->functions->len; i++)
        profile_function_at(sum, i)->instructions = PROFILE_UNKNOWN;
    for (guint i = 0; i < sum->instructions->len; i++)
        profile_instruction_at(sum, i)->executed = profile_instruction_at(sum, i)->taken =
            PROFILE_UNKNOWN;
    profile_add_note(
        sum, "Instruction counts are left out, since only some of the merged runs have them.");
}

/* The same holds for a kind of time that only some of the runs measured. */
static void drop_partial_times(struct profile *sum, unsigned missing)
{
    for (int kind = 0; kind < TIME_KINDS; kind++) {
        if (sum->known_times & missing & TIME_BIT(kind)) {
            g_autofree char *text =
                g_strdup_printf("%s is left out, since only some of the merged runs have it.",
                                time_descriptions[kind].title);
            profile_add_note(sum, text);
        }
    }
    profile_forget_times(sum, missing);
}

static void note_rebuilt_modules(struct profile *sum)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < sum->modules->len; i++) {
        const char *path = profile_module_at(sum, i)->path;
        if (!g_hash_table_add(paths, (char *)path)) {
            g_autofree char *text = g_strdup_printf(
                "The runs used different builds of %s. Each build's functions have their own rows.",
                path);
            profile_add_note(sum, text);
        }
    }
}

const struct profile *merge_finish(struct merge *merge)
{
    add_up_instructions(merge->sum);
    if (merge->some_counted && merge->some_uncounted)
        drop_instruction_counts(merge->sum);
    drop_partial_times(merge->sum, merge->missing_times);
    note_rebuilt_modules(merge->sum);
    return merge->sum;
}
