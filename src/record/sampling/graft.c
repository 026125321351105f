#include "record/sampling/graft.h"

static void add_tasks(struct profile *profile, const struct profile *samples)
{
    guint first_process = profile->processes->len;
    for (guint i = 0; i < samples->processes->len; i++) {
        struct profile_process process = *profile_process_at(samples, i);
        process.name = profile_intern(profile, process.name);
        process.command = profile_intern(profile, process.command);
        g_array_append_val(profile->processes, process);
    }
    for (guint i = 0; i < samples->threads->len; i++) {
        struct profile_thread thread = *profile_thread_at(samples, i);
        thread.process += first_process;
        thread.name = profile_intern(profile, thread.name);
        g_array_append_val(profile->threads, thread);
    }
}

/* Returns where each of the modules is in the profile. */
static uint32_t *add_modules(struct profile *profile, const struct profile *samples)
{
    uint32_t *places = g_new(uint32_t, samples->modules->len), known = profile->modules->len;
    for (guint i = 0; i < samples->modules->len; i++) {
        struct profile_module module = *profile_module_at(samples, i);
        module.path = profile_intern(profile, module.path);
        module.build_id = profile_intern(profile, module.build_id);
        places[i] = profile->modules->len;
        for (guint j = 0; j < known; j++) {
            const struct profile_module *other = profile_module_at(profile, j);
            if (g_str_equal(other->path, module.path) &&
                !g_strcmp0(other->build_id, module.build_id))
                places[i] = j;
        }
        if (places[i] == profile->modules->len)
            g_array_append_val(profile->modules, module);
    }
    return places;
}

static char *key_of(const struct profile_function *function)
{
    return g_strdup_printf("%u %" G_GINT64_MODIFIER "x %s", function->module, function->address,
                           function->name);
}

/* Likewise for the functions. */
static uint32_t *add_functions(struct profile *profile, const struct profile *samples)
{
    g_autofree uint32_t *modules = add_modules(profile, samples);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < profile->functions->len; i++)
        if (profile_function_at(profile, i)->type == PROFILE_FUNC)
            g_hash_table_insert(known, key_of(profile_function_at(profile, i)),
                                GUINT_TO_POINTER(i + 1));
    uint32_t *places = g_new(uint32_t, samples->functions->len);
    for (guint i = 0; i < samples->functions->len; i++) {
        struct profile_function function = *profile_function_at(samples, i);
        function.module = modules[function.module];
        function.name = profile_intern(profile, function.name);
        function.source = profile_intern(profile, function.source);
        g_autofree char *key = key_of(&function);
        places[i] = (GPOINTER_TO_UINT(g_hash_table_lookup(known, key))
                         ?: g_array_append_val(profile->functions, function)->len) -
                    1;
        profile_function_at(profile, places[i])->estimated = true;
    }
    return places;
}

static int compare_instructions(const void *a, const void *b)
{
    const struct profile_instruction *left = a, *right = b;
    if (left->function != right->function)
        return left->function < right->function ? -1 : 1;
    return (left->address > right->address) - (left->address < right->address);
}

static void add_instructions(struct profile *profile, const struct profile *samples,
                             const uint32_t *functions)
{
    for (guint i = 0; i < samples->instructions->len; i++) {
        struct profile_instruction instruction = *profile_instruction_at(samples, i);
        instruction.function = functions[instruction.function];
        g_array_append_val(profile->instructions, instruction);
    }
    g_array_sort(profile->instructions, compare_instructions);
    guint kept = 0;
    for (guint i = 0; i < profile->instructions->len; i++) {
        const struct profile_instruction *next = profile_instruction_at(profile, i);
        if (kept && !compare_instructions(profile_instruction_at(profile, kept - 1), next))
            profile_instruction_at(profile, kept - 1)->samples += next->samples;
        else
            *profile_instruction_at(profile, kept++) = *next;
    }
    g_array_set_size(profile->instructions, kept);
}

void graft_samples(struct profile *profile, const struct profile *samples)
{
    guint first_thread = profile->threads->len, first_context = profile->contexts->len;
    add_tasks(profile, samples);
    g_autofree uint32_t *functions = add_functions(profile, samples);
    for (guint i = 0; i < samples->contexts->len; i++) {
        struct profile_context context = *profile_context_at(samples, i);
        context.parent += context.parent == PROFILE_NONE ? 0 : first_context;
        context.thread += first_thread;
        context.function = functions[context.function];
        g_array_append_val(profile->contexts, context);
    }
    add_instructions(profile, samples, functions);
    /* Where a run has waits, the time that they do not explain passes for waiting for a processor.
     */
    for (guint i = 0; profile_run_at(profile, 0)->has_waits && i < samples->waits->len; i++) {
        struct profile_wait wait = *profile_wait_at(samples, i);
        wait.context += first_context;
        g_array_append_val(profile->waits, wait);
    }
}
