#include "record/collect/line_samples.h"

#include <string.h>

static guint hash_samples(const void *item)
{
    const struct line_samples *samples = item;
    uint64_t hash = (samples->node + samples->function) * 31 + (uintptr_t)samples->source;
    return (guint)((hash * 31 + samples->line) * 0x9e3779b97f4a7c15ULL >> 32);
}

static gboolean samples_equal(const void *a, const void *b)
{
    return !memcmp(a, b, offsetof(struct line_samples, count));
}

GHashTable *line_samples_new(void)
{
    return g_hash_table_new_full(hash_samples, samples_equal, g_free, NULL);
}

void line_samples_add(GHashTable *set, struct line_samples samples)
{
    struct line_samples *known = g_hash_table_lookup(set, &samples);
    if (known)
        known->count += samples.count;
    else
        g_hash_table_add(set, g_memdup2(&samples, sizeof samples));
}

void line_samples_add_all(GHashTable *set, GHashTable *from, const struct thread_snapshot *snapshot)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, from);
    for (void *item; g_hash_table_iter_next(&all, &item, NULL);) {
        struct line_samples samples = *(const struct line_samples *)item;
        const struct snapshot_node *node = snapshot ? snapshot_find(snapshot, samples.node) : NULL;
        if (node && node->entry != PROFILE_NONE)
            samples.function = snapshot_function_of(snapshot, node)->function;
        samples.node = 0;
        line_samples_add(set, samples);
    }
}

static char *start_key(const char *source, int64_t line)
{
    return g_strdup_printf("%" G_GINT64_FORMAT " %s", line, source);
}

/* Where each function starts -> its index + 1, or 0 if several start there. */
static GHashTable *index_starts(const struct profile *profile)
{
    GHashTable *starts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        char *key = function->source ? start_key(function->source, function->line) : NULL;
        if (key)
            g_hash_table_insert(starts, key,
                                GUINT_TO_POINTER(g_hash_table_contains(starts, key) ? 0 : i + 1));
    }
    return starts;
}

/* The call and the line are read microseconds apart, so the line's own function is the better
 * guide. It has none if it is in a Ruby block or is not measured. */
static uint32_t row_of(const struct profile *profile, GHashTable *starts, const GArray *indexes,
                       const struct line_samples *samples)
{
    uint32_t row = samples->function < indexes->len
                       ? g_array_index(indexes, uint32_t, samples->function) - 1
                       : PROFILE_NONE;
    const struct profile_function *top =
        row == PROFILE_NONE ? NULL : profile_function_at(profile, row);
    if (!top || top->type != PROFILE_FUNC || profile_module_at(profile, top->module)->native)
        return PROFILE_NONE;
    g_autofree char *key = start_key(samples->source, samples->first_line);
    uint32_t own =
        top->source && samples->first_line ? GPOINTER_TO_UINT(g_hash_table_lookup(starts, key)) : 0;
    return own ? own - 1 : row;
}

void line_samples_share_out(GHashTable *set, const GArray *indexes, struct profile *profile)
{
    if (!g_hash_table_size(set))
        return;
    g_autoptr(GHashTable) starts = index_starts(profile);
    struct left {
        int64_t cpu_ns, samples;
    };
    g_autofree struct left *rows = g_new0(struct left, profile->functions->len + 1);
    GHashTableIter all;
    g_hash_table_iter_init(&all, set);
    for (struct line_samples *samples; g_hash_table_iter_next(&all, (void **)&samples, NULL);) {
        struct profile_line line = {row_of(profile, starts, indexes, samples),
                                    profile_intern(profile, samples->source), samples->line,
                                    samples->count, 0};
        if (line.function == PROFILE_NONE)
            continue;
        rows[line.function].samples += line.samples;
        g_array_append_val(profile->lines, line);
    }
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        rows[context->function].cpu_ns += context->user_ns + context->sys_ns;
    }
    /* Each line takes its share of what is left, so that rounding loses nothing. */
    for (guint i = 0; i < profile->lines->len; i++) {
        struct profile_line *line = profile_line_at(profile, i);
        struct left *left = &rows[line->function];
        line->cpu_ns = (int64_t)((__int128)left->cpu_ns * line->samples / left->samples);
        left->cpu_ns -= line->cpu_ns;
        left->samples -= line->samples;
    }
}
