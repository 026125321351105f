#include "record/collect/harvest.h"

#include "estimate/estimate.h"
#include "record/collect/contexts.h"
#include "record/collect/counters.h"
#include "record/collect/lines.h"
#include "record/collect/samples.h"
#include "record/waits/watch.h"
#include "segment/blocks.h"
#include "segment/pages.h"

enum {
    WORKERS = 2,
    MAX_WITH_WORKERS = 2 * WORKERS,
    MANY_NODES = 1000, /* which take about a millisecond */
    LARGE_SEGMENT_BYTES = 2 << 20
};

/* About what the recorder takes from its heap to harvest and save a tree. */
enum {
    BYTES_PER_CONTEXT = 512,
    BYTES_PER_FUNCTION = 2048,
    MAX_WARM_BYTES = 128 << 20,
    WARM_STEP_BYTES = 4 << 20
};

static void recycle_blocks(struct exec_state *exec, struct block *next)
{
    for (size_t left = exec->settings.blocks_end >> BLOCK_FIRST_CLASS;
         left && !exec->reader.damaged; left--) {
        struct block *block = segment_follow(&exec->reader, next);
        if (!block)
            return;
        unsigned size_class = block->size_class;
        if ((size_class != BLOCK_STACKS && size_class < BLOCK_FIRST_CLASS) ||
            size_class >= BLOCK_CLASSES ||
            !segment_at(&exec->reader, next, block_bytes(size_class))) {
            exec->reader.damaged = true;
            return;
        }
        next = block->older;
        block_give_back(exec->reader.segment, block, size_class);
    }
}

static void recycle(struct exec_state *exec, struct thread *shared,
                    const struct thread_snapshot *snapshot)
{
    struct segment *segment = exec->reader.segment;
    __atomic_sub_fetch(&segment->contexts, snapshot->agent_nodes, __ATOMIC_RELAXED);
    __atomic_sub_fetch(&segment->edge_bytes, shared->edge_bytes, __ATOMIC_RELAXED);
    recycle_blocks(exec, shared->blocks);
    counters_free_slot(exec, shared);
}

/* `reusable` is whether nothing in the program will touch the thread's memory again. */
static void add_and_free(struct collection *collection, struct thread_record *thread,
                         struct thread_snapshot *snapshot, double overhead_ns, bool reusable)
{
    struct exec_state *exec = thread->process->exec;
    if (thread->shared->tid && !exec->run->timeline.warming_up && !thread->process->left_out) {
        contexts_add_thread(collection->results, thread, snapshot, overhead_ns);
        counters_add(exec, thread->shared);
    }
    if (thread->shared->tid && thread->shared->state == THREAD_ENDED)
        __atomic_sub_fetch(&exec->reader.segment->unharvested_threads, 1, __ATOMIC_RELAXED);
    g_hash_table_remove(exec->shared_threads, thread->shared);
    if (reusable)
        recycle(exec, thread->shared, snapshot);
    tasks_free_thread(thread);
}

/* Leaves so much free memory in the heap with its pages in place. */
static void warm_heap(size_t bytes)
{
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func(g_free);
    for (volatile char *block;
         blocks->len < bytes / WARM_STEP_BYTES && (block = g_try_malloc(WARM_STEP_BYTES));) {
        g_ptr_array_add(blocks, (void *)block);
        for (size_t at = 0; at < WARM_STEP_BYTES; at += PAGE_BYTES)
            block[at] = 0;
    }
}

/* For a worker: a thread to harvest, an exec state to free, or else bytes of the heap to warm. */
struct job {
    struct thread_record *thread;
    bool reusable;
    struct exec_state *retired;
    size_t warm_bytes;
};

static void run_job(void *item, void *self)
{
    g_autofree struct job *job = item;
    struct collection *collection = self;
    if (job->retired)
        exec_free(job->retired);
    if (job->warm_bytes)
        warm_heap(job->warm_bytes);
    if (!job->thread)
        return;
    g_autoptr(thread_snapshot_t) snapshot = collection_read_ended_thread(collection, job->thread);
    double overhead_ns = estimate_times(snapshot);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&collection->run->lock);
    add_and_free(collection, job->thread, snapshot, overhead_ns, job->reusable);
    collection->with_workers--;
    g_cond_broadcast(&collection->harvested);
}

static void give_to_workers(struct collection *collection, struct job job)
{
    if (!collection->workers)
        collection->workers = g_thread_pool_new(run_job, collection, WORKERS, TRUE, NULL);
    g_thread_pool_push(collection->workers, g_memdup2(&job, sizeof job), NULL);
}

static void harvest(struct collection *collection, struct thread_record *thread, bool reusable)
{
    samples_forget_thread(collection, thread);
    sampler_remove(collection->tasks->sampler, thread->samples);
    if (collection->with_workers < MAX_WITH_WORKERS &&
        thread_snapshot_has_nodes(&thread->process->exec->reader, thread->shared, MANY_NODES)) {
        collection->with_workers++;
        give_to_workers(collection, (struct job){.thread = thread, reusable});
        return;
    }
    g_autoptr(thread_snapshot_t) snapshot =
        collection_read_thread(collection, thread, thread->process->end_ns, SNAPSHOT_FINAL);
    add_and_free(collection, thread, snapshot, estimate_times(snapshot), reusable);
}

/* A client may still ask about any state, and a detach needs the first. */
static void free_retired(struct collection *collection)
{
    const struct run *run = collection->run;
    GPtrArray *execs = collection->tasks->execs;
    for (guint i = execs->len; !run->options.client && i-- > (run->program.attached ? 1 : 0);) {
        struct exec_state *exec = execs->pdata[i];
        if (!exec->retired || exec->served)
            continue;
        g_ptr_array_steal_index(execs, i);
        /* The kernel takes milliseconds to free a large segment. */
        if (exec->reader.segment->used >= LARGE_SEGMENT_BYTES)
            give_to_workers(collection, (struct job){.retired = exec});
        else
            exec_free(exec);
    }
}

/* The first touch of fresh memory can take as long as the work that is done in it, and the user
 * would be waiting. So a worker does that while the program runs. */
static void prepare_for_harvest(struct collection *collection, const struct exec_state *exec)
{
    uint64_t contexts = MIN(segment_load(exec->reader.segment->contexts), MAX_WARM_BYTES);
    size_t bytes = MIN(contexts * BYTES_PER_CONTEXT +
                           (size_t)collection->catalog->entries->len * BYTES_PER_FUNCTION,
                       MAX_WARM_BYTES);
    if (collection->run->options.keeps_heap && !collection->run->closed &&
        bytes >= collection->warm_bytes + WARM_STEP_BYTES) {
        collection->warm_bytes = bytes;
        give_to_workers(collection, (struct job){.warm_bytes = bytes});
    }
}

static void notice_death(struct process_record *process, uint64_t now)
{
    struct exec_state *exec = process->exec;
    if (process->end_ns || process->pins || !tasks_has_died(process))
        return;
    const struct process *shared = segment_follow(&exec->reader, (struct process *)process->shared);
    uint64_t stated = shared ? shared->end_ns : 0;
    /* An end of 1 precedes every span, so a process that was never seen alive ends at its last
     * event. */
    process->end_ns = process->unfollowed_exec_ns ? process->unfollowed_exec_ns
                      : stated && stated <= now   ? stated
                      : process->vanished         ? 1
                                                  : now;
}

static void harvest_ended(struct collection *collection, struct exec_state *exec, bool reusable,
                          uint64_t now)
{
    /* The last processes take the whole segment with them, so their memory need not be recycled. */
    bool anyone_left = false;
    for (guint i = 0; i < exec->processes->len; i++)
        anyone_left |= !((struct process_record *)exec->processes->pdata[i])->end_ns;

    guint kept = 0;
    for (guint i = 0; i < exec->threads->len; i++) {
        struct thread_record *thread = exec->threads->pdata[i];
        const struct process_record *process = thread->process;
        uint32_t state = segment_load(thread->shared->state);
        if (!process->pins && (process->end_ns || state == THREAD_ENDED)) {
            harvest(collection, thread,
                    reusable && anyone_left && (state == THREAD_ENDED || process->end_ns > 1));
            continue;
        }
        if (state == THREAD_RUNNING) {
            tasks_watch_long_span(thread, now);
            watch_open_wait(thread, now);
        }
        exec->threads->pdata[kept++] = thread;
    }
    g_ptr_array_set_size(exec->threads, (int)kept);
}

static void free_ended_processes(struct collection *collection, struct exec_state *exec)
{
    for (guint i = exec->processes->len; i--;) {
        const struct process_record *process = exec->processes->pdata[i];
        bool failed_fork = process->shared && !process->pid;
        if (!process->pins && !process->threads && (process->end_ns || failed_fork)) {
            sampled_paths_forget_process(collection->paths, process);
            tasks_free_process(collection->tasks, g_ptr_array_remove_index(exec->processes, i));
        }
    }
}

static void retire(struct collection *collection, struct exec_state *exec)
{
    catalog_add_notes(collection->catalog, exec);
    sampler_forget_segment(collection->tasks->sampler, &exec->reader);
    __atomic_store_n(&exec->reader.segment->finished, true, __ATOMIC_RELEASE);
    exec->retired = true;
    exec_wake_server(exec);
}

void harvest_poll(struct collection *collection)
{
    const struct run *run = collection->run;
    uint64_t now = run_now(run);
    samples_collect(collection);
    lines_poll(collection);
    free_retired(collection);
    for (guint i = 0; i < collection->tasks->execs->len; i++) {
        struct exec_state *exec = collection->tasks->execs->pdata[i];
        if (exec->retired)
            continue;
        /* Deaths are noticed before discovery, so that no child of a dead process is missed. */
        for (guint j = 0; j < exec->processes->len; j++)
            notice_death(exec->processes->pdata[j], now);
        tasks_discover(collection->tasks, exec);
        exec_learn_costs(exec);
        harvest_ended(collection, exec, true, now);
        free_ended_processes(collection, exec);
        if (!exec->processes->len)
            retire(collection, exec);
        if (!exec->threads->len)
            continue;
        prepare_for_harvest(collection, exec);
        if (exec_needs_huge_page(exec))
            exec_wake_server(exec);
    }
}

void harvest_await(struct collection *collection)
{
    while (collection->with_workers)
        g_cond_wait(&collection->harvested, &collection->run->lock);
}

void harvest_all(struct collection *collection)
{
    const struct run *run = collection->run;
    uint64_t now = run->timeline.ended_ns;
    harvest_poll(collection);
    for (struct task_cursor at = tasks_cursor(collection->tasks); tasks_next_exec(&at);) {
        struct exec_state *exec = at.exec;
        if (exec->retired)
            continue;
        for (guint j = 0; j < exec->processes->len; j++) {
            struct process_record *process = exec->processes->pdata[j];
            notice_death(process, now);
            bool outlives =
                !process->end_ns && !run->program.attached && process->pid != run->program.pid;
            /* A child tells its id when it first runs. */
            if (outlives && !process->pid)
                notes_add(run->notes, "A process of %s outlived the program, and had yet to run.",
                          exec->executable);
            else if (outlives)
                notes_add(run->notes,
                          "Process %d (%s) outlived the program. It runs on; the profile has "
                          "what it had done by then.",
                          process->pid, exec->executable);
            process->end_ns = process->end_ns ? process->end_ns : now;
        }
        harvest_ended(collection, exec, false, now);
        harvest_await(collection);
        free_ended_processes(collection, exec);
        retire(collection, exec);
    }
    free_retired(collection);
}
