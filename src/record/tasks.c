#include "record/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/procfs.h"
#include "record/collect/catalog.h"
#include "record/collect/counters.h"
#include "record/collect/results.h"
#include "record/collect/thread_snapshot.h"
#include "record/inject/exec_state.h"
#include "record/inject/loader.h"
#include "record/server.h"
#include "sample/sampler.h"
#include "sample/ticks.h"
#include "segment/blocks.h"

/* A span that has lasted this long gets its CPU time read from outside, in case it never ends. */
enum {
    WATCHED_SPAN_NS = 10000000
};

static struct process_record *add_process(struct image *image, uint64_t shared,
                                          const struct process_record *parent)
{
    struct process_record *process = g_new(struct process_record, 1);
    *process = (struct process_record){
        .image = image,
        .shared = shared,
        .parent_pid = parent ? parent->pid : 0,
        .pidfd = -1,
        .mappings = loader_new_mappings(parent ? parent->mappings : NULL),
        .serial = image->recording->next_process++,
    };
    g_ptr_array_add(image->processes, process);
    return process;
}

static void learn_pid(struct process_record *process, pid_t pid)
{
    if (process->pid || pid <= 0)
        return;
    process->pid = pid;
    process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    process->vanished = process->pidfd < 0 && errno == ESRCH;
}

struct process_record *members_add_first_process(struct image *image, pid_t pid)
{
    struct process_record *process = add_process(image, 0, NULL);
    learn_pid(process, pid);
    process->parent_pid = (pid_t)procfs_status(pid, "PPid");
    return process;
}

static struct process_record *find_process(const struct image *image, uint64_t shared)
{
    for (guint i = image->processes->len; i--;)
        if (((struct process_record *)image->processes->pdata[i])->shared == shared)
            return image->processes->pdata[i];
    return NULL;
}

static struct process_record *process_of(struct image *image, const struct thread *thread)
{
    struct process *address = thread->process, *shared = image_follow(image, address);
    struct process_record *process = find_process(image, (uint64_t)address);
    if (process || !shared)
        return process;
    if (!shared->parent && (process = find_process(image, 0))) {
        process->shared = (uint64_t)address;
        return process;
    }
    return add_process(image, (uint64_t)address, find_process(image, (uint64_t)shared->parent));
}

static bool is_member(const struct image *image, const struct thread *shared)
{
    return g_hash_table_contains(image->shared_threads, shared);
}

void members_discover(struct image *image)
{
    struct thread *next = __atomic_exchange_n(&image->segment->new_threads, NULL, __ATOMIC_ACQUIRE);
    g_autoptr(GPtrArray) found = next ? g_ptr_array_new() : NULL;
    for (struct thread *shared; (shared = image_follow(image, next)); next = shared->next_new) {
        if (is_member(image, shared)) {
            image->damaged = true;
            break;
        }
        g_hash_table_add(image->shared_threads, shared);
        g_ptr_array_add(found, shared);
    }
    for (guint i = found ? found->len : 0; i--;) {
        struct thread_record thread = {.process = process_of(image, found->pdata[i]),
                                       .shared = found->pdata[i]};
        if (!thread.process)
            continue;
        thread.foreign_ticks = g_array_new(FALSE, FALSE, sizeof(struct foreign_tick));
        thread.samples =
            sampler_add(image->recording->sampler, image, thread.shared, thread.process->shared);
        thread.process->threads++;
        g_ptr_array_add(image->threads, g_memdup2(&thread, sizeof thread));
    }
    for (guint i = 0; i < image->processes->len; i++) {
        struct process_record *process = image->processes->pdata[i];
        const struct process *shared = image_follow(image, (struct process *)process->shared);
        if (shared)
            learn_pid(process, shared->pid);
    }
}

bool members_has_died(const struct process_record *process)
{
    if (process->pidfd < 0)
        return process->vanished || (process->pid && kill(process->pid, 0) < 0 && errno == ESRCH);
    return poll(&(struct pollfd){process->pidfd, POLLIN, 0}, 1, 0) > 0;
}

void members_learn_costs(struct image *image)
{
    enum {
        MAX_COST = 100000 << COST_SHIFT
    };
    struct settings *ours = &image->recording->settings;
    struct call_costs native = image->segment->settings.native_costs;
    struct call_costs managed = image->segment->settings.managed_costs;
    if (!ours->native_costs.inner && managed.inner &&
        (native.untimed | native.inner | native.outer | managed.untimed | managed.inner |
         managed.outer) < MAX_COST) {
        ours->native_costs = native;
        ours->managed_costs = managed;
    }
}

static void read_cpu_clock(struct thread_record *thread, uint64_t now)
{
    if (procfs_thread_cpu(thread->process->pid, thread->shared->tid, &thread->outside.cpu_ns,
                          &thread->outside.running))
        thread->outside.at_ns = now;
}

void members_read_cpu_clocks(struct process_record *process)
{
    const struct image *image = process->image;
    for (guint i = 0; process->threads > 1 && i < image->threads->len; i++) {
        struct thread_record *thread = image->threads->pdata[i];
        if (thread->process == process && thread->shared->state == THREAD_RUNNING)
            read_cpu_clock(thread, recording_now(image->recording));
    }
}

/* Readings thin out as the span grows, so a thousand idle threads cost little. */
static void watch_long_span(struct thread_record *thread, uint64_t now)
{
    uint64_t start = thread->shared->lane.span_start_ns, last = MAX(start, thread->outside.at_ns);
    uint64_t interval =
        MAX(WATCHED_SPAN_NS * (1 + thread->process->threads / 16), (last - start) / 4);
    if (now > last + interval)
        read_cpu_clock(thread, now);
}

static void recycle_blocks(struct image *image, struct block *next)
{
    for (size_t left = image->settings.blocks_end >> BLOCK_FIRST_CLASS; left && !image->damaged;
         left--) {
        struct block *block = image_follow(image, next);
        if (!block)
            return;
        unsigned size_class = block->size_class;
        if (size_class < BLOCK_FIRST_CLASS || size_class >= BLOCK_CLASSES ||
            !image_at(image, next, block_bytes(size_class))) {
            image->damaged = true;
            return;
        }
        next = block->older;
        block_give_back(image->segment, block, size_class);
    }
}

static void recycle(struct image *image, struct thread *shared, const struct tally *tally)
{
    struct block *chains[TALLY_MAX_LANES];
    size_t count = 0;
    for (const struct lane *lane = &shared->lane; lane && count < TALLY_MAX_LANES;
         lane = image_follow(image, lane->inner))
        chains[count++] = lane->blocks;
    __atomic_sub_fetch(&image->segment->contexts, tally->nodes->len, __ATOMIC_RELAXED);
    while (count--)
        recycle_blocks(image, chains[count]);
    counters_free_slot(image, shared);
}

/* `reusable` is whether nothing in the program will touch the thread's memory again. */
static void harvest(struct thread_record *thread, bool reusable)
{
    struct image *image = thread->process->image;
    struct recording *recording = image->recording;
    ticks_collect_thread(thread);
    sampler_remove(recording->sampler, thread->samples);

    g_autoptr(tally_t) tally = tally_read(thread, thread->process->end_ns, TALLY_FINAL);
    if (thread->shared->tid && !recording->warming_up && !thread->process->left_out) {
        results_add_thread(recording->results, thread, tally);
        counters_add(image, thread->shared);
    }
    if (thread->shared->tid && thread->shared->state == THREAD_ENDED)
        __atomic_sub_fetch(&image->segment->unharvested_threads, 1, __ATOMIC_RELAXED);
    g_hash_table_remove(image->shared_threads, thread->shared);
    if (reusable)
        recycle(image, thread->shared, tally);
    thread->process->threads--;
    sampler_free_samples(thread->samples);
    g_array_unref(thread->foreign_ticks);
    g_clear_pointer(&thread->baseline, tally_free);
    g_free(thread);
}

static void free_process(struct process_record *process)
{
    struct recording *recording = process->image->recording;
    if (process->pidfd >= 0)
        close(process->pidfd);
    if (recording->options.client)
        g_hash_table_insert(recording->ended_mappings, GINT_TO_POINTER(process->pid),
                            process->mappings);
    else
        g_array_unref(process->mappings);
    g_free(process);
}

static void notice_death(struct process_record *process, uint64_t now)
{
    struct image *image = process->image;
    if (process->end_ns || process->pins || !members_has_died(process))
        return;
    const struct process *shared = image_follow(image, (struct process *)process->shared);
    uint64_t stated = shared ? shared->end_ns : 0;
    /* One that was gone before it was first seen ends at its last event. */
    process->end_ns = process->unfollowed_exec_ns ? process->unfollowed_exec_ns
                      : stated && stated <= now   ? stated
                      : process->vanished         ? 1
                                                  : now;
}

static void harvest_ended(struct image *image, bool reusable, uint64_t now)
{
    /* The last processes take the whole segment with them, so their memory need not be recycled. */
    bool anyone_left = false;
    for (guint i = 0; i < image->processes->len; i++)
        anyone_left |= !((struct process_record *)image->processes->pdata[i])->end_ns;

    guint kept = 0;
    for (guint i = 0; i < image->threads->len; i++) {
        struct thread_record *thread = image->threads->pdata[i];
        const struct process_record *process = thread->process;
        uint32_t state = image_read(thread->shared->state);
        if (!process->pins && (process->end_ns || state == THREAD_ENDED)) {
            harvest(thread,
                    reusable && anyone_left && (state == THREAD_ENDED || process->end_ns > 1));
            continue;
        }
        if (state == THREAD_RUNNING)
            watch_long_span(thread, now);
        image->threads->pdata[kept++] = thread;
    }
    g_ptr_array_set_size(image->threads, (int)kept);

    for (guint i = image->processes->len; i--;) {
        const struct process_record *process = image->processes->pdata[i];
        bool failed_fork = process->shared && !process->pid && !process->threads;
        if (!process->pins && (process->end_ns || failed_fork))
            free_process(g_ptr_array_remove_index(image->processes, i));
    }
}

static void retire(struct image *image)
{
    catalog_add_notes(image);
    sampler_forget_image(image->recording->sampler, image);
    __atomic_store_n(&image->segment->finished, true, __ATOMIC_RELEASE);
    image->retired = true;
    server_wake(image);
}

void members_tend(struct recording *recording)
{
    uint64_t now = recording_now(recording);
    ticks_collect(recording);
    for (guint i = 0; i < recording->images->len; i++) {
        struct image *image = recording->images->pdata[i];
        if (image->retired) {
            if (!image->served && !recording->options.client && !(recording->attached && i == 0))
                image_free(g_ptr_array_remove_index(recording->images, i--));
            continue;
        }
        /* A process that is seen dead has announced all its children by then. */
        for (guint j = 0; j < image->processes->len; j++)
            notice_death(image->processes->pdata[j], now);
        members_discover(image);
        members_learn_costs(image);
        harvest_ended(image, true, now);
        if (!image->processes->len)
            retire(image);
    }
}

void members_end_all(struct recording *recording)
{
    uint64_t now = recording->ended_ns;
    members_tend(recording);
    for (guint i = 0; i < recording->images->len; i++) {
        struct image *image = recording->images->pdata[i];
        if (image->retired)
            continue;
        for (guint j = 0; j < image->processes->len; j++) {
            struct process_record *process = image->processes->pdata[j];
            notice_death(process, now);
            if (!process->end_ns && process->pid && !recording->attached &&
                process->pid != recording->pid)
                recording_note(recording,
                               "Process %d (%s) outlived the program. It runs on; the profile has "
                               "what it had done by then.",
                               process->pid, image->executable);
            process->end_ns = process->end_ns ? process->end_ns : now;
        }
        harvest_ended(image, false, now);
        retire(image);
    }
}
