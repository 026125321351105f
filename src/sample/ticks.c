#include "sample/ticks.h"

#include "record/collect/catalog.h"
#include "record/collect/results.h"
#include "record/inject/exec_state.h"
#include "record/inject/modules.h"
#include "sample/perf.h"
#include "sample/sampler.h"

/* No tick stands for more than this, whatever the segment says. */
enum {
    MAX_TICK_US = 60 * G_USEC_PER_SEC
};

static void add_instruction_sample(const struct process_record *process,
                                   const struct location *location, uint32_t weight)
{
    struct recording *recording = process->image->recording;
    if (location->function < 0 || !weight || recording->warming_up || process->left_out ||
        (process->image->runtime && !modules_is_measured(location)))
        return;
    uint32_t function =
        catalog_native(recording, location->mapping->module, (size_t)location->function);
    results_add_instruction_sample(recording->results, function, location->address, weight,
                                   location->is_ours);
}

/* The function that a tick's time belongs to, if that is not the current node's. */
static uint32_t foreign_function(const struct image *image, const struct location *location)
{
    if (image->runtime)
        return PROFILE_NONE;
    /* The first libraries run their ifunc resolvers before the loader announces them. */
    if (!location->mapping)
        return image->ready ? catalog_generated_code(image->recording) : PROFILE_NONE;
    if (location->function < 0 || modules_is_measured(location))
        return PROFILE_NONE;
    return catalog_native(image->recording, location->mapping->module, (size_t)location->function);
}

static void add_foreign_tick(GArray *all, struct foreign_tick tick)
{
    /* Runs are flat in memory because the list is searched, newest first, before it grows. */
    for (guint i = all->len; i--;) {
        struct foreign_tick *known = &g_array_index(all, struct foreign_tick, i);
        if (known->node == tick.node && known->function == tick.function) {
            known->user_us += tick.user_us;
            known->sys_us += tick.sys_us;
            return;
        }
    }
    g_array_append_val(all, tick);
}

static void place_tick(struct thread_record *thread, struct tick tick)
{
    const struct process_record *process = thread->process;
    struct recording *recording = process->image->recording;
    struct location location = modules_locate(process->mappings, tick.address);
    tick.user_us = MIN(tick.user_us, MAX_TICK_US);
    tick.sys_us = MIN(tick.sys_us, MAX_TICK_US);
    if (recording->settings.observer || image_is_in_agent(process->image, tick.address))
        return;

    /* perf sees user time more finely, and system time not at all. */
    add_instruction_sample(process, &location,
                           recording->perf ? tick.sys_us / PERF_PERIOD_US
                                           : (tick.user_us + tick.sys_us) / 1000);
    if (tick.current & HOOK_DEPTH_MASK || location.is_ours)
        return;
    sampler_lock(recording->sampler);
    struct node_samples *samples = sampler_node(thread->samples, tick.current);
    samples->user_us += tick.user_us;
    samples->sys_us += tick.sys_us;
    sampler_unlock(recording->sampler);

    uint32_t function = foreign_function(process->image, &location);
    if (function != PROFILE_NONE)
        add_foreign_tick(thread->foreign_ticks,
                         (struct foreign_tick){tick.current, function, tick.user_us, tick.sys_us});
}

void ticks_collect_thread(struct thread_record *thread)
{
    struct thread *shared = thread->shared;
    uint32_t written = image_read(shared->ticks_written), read = shared->ticks_read;
    if (written == read)
        return;
    for (; written - read <= TICK_RING && read != written; read++)
        place_tick(thread, shared->ticks[read % TICK_RING]);
    __atomic_store_n(&shared->ticks_read, written, __ATOMIC_RELEASE);
}

static void place_perf_sample(void *self, pid_t pid, uint64_t address, uint32_t weight)
{
    const struct recording *recording = self;
    for (guint i = recording->images->len; i--;) {
        const struct image *image = recording->images->pdata[i];
        for (guint j = 0; j < image->processes->len; j++) {
            const struct process_record *process = image->processes->pdata[j];
            if (process->pid != pid)
                continue;
            struct location location = modules_locate(process->mappings, address);
            add_instruction_sample(process, &location, weight);
            return;
        }
    }
}

void ticks_collect(struct recording *recording)
{
    if (recording->perf)
        perf_drain(recording->perf, place_perf_sample, recording);
    for (guint i = 0; i < recording->images->len; i++) {
        const struct image *image = recording->images->pdata[i];
        for (guint j = 0; j < image->threads->len; j++)
            ticks_collect_thread(image->threads->pdata[j]);
    }
}
