#include "profile/merge/drop_runs.h"

#include <string.h>

/* Removes the rows whose place is PROFILE_NONE. Any other's place is at or before where it is. */
static void move_rows(GArray *rows, const uint32_t *places)
{
    size_t size = g_array_get_element_size(rows);
    guint count = 0;
    for (guint i = 0; i < rows->len; i++)
        if (places[i] != PROFILE_NONE)
            memmove(rows->data + size * count++, rows->data + size * i, size);
    g_array_set_size(rows, count);
}

/*
 * Each row refers to its owner by the index at `offset`. This gives the rows their owners' new
 * places, removes those whose owner is gone, and returns the rows' own new places.
 */
static uint32_t *follow_owners(GArray *rows, size_t offset, const uint32_t *owner_places)
{
    uint32_t *places = g_new(uint32_t, rows->len + 1), count = 0;
    for (guint i = 0; i < rows->len; i++) {
        uint32_t *owner =
            G_STRUCT_MEMBER_P(rows->data + (size_t)i * g_array_get_element_size(rows), offset);
        *owner = owner_places[*owner];
        places[i] = *owner == PROFILE_NONE ? PROFILE_NONE : count++;
    }
    move_rows(rows, places);
    return places;
}

static void forget_histogram(struct profile_histogram *histogram)
{
    g_clear_pointer(&histogram->buckets, g_array_unref);
    *histogram = (struct profile_histogram){0};
}

static void forget_function_sums(struct profile *profile, const bool *kept)
{
    g_autofree uint32_t *places = g_new(uint32_t, profile->functions->len + 1);
    for (guint i = 0; i < profile->functions->len; i++) {
        places[i] = i;
        profile_function_at(profile, i)->instructions = PROFILE_UNKNOWN;
    }
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        struct profile_function *function = profile_function_at(profile, context->function);
        if (!kept[profile_run_of_thread(profile, context->thread)]) {
            forget_histogram(&function->inclusive);
            forget_histogram(&function->exclusive);
            forget_histogram(&function->lifetimes);
            function->partial_calls = 0;
            places[context->function] = PROFILE_NONE;
        }
    }
    for (guint i = 0; i < profile->instructions->len; i++)
        profile_instruction_at(profile, i)->executed = profile_instruction_at(profile, i)->taken =
            PROFILE_UNKNOWN;
    g_free(follow_owners(profile->lines, offsetof(struct profile_line, function), places));
    g_free(follow_owners(profile->instructions, offsetof(struct profile_instruction, function),
                         places));
}

void drop_runs(struct profile *profile, const bool *kept)
{
    forget_function_sums(profile, kept);
    g_autofree uint32_t *runs = g_new(uint32_t, profile->runs->len);
    for (guint i = 0, count = 0; i < profile->runs->len; i++)
        runs[i] = kept[i] ? count++ : PROFILE_NONE;
    move_rows(profile->runs, runs);
    g_free(follow_owners(profile->notes, offsetof(struct profile_note, run), runs));
    g_autofree uint32_t *processes =
        follow_owners(profile->processes, offsetof(struct profile_process, run), runs);
    g_autofree uint32_t *threads =
        follow_owners(profile->threads, offsetof(struct profile_thread, process), processes);
    g_autofree uint32_t *contexts =
        follow_owners(profile->contexts, offsetof(struct profile_context, thread), threads);
    for (guint i = 0; i < profile->contexts->len; i++) {
        struct profile_context *context = profile_context_at(profile, i);
        if (context->parent != PROFILE_NONE)
            context->parent = contexts[context->parent];
    }
    g_autofree uint32_t *slow_calls =
        follow_owners(profile->slow_calls, offsetof(struct profile_slow_call, context), contexts);
    g_free(
        follow_owners(profile->slow_parts, offsetof(struct profile_slow_part, call), slow_calls));
    g_free(
        follow_owners(profile->slow_parts, offsetof(struct profile_slow_part, context), contexts));
    for (guint i = 0; i < profile->waits->len; i++)
        if (contexts[profile_wait_at(profile, i)->context] == PROFILE_NONE)
            profile_histogram_clear(&profile_wait_at(profile, i)->times);
    g_free(follow_owners(profile->waits, offsetof(struct profile_wait, context), contexts));

    profile_add_note(
        profile,
        "Some runs came from a merged profile that also repeated others, so their latencies "
        "and instructions are left out. Merge the original files to keep those.");
}
