#include "record/collect/collection.h"

#include "record/waits/read.h"

struct collection *collection_new(struct run *run, struct task_table *tasks,
                                  struct module_table *modules)
{
    struct collection *collection = g_new(struct collection, 1);
    struct catalog *catalog = catalog_new(modules, run->notes);
    *collection = (struct collection){
        .run = run,
        .tasks = tasks,
        .modules = modules,
        .sampled_threads = g_hash_table_new(NULL, NULL),
        .catalog = catalog,
        .paths = sampled_paths_new(catalog, run->options.native),
        .results = results_new(run, catalog),
    };
    g_cond_init(&collection->harvested);
    return collection;
}

void collection_free(struct collection *collection)
{
    if (collection->workers)
        g_thread_pool_free(collection->workers, FALSE, TRUE);
    g_cond_clear(&collection->harvested);
    g_hash_table_unref(collection->sampled_threads);
    results_free(collection->results);
    sampled_paths_free(collection->paths);
    catalog_free(collection->catalog);
    g_free(collection);
}

struct naming {
    struct catalog *catalog;
    struct exec_state *exec;
    GMutex *lock; /* to take for each name, or NULL if the run's lock is held */
};

static bool describe_function(void *self, struct snapshot_function *function)
{
    const struct naming *naming = self;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker =
        naming->lock ? g_mutex_locker_new(naming->lock) : NULL;
    function->function = catalog_function(naming->catalog, naming->exec, function->id);
    function->runtime_costs = catalog_runtime_costs(naming->exec, function->id);
    return function->function != PROFILE_NONE;
}

static uint32_t find_function(void *self, uint32_t id)
{
    const struct naming *naming = self;
    return catalog_function(naming->catalog, naming->exec, id);
}

/* The entry of a catalog's function, which is added if the thread never counted a call of it. */
static uint32_t entry_of(struct thread_snapshot *snapshot, struct pair_index *entries,
                         uint32_t function)
{
    uint32_t entry = pair_index_get(entries, function, 0, snapshot->functions->len);
    if (entry == snapshot->functions->len) {
        struct snapshot_function added = {.function = function, .code = entry};
        g_array_append_val(snapshot->functions, added);
    }
    return entry;
}

/* Where polls have found the most time that samples do not find in the node's own code. */
static uint32_t likeliest_caller(const struct thread_snapshot *snapshot)
{
    g_autofree double *unexplained = g_new0(double, snapshot->functions->len + 1);
    for (guint i = 1; i < snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        unexplained[node->entry] +=
            (double)node->details->polls.ns - (double)node->details->off_cpu_ns;
    }
    uint32_t best = 0;
    double most = 0;
    for (guint i = 1; i < snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        if (!node->details->polls.ns)
            continue;
        struct code_samples samples = snapshot_function_of(snapshot, node)->samples;
        double own = (double)(samples.ns + samples.stub_ns), all = unexplained[node->entry];
        double ns = all > own ? (double)node->details->polls.ns * (1 - own / all) : 0;
        if (ns > most && !(snapshot_function_of(snapshot, node)->id & FUNCTION_WRAPS_SYSCALL &&
                           node->details->off_cpu_ns)) {
            best = i;
            most = ns;
        }
    }
    return best;
}

/* Code without hooks gets nodes below its callers, with some of their polls for its first guess. */
static void add_uncounted_nodes(struct thread_snapshot *snapshot, struct pair_index *entries,
                                const GArray *all)
{
    uint32_t likeliest = all->len ? likeliest_caller(snapshot) : 0;
    for (guint i = 0; i < all->len; i++) {
        const struct uncounted_samples *samples = &g_array_index(all, struct uncounted_samples, i);
        struct snapshot_node *caller = snapshot_find(snapshot, samples->node);
        /* Samples whose context is not known go where the function's others are. */
        for (guint j = 0; !caller && j < all->len; j++)
            if (g_array_index(all, struct uncounted_samples, j).function == samples->function)
                caller =
                    snapshot_find(snapshot, g_array_index(all, struct uncounted_samples, j).node);
        caller = caller ?: snapshot_node_at(snapshot, likeliest);
        struct snapshot_node node = {.parent = (uint32_t)(caller - snapshot_node_at(snapshot, 0)),
                                     .callees_of = snapshot->nodes->len,
                                     .entry = entry_of(snapshot, entries, samples->function),
                                     .flags = NODE_UNTIMED | NODE_UNCOUNTED};
        struct node_polls *polls = &snapshot_details_of(snapshot, caller)->polls;
        uint64_t taken_ns = MIN(samples->ns, polls->ns);
        polls->ns -= taken_ns;
        polls->no_progress_ns = MIN(polls->no_progress_ns, polls->ns);
        polls->hook_ns = MIN(polls->hook_ns, polls->ns);
        polls->stalled_hook_ns = MIN(polls->stalled_hook_ns, polls->hook_ns);
        snapshot_details_of(snapshot, snapshot_add_node(snapshot, &node))->polls.ns = taken_ns;
    }
}

static void add_samples(struct collection *collection, struct thread_snapshot *snapshot,
                        const struct thread_record *thread)
{
    const struct thread_pcs *pcs = &thread->pcs;
    g_autoptr(pair_index_t) entries = pair_index_new(snapshot->functions->len);
    guint counted = snapshot->functions->len;
    for (guint i = 0; i < counted; i++)
        pair_index_get(entries, snapshot_function_at(snapshot, i)->function, 0, i);
    for (guint i = 0; i < counted; i++) {
        uint32_t code =
            entry_of(snapshot, entries,
                     catalog_code_of(collection->catalog, snapshot_function_at(snapshot, i)->id,
                                     snapshot_function_at(snapshot, i)->function));
        snapshot_function_at(snapshot, i)->code = code;
    }
    GHashTableIter all;
    g_hash_table_iter_init(&all, pcs->functions);
    for (void *function, *samples; g_hash_table_iter_next(&all, &function, &samples);) {
        uint32_t entry = entry_of(snapshot, entries, GPOINTER_TO_UINT(function));
        snapshot_function_at(snapshot, entry)->samples = *(const struct code_samples *)samples;
    }
    /* A native method has no probes, and its time may be in system calls that no sample sees. */
    for (guint i = 0; thread->process->has_probe_code && i < counted; i++) {
        struct snapshot_function *function = snapshot_function_at(snapshot, i);
        function->is_sampled_method =
            function->id & FUNCTION_DEFINED &&
            (function->runtime_costs.inner || collection->coverage != SAMPLES_USER_ONLY);
    }
    snapshot->sample_count = pcs->count;
    snapshot->agent_ns = pcs->agent_ns;
    snapshot->samples_kernel = collection->coverage == SAMPLES_KERNEL;
    snapshot->counts_instructions = collection->run->options.instructions;
    if (snapshot->nodes->len)
        add_uncounted_nodes(snapshot, entries, pcs->uncounted);
}

static struct thread_source source_of(const struct thread_record *thread, struct naming *naming)
{
    struct exec_state *exec = thread->process->exec;
    const struct run *run = exec->run;
    return (struct thread_source){
        .segment = &exec->reader,
        .shared = thread->shared,
        .describe = describe_function,
        .self = naming,
        .node_polls = thread->samples->nodes,
        .top_node = sampler_top_node(thread->samples),
        .outside = thread->outside,
        .baseline = thread->baseline,
        .native_costs = run->settings.native_costs,
        .managed_costs = exec->settings.managed_costs,
        .resume_costs = exec->settings.resume_costs,
        .measured_from_ns = run->timeline.measured_from_ns,
        .max_ns = 2 * (run_now(run) - run->timeline.started_ns),
    };
}

/* Adds what is not in the thread's tree: its waits, and what polls and samples have found. */
static struct thread_snapshot *complete(struct collection *collection,
                                        const struct thread_record *thread,
                                        const struct thread_source *source, uint64_t end_ns,
                                        enum snapshot_purpose purpose,
                                        struct thread_snapshot *snapshot)
{
    waits_read(&(struct wait_source){thread, find_function, source->self, end_ns, source->max_ns},
               snapshot);
    if (purpose == SNAPSHOT_FINAL) {
        long_calls_read(thread->samples->long_calls, snapshot, end_ns);
        add_samples(collection, snapshot, thread);
    }
    return snapshot;
}

struct thread_snapshot *collection_read_thread(struct collection *collection,
                                               const struct thread_record *thread, uint64_t end_ns,
                                               enum snapshot_purpose purpose)
{
    struct naming naming = {collection->catalog, thread->process->exec, NULL};
    struct thread_source source = source_of(thread, &naming);
    return complete(collection, thread, &source, end_ns, purpose,
                    thread_snapshot_read(&source, end_ns, purpose));
}

struct thread_snapshot *collection_read_ended_thread(struct collection *collection,
                                                     const struct thread_record *thread)
{
    GMutex *lock = &collection->run->lock;
    struct naming naming = {collection->catalog, thread->process->exec, lock};
    g_mutex_lock(lock);
    struct thread_source source = source_of(thread, &naming);
    uint64_t end_ns = thread->process->end_ns;
    g_mutex_unlock(lock);
    struct thread_snapshot *snapshot = thread_snapshot_read(&source, end_ns, SNAPSHOT_FINAL);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(lock);
    return complete(collection, thread, &source, end_ns, SNAPSHOT_FINAL, snapshot);
}
