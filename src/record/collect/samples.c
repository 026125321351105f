#include "record/collect/samples.h"

#include "sample/source.h"

enum {
    PERF_PERIOD_US = G_USEC_PER_SEC / SAMPLE_FIRST_RATE
};

static void add_instruction_sample(struct collection *collection,
                                   const struct process_record *process,
                                   const struct location *location, uint32_t weight)
{
    struct run *run = process->exec->run;
    if (location->function < 0 || !weight || run->timeline.warming_up || process->left_out ||
        (process->exec->runtime && !location_is_measured(location)))
        return;
    uint32_t function =
        catalog_native(collection->catalog, location->mapping->module, (size_t)location->function);
    results_add_instruction_sample(collection->results, function, location->address, weight,
                                   location->is_ours);
}

/* The function that a tick's time belongs to, if that is not the current node's. */
static uint32_t foreign_function(struct catalog *catalog, const struct exec_state *exec,
                                 const struct location *location)
{
    if (exec->runtime)
        return PROFILE_NONE;
    /* The first libraries run their ifunc resolvers before the loader announces them. */
    if (!location->mapping)
        return exec->ready ? catalog_generated_code(catalog) : PROFILE_NONE;
    if (location->function < 0 || location_is_measured(location))
        return PROFILE_NONE;
    return catalog_native(catalog, location->mapping->module, (size_t)location->function);
}

static void add_foreign_tick(GArray *all, struct foreign_tick tick)
{
    /* Equal ticks are summed, so that a long run takes no more memory than a short one. */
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

struct tick_owner {
    struct collection *collection;
    struct thread_record *thread;
};

static void place_tick(void *self, const struct sample *tick)
{
    const struct tick_owner *owner = self;
    struct collection *collection = owner->collection;
    struct thread_record *thread = owner->thread;
    const struct process_record *process = thread->process;
    struct run *run = process->exec->run;
    struct location location = mappings_locate(process->mappings, tick->address);

    if (run->settings.observer || exec_is_in_agent(process->exec, tick->address))
        return;

    /* perf sees user time more finely, and system time not at all. */
    add_instruction_sample(collection, process, &location,
                           collection->perf ? tick->sys_us / PERF_PERIOD_US
                                            : (tick->user_us + tick->sys_us) / 1000);
    if (tick->current & HOOK_DEPTH_MASK || location.is_ours)
        return;
    sampler_lock(collection->tasks->sampler);
    struct node_samples *samples = sampler_node(thread->samples, tick->current);
    samples->user_us += tick->user_us;
    samples->sys_us += tick->sys_us;
    sampler_unlock(collection->tasks->sampler);

    uint32_t function = foreign_function(collection->catalog, process->exec, &location);
    if (function != PROFILE_NONE)
        add_foreign_tick(thread->foreign_ticks, (struct foreign_tick){tick->current, function,
                                                                      tick->user_us, tick->sys_us});
}

void samples_collect_thread(struct collection *collection, struct thread_record *thread)
{
    thread->ticks->drain(thread->ticks, place_tick, &(struct tick_owner){collection, thread});
}

static void place_perf_sample(void *self, const struct sample *sample)
{
    struct collection *collection = self;
    const struct process_record *process = tasks_find_process(collection->tasks, sample->pid);
    if (!process || sample->in_kernel)
        return;
    struct location location = mappings_locate(process->mappings, sample->address);
    add_instruction_sample(collection, process, &location, sample->cpu_ns / 1000 / PERF_PERIOD_US);
}

void samples_collect(struct collection *collection)
{
    if (collection->perf)
        collection->perf->drain(collection->perf, place_perf_sample, collection);
    for (struct task_cursor at = tasks_cursor(collection->tasks); tasks_next_thread(&at);)
        samples_collect_thread(collection, at.thread);
}
