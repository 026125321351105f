#include "record/collect/collection.h"

/* A function that holds a system call and is no longer than this does little else. */
enum {
    MAX_WRAPPER_BYTES = 400
};

struct collection *collection_new(struct run *run, struct task_table *tasks,
                                  struct module_table *modules)
{
    struct collection *collection = g_new(struct collection, 1);
    struct catalog *catalog = catalog_new(modules, run->notes);
    *collection = (struct collection){
        .run = run,
        .tasks = tasks,
        .modules = modules,
        .catalog = catalog,
        .results = results_new(run, catalog),
    };
    return collection;
}

void collection_free(struct collection *collection)
{
    if (collection->perf)
        collection->perf->close(collection->perf);
    results_free(collection->results);
    catalog_free(collection->catalog);
    g_free(collection);
}

struct naming {
    struct catalog *catalog;
    struct exec_state *exec;
};

static bool describe_function(void *self, struct snapshot_function *function)
{
    const struct naming *naming = self;
    function->function = catalog_function(naming->catalog, naming->exec, function->id);
    function->runtime_costs = catalog_runtime_costs(naming->exec, function->id);
    if (function->function == PROFILE_NONE)
        return false;
    const struct catalog_entry *entry = catalog_entry_at(naming->catalog, function->function);
    function->wraps_syscall =
        entry->plan_flags & PLAN_HAS_SYSCALL && entry->function.size <= MAX_WRAPPER_BYTES;
    return true;
}

struct thread_snapshot *collection_read_thread(struct collection *collection,
                                               const struct thread_record *thread, uint64_t end_ns,
                                               enum snapshot_purpose purpose)
{
    const struct run *run = collection->run;
    struct exec_state *exec = thread->process->exec;
    struct naming naming = {collection->catalog, exec};
    struct thread_source source = {
        .segment = &exec->reader,
        .shared = thread->shared,
        .describe = describe_function,
        .self = &naming,
        .node_samples = thread->samples->nodes,
        .outside = thread->outside,
        .baseline = thread->baseline,
        .native_costs = run->settings.native_costs,
        .managed_costs = run->settings.managed_costs,
        .measured_from_ns = run->timeline.measured_from_ns,
        .max_ns = 2 * (run_now(run) - run->timeline.started_ns),
    };
    return thread_snapshot_read(&source, end_ns, purpose);
}
