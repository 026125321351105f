#include "record/collect/interim.h"

#include "estimate/estimate.h"
#include "record/collect/build_profile.h"
#include "record/collect/contexts.h"
#include "record/collect/counters.h"
#include "record/collect/harvest.h"

static void bring_up_to_date(struct collection *collection)
{
    harvest_poll(collection);
    harvest_await(collection);
    for (struct task_cursor at = tasks_cursor(collection->tasks); tasks_next_process(&at);)
        tasks_read_cpu_clocks(at.process);
    for (struct task_cursor at = tasks_cursor(collection->tasks); tasks_next_exec(&at);)
        if (!at.exec->retired)
            catalog_add_notes(collection->catalog, at.exec);
}

/* The modules' counters are copied aside and put back, since those of live threads go on rising. */
static GPtrArray *lend_counters(const struct module_table *modules)
{
    GPtrArray *originals = g_ptr_array_new();
    for (guint i = 0; i < modules_count(modules); i++) {
        struct module *module = modules_at(modules, i);
        g_ptr_array_add(originals, module->counters);
        module->counters = g_memdup2(module->counters,
                                     plan_counter_count(module->plan) * sizeof *module->counters);
    }
    return originals;
}

static void restore_counters(const struct module_table *modules, GPtrArray *originals)
{
    for (guint i = 0; i < originals->len; i++) {
        struct module *module = modules_at(modules, i);
        g_free(module->counters);
        module->counters = originals->pdata[i];
    }
    g_ptr_array_unref(originals);
}

struct profile *interim_profile(struct collection *collection)
{
    struct run *run = collection->run;
    bring_up_to_date(collection);
    struct results *results = results_copy(collection->results);
    GPtrArray *counters = lend_counters(collection->modules);
    uint64_t now = run_now(run);

    for (struct task_cursor at = tasks_cursor(collection->tasks); tasks_next_thread(&at);) {
        const struct thread_record *thread = at.thread;
        if (!thread->shared->tid)
            continue;
        sampler_lock(collection->tasks->sampler);
        g_autoptr(thread_snapshot_t) snapshot =
            collection_read_thread(collection, thread, now, SNAPSHOT_FINAL);
        contexts_add_thread(results, thread, snapshot, estimate_times(snapshot));
        sampler_unlock(collection->tasks->sampler);
        counters_add(thread->process->exec, thread->shared);
    }
    program_read_usage(&run->program);
    struct profile *profile = build_profile(results, collection->modules, now);
    restore_counters(collection->modules, counters);
    results_free(results);
    return profile;
}

void interim_set_baseline(struct collection *collection)
{
    struct run *run = collection->run;
    bring_up_to_date(collection);
    run->timeline.measured_from_ns = run_now(run);
    program_reset_usage(&run->program);
    for (struct task_cursor at = tasks_cursor(collection->tasks); tasks_next_thread(&at);) {
        struct thread_record *thread = at.thread;
        sampler_lock(collection->tasks->sampler);
        thread->baseline = collection_read_thread(
            collection, thread, run->timeline.measured_from_ns, SNAPSHOT_BASELINE);
        sampler_reset(thread->samples);
        sampler_unlock(collection->tasks->sampler);
        counters_subtract(thread->process->exec, thread->shared);
    }
    run->timeline.warming_up = false;
}
