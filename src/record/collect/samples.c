#include "record/collect/samples.h"

#include "record/collect/event_samples.h"
#include "record/collect/method_samples.h"
#include "sample/perf.h"
#include "sample/stops.h"

enum {
    /* Stacks cost more than addresses, so a process gets them after this much uncounted time. */
    STACKS_AFTER_NS = 3000000,
    /* How long a sample waits for a JIT compiler's code to be described. */
    DESCRIPTION_DELAY_NS = 1000000000
};

static bool is_worth_stopping(void *thread)
{
    const struct thread_record *record = thread;
    return !sampler_is_in_syscall(record->samples) &&
           !segment_load(record->process->exec->reader.segment->forbids_stops);
}

static void add_context(void *thread, struct sample *sample)
{
    const struct thread_record *record = thread;
    sample->node = sampler_is_left_out(record->samples) ? 0 : sampler_top_node(record->samples);
    if (!record->process->wants_stacks)
        sample->stack_bytes = 0;
}

void samples_open(struct collection *collection, bool is_running)
{
    static const struct stops_callbacks callbacks = {.worth_sampling = is_worth_stopping,
                                                     .annotate = add_context};
    const struct run *run = collection->run;
    struct sample_options options = {.rate = SAMPLE_FIRST_RATE, .min_rate = SAMPLE_LAST_RATE};
    if (run->options.client)
        return;
    collection->source =
        (is_running ? perf_open_running : perf_open_at_exec)(run->program.pid, &options);
    for (struct task_cursor at = tasks_cursor(collection->tasks);
         is_running && collection->source && tasks_next_process(&at);)
        if (at.process->pid > 0 && at.process->pid != run->program.pid &&
            !perf_add_running(collection->source, at.process->pid))
            g_clear_pointer(&collection->source, collection->source->close);
    collection->source_stops = !collection->source;
    options.stack_bytes = SAMPLED_PATHS_STACK_BYTES;
    if (collection->source_stops)
        collection->source = stops_open(&options, &callbacks);
    collection->coverage = collection->source->coverage;
}

void samples_close(struct collection *collection)
{
    samples_collect(collection);
    if (collection->source)
        collection->source->close(collection->source);
    if (collection->stack_source)
        collection->stack_source->close(collection->stack_source);
    collection->source = collection->stack_source = NULL;
    collection->source_stops = false;
}

void samples_hold_thread(struct collection *collection, pid_t tid)
{
    if (collection->source_stops)
        stops_hold(collection->source, tid);
}

void samples_release_thread(struct collection *collection, pid_t tid)
{
    if (collection->source_stops)
        stops_release(collection->source, tid);
}

/* A runtime's methods have no addresses, so there only its extensions are sampled. */
static bool has_native_rows(const struct exec_state *exec)
{
    return !exec->runtime || exec->run->options.native;
}

static struct uncounted_samples with_caller(struct collection *collection,
                                            const struct thread_record *thread,
                                            const struct sample *sample, uint32_t function)
{
    sampler_lock(collection->tasks->sampler);
    uint64_t node = sample->node ?: sampler_node_at(thread->samples, sample->time_ns);
    sampler_unlock(collection->tasks->sampler);
    return (struct uncounted_samples){node, function, sample->cpu_ns};
}

/* The vDSO calls nothing, so its stacks would tell nothing new. */
static void consider_stacks(struct collection *collection, struct process_record *process,
                            const struct location *location, uint64_t ns)
{
    if (process->wants_stacks ||
        (location->mapping &&
         g_str_equal(binary_name(location->mapping->module->binary), "[vdso]")) ||
        (process->uncounted_ns += ns) < STACKS_AFTER_NS)
        return;
    process->wants_stacks = true;
    struct sample_options options = {SAMPLED_PATHS_RATE, .stack_bytes = SAMPLED_PATHS_STACK_BYTES};
    if (collection->stack_source)
        perf_add_running(collection->stack_source, process->pid);
    else if (!collection->source_stops)
        collection->stack_source = perf_open_running(process->pid, &options);
}

static void add_uncounted(struct collection *collection, struct thread_record *thread,
                          const struct sample *sample, uint32_t function)
{
    struct uncounted_samples added = with_caller(collection, thread, sample, function);
    if (sample->stack_bytes)
        sampled_paths_add(collection->paths, thread, sample, added);
    /* Equal ones are summed, so that a long run takes no more memory than a short one. */
    GArray *all = thread->pcs.uncounted;
    for (guint i = all->len; i--;) {
        struct uncounted_samples *known = &g_array_index(all, struct uncounted_samples, i);
        if (known->node == added.node && known->function == function) {
            known->ns += added.ns;
            return;
        }
    }
    g_array_append_val(all, added);
}

/* The catalog's function for a sample, or PROFILE_NONE. */
static uint32_t function_at(struct catalog *catalog, const struct exec_state *exec,
                            const struct location *location)
{
    if (exec->runtime && !location_is_measured(location))
        return PROFILE_NONE;
    /* The first libraries run their ifunc resolvers before the loader announces them. */
    if (!location->mapping)
        return exec->ready ? catalog_generated_code(catalog) : PROFILE_NONE;
    return location->function < 0
               ? PROFILE_NONE
               : catalog_native(catalog, location->mapping->module, (size_t)location->function);
}

static void place_sample(void *self, const struct sample *sample)
{
    struct collection *collection = self;
    struct thread_record *thread =
        g_hash_table_lookup(collection->sampled_threads, GINT_TO_POINTER(sample->tid));
    if (!thread || !sample->address || collection->run->timeline.warming_up ||
        thread->process->left_out)
        return;
    const struct exec_state *exec = thread->process->exec;
    struct location location = mappings_locate(thread->process->mappings, sample->address);
    event_samples_add(collection, thread, sample, location.is_ours);
    if (method_samples_wanted(thread) && !location_is_measured(&location)) {
        method_samples_add(collection, thread, sample);
        return;
    }
    if (exec_is_in_agent(exec, sample->address)) {
        /* The agent's system calls and page faults are in no span. */
        thread->pcs.agent_ns += sample->in_kernel || exec->runtime ? 0 : sample->cpu_ns;
        thread->pcs.count += !sample->in_kernel && !exec->runtime;
        return;
    }
    uint32_t function = function_at(collection->catalog, exec, &location);
    if (function == PROFILE_NONE)
        return;

    struct code_samples *samples = thread_pcs_of(&thread->pcs, function);
    thread->pcs.count++;
    if (location.is_ours) {
        /* The fault that brings in a page of stubs hides none of the function's work. */
        *(sample->in_kernel ? &thread->pcs.agent_ns : &samples->stub_ns) += sample->cpu_ns;
        return;
    }
    sampler_lock(collection->tasks->sampler);
    long_calls_add_sample(thread->samples->long_calls, sample->time_ns, function);
    sampler_unlock(collection->tasks->sampler);
    samples->ns += sample->cpu_ns;
    samples->kernel_ns += sample->in_kernel ? sample->cpu_ns : 0;
    /* A stray sample may come from a library that is still being loaded. */
    if (!location.mapping && samples->ns >= STACKS_AFTER_NS)
        notes_add(collection->run->notes,
                  "The program ran code that is in no file, such as a JIT compiler's. Its calls "
                  "cannot be counted; what has no name is under <generated code>.");
    if (!location_is_measured(&location)) {
        add_uncounted(collection, thread, sample, function);
        consider_stacks(collection, thread->process, &location, sample->cpu_ns);
    }
    if (location.mapping)
        results_add_instruction_sample(collection->results, function, location.address,
                                       sample_units(sample->cpu_ns));
}

/* The samples of the second source only divide time that the first has found. */
static void place_stack(void *self, const struct sample *sample)
{
    struct collection *collection = self;
    struct thread_record *thread =
        g_hash_table_lookup(collection->sampled_threads, GINT_TO_POINTER(sample->tid));
    if (!thread || !sample->stack_bytes || !thread->process->wants_stacks ||
        exec_is_in_agent(thread->process->exec, sample->address))
        return;
    struct location location = mappings_locate(thread->process->mappings, sample->address);
    uint32_t function = function_at(collection->catalog, thread->process->exec, &location);
    if (function != PROFILE_NONE && !location.is_ours && !location_is_measured(&location))
        sampled_paths_add(collection->paths, thread, sample,
                          with_caller(collection, thread, sample, function));
}

/* The rate that a thread is worth in a short run, or 0. */
static unsigned rate_for(struct thread_record *thread)
{
    return has_native_rows(thread->process->exec) || method_samples_wanted(thread)
               ? SAMPLE_FIRST_RATE
               : event_samples_rate(thread);
}

/* After an exec the newer record has the same id, and may then `take_over` the samples. Returns the
 * highest rate that a thread is worth. */
static unsigned follow_new_threads(struct collection *collection, bool take_over)
{
    unsigned highest = SAMPLE_LAST_RATE;
    for (struct task_cursor at = tasks_cursor(collection->tasks); tasks_next_thread(&at);) {
        struct thread_record *thread = at.thread;
        unsigned rate = rate_for(thread);
        highest = MAX(highest, rate);
        if (thread->pcs.tid || !rate || segment_load(thread->shared->state) == THREAD_UNBORN)
            continue;
        pid_t tid = tasks_identify(thread);
        struct thread_record *earlier =
            g_hash_table_lookup(collection->sampled_threads, GINT_TO_POINTER(tid));
        if (earlier && !take_over)
            continue;
        if (earlier)
            samples_forget_thread(collection, earlier);
        thread->pcs.tid = tid;
        g_hash_table_insert(collection->sampled_threads, GINT_TO_POINTER(tid), thread);
        at.exec->reader.segment->has_stops = collection->source_stops;
        if (collection->source_stops && tid > 0)
            stops_add_thread(collection->source, thread->process->pid, tid, thread);
    }
    return highest;
}

void samples_collect(struct collection *collection)
{
    struct sample_source *source = collection->source;
    if (!source)
        return;
    for (struct task_cursor at = tasks_cursor(collection->tasks); tasks_next_exec(&at);)
        if (!at.exec->retired)
            tasks_discover(collection->tasks, at.exec);
    follow_new_threads(collection, false);
    /* Samples from before an exec must not go to the program after it. */
    source->drain(source, place_sample, collection);
    if (collection->stack_source)
        collection->stack_source->drain(collection->stack_source, place_stack, collection);
    uint64_t now_ns = (uint64_t)g_get_monotonic_time() * 1000;
    for (struct task_cursor at = tasks_cursor(collection->tasks); tasks_next_thread(&at);)
        method_samples_settle(collection, at.thread, now_ns - DESCRIPTION_DELAY_NS);
    unsigned wanted = follow_new_threads(collection, true);
    const struct run *run = collection->run;
    unsigned affordable = sample_rate_after(run_now(run) - run->timeline.measured_from_ns);
    source->set_rate(source, MIN(wanted, affordable));
}

void samples_forget_thread(struct collection *collection, struct thread_record *thread)
{
    method_samples_settle(collection, thread, UINT64_MAX);
    void *tid = GINT_TO_POINTER(thread->pcs.tid);
    if (g_hash_table_lookup(collection->sampled_threads, tid) != thread)
        return;
    g_hash_table_remove(collection->sampled_threads, tid);
    if (collection->source_stops)
        stops_remove_thread(collection->source, thread->pcs.tid);
}
