#include "profile/scope.h"

#include "profile/child_index.h"
#include "profile/metrics.h"

/* A function's time is marked as estimated once this share of it has come from estimates. */
#define ESTIMATED_SHARE 0.1

/* For one function of the narrowed profile, its wall time and where that came from. */
struct intake {
    int64_t wall_ns, estimated_ns;
    bool from_others;
};

static void empty_other_functions(struct profile *narrow, const bool *kept)
{
    for (guint i = 0; i < narrow->functions->len; i++) {
        struct profile_function *function = profile_function_at(narrow, i);
        if (kept[i])
            continue;
        profile_histogram_clear(&function->inclusive);
        profile_histogram_clear(&function->exclusive);
        profile_histogram_clear(&function->lifetimes);
        function->refusal = NULL;
        function->estimated = false;
        function->partial_calls = 0;
        function->instructions = PROFILE_UNKNOWN;
    }
}

static uint32_t find_other_code(struct profile *narrow)
{
    for (guint i = 0; i < narrow->functions->len; i++)
        if (g_str_equal(profile_function_at(narrow, i)->name, SCOPE_OTHER_CODE))
            return i;
    struct profile_module module = {.path = "[unknown]", .native = true};
    struct profile_function function = {
        .module = narrow->modules->len, .name = SCOPE_OTHER_CODE, .instructions = PROFILE_UNKNOWN};
    g_array_append_val(narrow->modules, module);
    g_array_append_val(narrow->functions, function);
    return narrow->functions->len - 1;
}

static uint32_t find_context(struct profile *narrow, struct child_index *index, uint32_t parent,
                             uint32_t thread, uint32_t function)
{
    /* A root has its thread in place of a parent, counted down so that the two cannot be confused.
     */
    uint32_t found = child_index_get(index, parent == PROFILE_NONE ? ~thread : parent, function,
                                     narrow->contexts->len);
    if (found == narrow->contexts->len) {
        struct profile_context context = {parent, thread, function, .calls = PROFILE_UNKNOWN,
                                          .suspended_ns = PROFILE_UNKNOWN};
        g_array_append_val(narrow->contexts, context);
    }
    return found;
}

static void add_times(struct profile_context *into, const struct profile_context *from)
{
#define ADD(id, name, ...) into->name##_ns += from->name##_ns;
    FOR_EACH_STORED_TIME(ADD)
#undef ADD
}

static void add_counts(struct profile_context *into, const struct profile_context *from)
{
    into->calls = metrics_add_known(into->calls, from->calls);
    into->suspended_ns = metrics_add_known(into->suspended_ns, from->suspended_ns);
}

/* For as many contexts as the other profile has. */
static void make_room(struct profile *profile, const struct profile *other)
{
    g_array_unref(profile->contexts);
    profile->contexts =
        g_array_sized_new(FALSE, FALSE, sizeof(struct profile_context), other->contexts->len);
}

/* `nearest` gets, for each context, what it or its nearest kept caller has become, or none. */
static void fold_contexts(struct profile *narrow, const struct profile *profile, const bool *kept,
                          uint32_t other_code, struct intake *intakes, uint32_t *nearest)
{
    g_autoptr(child_index_t) index = child_index_new(0, profile->contexts->len);
    make_room(narrow, profile);
    g_autofree uint32_t *targets = g_new(uint32_t, profile->contexts->len);
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *from = profile_context_at(profile, i);
        uint32_t target = from->parent == PROFILE_NONE ? PROFILE_NONE : nearest[from->parent];
        if (kept[from->function])
            target = find_context(narrow, index, target, from->thread, from->function);
        nearest[i] = target;
        if (target == PROFILE_NONE)
            target = find_context(narrow, index, PROFILE_NONE, from->thread, other_code);
        targets[i] = target;

        struct profile_context *into = profile_context_at(narrow, target);
        struct intake *intake = &intakes[into->function];
        add_times(into, from);
        intake->wall_ns += from->wall_ns;
        if (profile_function_at(profile, from->function)->estimated)
            intake->estimated_ns += from->wall_ns;
        if (kept[from->function])
            add_counts(into, from);
        else
            intake->from_others |= from->wall_ns > 0;
    }
    profile_copy_waits(narrow, profile, targets);
}

static void copy_slow_calls(struct profile *narrow, const struct profile *profile, const bool *kept,
                            const uint32_t *nearest)
{
    g_autofree uint32_t *places = g_new(uint32_t, profile->slow_calls->len);
    for (guint i = 0; i < profile->slow_calls->len; i++) {
        struct profile_slow_call call = *profile_slow_call_at(profile, i);
        bool is_kept = kept[profile_context_at(profile, call.context)->function];
        places[i] = is_kept ? narrow->slow_calls->len : PROFILE_NONE;
        call.context = nearest[call.context];
        if (is_kept)
            g_array_append_val(narrow->slow_calls, call);
    }
    for (guint i = 0; i < profile->slow_parts->len; i++) {
        struct profile_slow_part part = *profile_slow_part_at(profile, i);
        part.call = places[part.call];
        part.context = nearest[part.context];
        if (part.call != PROFILE_NONE && part.context != PROFILE_NONE)
            g_array_append_val(narrow->slow_parts, part);
    }
}

struct profile *scope_narrow(const struct profile *profile, const bool *kept)
{
    struct profile *narrow = profile_new_like(profile);
    empty_other_functions(narrow, kept);
    for (guint i = 0; i < profile->instructions->len; i++)
        if (kept[profile_instruction_at(profile, i)->function])
            g_array_append_vals(narrow->instructions, profile_instruction_at(profile, i), 1);
    for (guint i = 0; i < profile->lines->len; i++)
        if (kept[profile_line_at(profile, i)->function])
            g_array_append_vals(narrow->lines, profile_line_at(profile, i), 1);

    uint32_t other_code = find_other_code(narrow);
    g_autofree struct intake *intakes = g_new0(struct intake, narrow->functions->len);
    g_autofree uint32_t *nearest = g_new(uint32_t, profile->contexts->len);
    fold_contexts(narrow, profile, kept, other_code, intakes, nearest);
    copy_slow_calls(narrow, profile, kept, nearest);
    for (guint i = 0; i < narrow->functions->len; i++) {
        struct profile_function *function = profile_function_at(narrow, i);
        function->estimated |=
            (double)intakes[i].estimated_ns > ESTIMATED_SHARE * (double)intakes[i].wall_ns;
        /* Which of the function's calls the added time belongs to is not known. */
        if (intakes[i].from_others)
            profile_histogram_clear(&function->exclusive);
    }
    return narrow;
}

struct profile *scope_join_threads(const struct profile *profile, const uint32_t *heads)
{
    struct profile *joined = profile_new_like(profile);
    for (guint i = 0; i < profile->threads->len; i++) {
        profile_thread_at(joined, i)->count -= profile_thread_at(profile, i)->count;
        profile_thread_at(joined, heads[i])->count += profile_thread_at(profile, i)->count;
    }
    make_room(joined, profile);
    g_autoptr(child_index_t) index = child_index_new(0, profile->contexts->len);
    g_autofree uint32_t *targets = g_new(uint32_t, profile->contexts->len);
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *from = profile_context_at(profile, i);
        uint32_t parent = from->parent == PROFILE_NONE ? PROFILE_NONE : targets[from->parent];
        targets[i] = find_context(joined, index, parent, heads[from->thread], from->function);
        add_times(profile_context_at(joined, targets[i]), from);
        add_counts(profile_context_at(joined, targets[i]), from);
    }
    profile_copy_waits(joined, profile, targets);
    return joined;
}
