#include "record/collect/first_calls.h"

#include "symbols/lines.h"

/* This bounds the time for which the run's lock is held, and ends a list that has a cycle. What is
 * passed over is found when its thread is harvested. */
enum {
    MAX_NEW_FUNCTIONS = 8192
};

/* A thread has a struct latencies for each function that it has called, the newest first. */
static void catalog_new_functions(struct catalog *catalog, struct thread_record *thread)
{
    struct exec_state *exec = thread->process->exec;
    const struct latencies *newest = segment_load(thread->shared->newest_latencies), *at = newest;
    for (int left = MAX_NEW_FUNCTIONS; left && at != thread->newest_cataloged; left--) {
        const struct latencies *latencies = segment_follow(&exec->reader, at);
        if (!latencies)
            break;
        uint32_t function = segment_load(latencies->function);
        if (!exec->runtime || function & FUNCTION_DEFINED)
            catalog_function(catalog, exec, function);
        at = latencies->older;
    }
    thread->newest_cataloged = newest;
}

/* `functions` has catalog indexes. */
static void report(const struct collection *collection, const GArray *functions, bool sampled)
{
    const struct record_options *options = &collection->run->options;
    const struct catalog *catalog = collection->catalog;
    g_autofree GArray **code_of = g_new0(GArray *, catalog->modules->len);
    for (guint i = 0; i < functions->len; i++) {
        const struct profile_function *function =
            &catalog_entry_at(catalog, g_array_index(functions, uint32_t, i))->function;
        struct lines_range code = {function->address, function->address + function->size};
        if (!function->size || function->refusal)
            continue;
        if (!code_of[function->module])
            code_of[function->module] = g_array_new(FALSE, FALSE, sizeof code);
        g_array_append_val(code_of[function->module], code);
    }
    for (guint i = 0; i < catalog->modules->len; i++) {
        g_autoptr(GArray) code = code_of[i];
        if (code)
            options->functions_called(options->self,
                                      &g_array_index(catalog->modules, struct profile_module, i),
                                      code, sampled);
    }
}

static void report_runtime_modules(struct collection *collection)
{
    const struct record_options *options = &collection->run->options;
    const GArray *modules = collection->catalog->modules;
    g_autoptr(GArray) no_code = g_array_new(FALSE, FALSE, sizeof(struct lines_range));
    while (collection->reported_modules < modules->len) {
        const struct profile_module *module =
            &g_array_index(modules, struct profile_module, collection->reported_modules++);
        if (!module->native)
            options->functions_called(options->self, module, no_code, false);
    }
}

void first_calls_poll(struct collection *collection)
{
    const struct run *run = collection->run;
    if (!run->options.functions_called || run->timeline.warming_up)
        return;
    for (struct task_cursor at = tasks_cursor(collection->tasks); tasks_next_thread(&at);)
        if (at.exec->ready && !at.thread->process->left_out)
            catalog_new_functions(collection->catalog, at.thread);

    g_autoptr(GArray) called = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (; collection->reported_entries < collection->catalog->entries->len;
         collection->reported_entries++)
        g_array_append_val(called, collection->reported_entries);
    report(collection, called, false);
    report_runtime_modules(collection);
    report(collection, collection->results->newly_sampled, true);
    g_array_set_size(collection->results->newly_sampled, 0);
}
