#include "profile/profile.h"

#include "profile/listings.h"

#include <string.h>

#define array_of(type) g_array_new(FALSE, TRUE, sizeof(type))

void profile_histogram_clear(struct profile_histogram *histogram)
{
    g_clear_pointer(&histogram->buckets, g_array_unref);
    *histogram = (struct profile_histogram){0};
}

struct profile *profile_new(void)
{
    struct profile *profile = g_new0(struct profile, 1);
    profile->runs = array_of(struct profile_run);
    profile->processes = array_of(struct profile_process);
    profile->threads = array_of(struct profile_thread);
    profile->modules = array_of(struct profile_module);
    profile->functions = array_of(struct profile_function);
    profile->contexts = array_of(struct profile_context);
    profile->instructions = array_of(struct profile_instruction);
    profile->lines = array_of(struct profile_line);
    profile->notes = array_of(struct profile_note);
    profile->slow_calls = array_of(struct profile_slow_call);
    profile->slow_parts = array_of(struct profile_slow_part);
    profile->waits = array_of(struct profile_wait);
    profile->known_times = TIMES_ALWAYS_KNOWN;
    profile->strings = g_string_chunk_new(1 << 16);
    return profile;
}

static void append_all(GArray *to, const GArray *from)
{
    g_array_append_vals(to, from->data, from->len);
}

struct profile *profile_new_like(const struct profile *other)
{
    struct profile *profile = profile_new();
    profile->known_times = other->known_times;
    append_all(profile->runs, other->runs);
    append_all(profile->notes, other->notes);
    append_all(profile->processes, other->processes);
    append_all(profile->threads, other->threads);
    append_all(profile->modules, other->modules);
    append_all(profile->functions, other->functions);
    for (guint i = 0; i < profile->functions->len; i++) {
        struct profile_function *function = profile_function_at(profile, i);
        if (function->inclusive.buckets)
            g_array_ref(function->inclusive.buckets);
        if (function->exclusive.buckets)
            g_array_ref(function->exclusive.buckets);
        if (function->lifetimes.buckets)
            g_array_ref(function->lifetimes.buckets);
    }
    return profile;
}

void profile_copy_waits(struct profile *to, const struct profile *from, const uint32_t *contexts)
{
    for (guint i = 0; i < from->waits->len; i++) {
        struct profile_wait wait = *profile_wait_at(from, i);
        wait.context = contexts[wait.context];
        if (wait.times.buckets)
            g_array_ref(wait.times.buckets);
        g_array_append_val(to->waits, wait);
    }
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    for (guint i = 0; i < profile->functions->len; i++) {
        profile_histogram_clear(&profile_function_at(profile, i)->inclusive);
        profile_histogram_clear(&profile_function_at(profile, i)->exclusive);
        profile_histogram_clear(&profile_function_at(profile, i)->lifetimes);
    }
    for (guint i = 0; i < profile->waits->len; i++)
        profile_histogram_clear(&profile_wait_at(profile, i)->times);
    g_array_unref(profile->waits);
    GArray *arrays[] = {profile->runs,      profile->processes,    profile->threads,
                        profile->modules,   profile->functions,    profile->contexts,
                        profile->notes,     profile->instructions, profile->slow_calls,
                        profile->slow_parts};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_array_unref(profile->lines);
    listings_free(profile->listings);
    g_string_chunk_free(profile->strings);
    g_free(profile);
}

void profile_forget_times(struct profile *profile, unsigned kinds)
{
#define CLEAR(id, name, ...)                                                                       \
    for (guint i = 0; kinds & TIME_BIT(TIME_##id) && i < profile->contexts->len; i++)              \
        profile_context_at(profile, i)->name##_ns = 0;
    FOR_EACH_STORED_TIME(CLEAR)
#undef CLEAR
    profile->known_times &= ~kinds;
}

const char *profile_intern(struct profile *profile, const char *text)
{
    return text ? g_string_chunk_insert_const(profile->strings, text) : NULL;
}

static GArray *copy_buckets(const GArray *buckets)
{
    return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(struct profile_bucket)),
                               buckets->data, buckets->len);
}

/* The first of `count` buckets that is not below `bucket`. */
static guint bucket_rank(const struct profile_bucket *buckets, guint count, uint32_t bucket)
{
    guint low = 0;
    for (guint high = count; low < high;) {
        guint middle = (low + high) / 2;
        if (buckets[middle].bucket < bucket)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void absorb_buckets(GArray *into, const GArray *from)
{
    for (guint i = 0, at = 0; i < from->len; i++, at++) {
        struct profile_bucket *all = (void *)into->data;
        const struct profile_bucket *added = &g_array_index(from, struct profile_bucket, i);
        if (at < into->len && all[at].bucket < added->bucket)
            at += bucket_rank(all + at, into->len - at, added->bucket);
        if (at < into->len && all[at].bucket == added->bucket)
            all[at].count += added->count;
        else
            g_array_insert_vals(into, at, added, 1);
    }
}

void profile_histogram_absorb(struct profile_histogram *into, const struct profile_histogram *from)
{
    if (from->count == 0 || !from->buckets)
        return;
    into->min_ns = into->count ? MIN(into->min_ns, from->min_ns) : from->min_ns;
    into->max_ns = into->count ? MAX(into->max_ns, from->max_ns) : from->max_ns;
    into->count += from->count;
    into->sum_ns += from->sum_ns;
    if (into->buckets)
        absorb_buckets(into->buckets, from->buckets);
    else
        into->buckets = copy_buckets(from->buckets);
}

void profile_histogram_add(struct profile_histogram *into, const struct profile_histogram *from)
{
    g_autoptr(GArray) shared = into->buckets;
    into->buckets = shared ? copy_buckets(shared) : NULL;
    profile_histogram_absorb(into, from);
}

const char *profile_type_name(enum profile_type type)
{
    static const char *const names[PROFILE_TYPES] = {
        [PROFILE_FUNC] = "func",
        [PROFILE_GC] = "gc",
        [PROFILE_OBJ_NEW] = "obj-new",
        [PROFILE_INIT] = "init",
    };
    return names[type];
}

const char *profile_module_name(const struct profile_module *module)
{
    const char *slash = strrchr(module->path, '/');
    return slash && slash[1] ? slash + 1 : module->path;
}

void profile_add_note(struct profile *profile, const char *text)
{
    struct profile_note note = {.text = profile_intern(profile, text)};
    g_array_append_val(profile->notes, note);
}
