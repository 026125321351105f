#include "record/snapshot.h"

#include "process/procfs.h"
#include "record/collect/build_profile.h"
#include "record/collect/catalog.h"
#include "record/collect/counters.h"
#include "record/tasks.h"

static GPtrArray *live_threads(struct recording *recording)
{
    GPtrArray *threads = g_ptr_array_new();
    members_tend(recording);
    for (guint i = 0; i < recording->images->len; i++) {
        struct image *image = recording->images->pdata[i];
        for (guint j = 0; j < image->processes->len; j++)
            members_read_cpu_clocks(image->processes->pdata[j]);
        g_ptr_array_extend(threads, image->threads, NULL, NULL);
        if (!image->retired)
            catalog_add_notes(image);
    }
    return threads;
}

/* The modules' counters are copied aside and put back, since those of live threads go on rising. */
static GPtrArray *lend_counters(const struct recording *recording)
{
    GPtrArray *originals = g_ptr_array_new();
    for (guint i = 0; i < recording->modules->len; i++) {
        struct module *module = recording->modules->pdata[i];
        g_ptr_array_add(originals, module->counters);
        module->counters = g_memdup2(module->counters,
                                     plan_counter_count(module->plan) * sizeof *module->counters);
    }
    return originals;
}

static void restore_counters(const struct recording *recording, GPtrArray *originals)
{
    for (guint i = 0; i < originals->len; i++) {
        struct module *module = recording->modules->pdata[i];
        g_free(module->counters);
        module->counters = originals->pdata[i];
    }
    g_ptr_array_unref(originals);
}

struct profile *snapshot_take(struct recording *recording)
{
    g_autoptr(GPtrArray) threads = live_threads(recording);
    struct results *results = results_copy(recording->results);
    GPtrArray *counters = lend_counters(recording);
    uint64_t now = recording_now(recording);

    for (guint i = 0; i < threads->len; i++) {
        const struct thread_record *thread = threads->pdata[i];
        if (!thread->shared->tid)
            continue;
        sampler_lock(recording->sampler);
        g_autoptr(tally_t) tally = tally_read(thread, now, TALLY_FINAL);
        results_add_thread(results, thread, tally);
        sampler_unlock(recording->sampler);
        counters_add(thread->process->image, thread->shared);
    }
    recording_read_usage(recording);
    struct profile *profile = assembly_profile(recording, results, now);
    restore_counters(recording, counters);
    results_free(results);
    return profile;
}

void snapshot_set_baseline(struct recording *recording)
{
    g_autoptr(GPtrArray) threads = live_threads(recording);
    recording->measured_from_ns = recording_now(recording);
    procfs_usage(recording->pid, &recording->usage_before);
    for (guint i = 0; i < threads->len; i++) {
        struct thread_record *thread = threads->pdata[i];
        sampler_lock(recording->sampler);
        thread->baseline = tally_read(thread, recording->measured_from_ns, TALLY_BASELINE);
        sampler_reset(thread->samples);
        sampler_unlock(recording->sampler);
        g_array_set_size(thread->foreign_ticks, 0);
        counters_subtract(thread->process->image, thread->shared);
    }
    recording->warming_up = false;
}
