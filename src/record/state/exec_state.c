#include "record/state/exec_state.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/peek.h"
#include "process/procfs.h"
#include "record/state/huge_pages.h"

enum {
    /* Up to here a segment has small pages, since much of a huge one would go unused. */
    SMALL_SEGMENT_BYTES = 2 * HUGE_PAGE_BYTES,
    /* A compiler's tree grows by about a megabyte between two of the recorder's polls. */
    MAX_BYTES_AHEAD = 4 << 20,
    /* A segment with more than this holds the records of many threads, which are mostly untouched.
     */
    MAX_BYTES_PER_CONTEXT = 2048
};

struct exec_state *exec_new(struct run *run)
{
    struct exec_state *exec = g_new(struct exec_state, 1);
    *exec = (struct exec_state){
        .run = run,
        .reader = {.segment = MAP_FAILED, .settings = &exec->settings},
        .settings = run->settings,
        .segment_fd = -1,
        .huge_end = SMALL_SEGMENT_BYTES,
        .processes = g_ptr_array_new(),
        .threads = g_ptr_array_new(),
        .shared_threads = g_hash_table_new(NULL, NULL),
        .definitions = g_hash_table_new(NULL, NULL),
        .tail_called = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .counter_offsets = g_hash_table_new(NULL, NULL),
        .next_counter_offset = SLOT_COUNTERS_OFFSET,
    };
    return exec;
}

void exec_free(struct exec_state *exec)
{
    if (exec->reader.segment != MAP_FAILED)
        munmap(exec->reader.segment, exec->settings.size);
    if (exec->segment_fd >= 0)
        close(exec->segment_fd);
    g_ptr_array_unref(exec->processes);
    g_ptr_array_unref(exec->threads);
    g_hash_table_unref(exec->shared_threads);
    g_hash_table_unref(exec->definitions);
    g_clear_pointer(&exec->event_code, g_array_unref);
    g_hash_table_unref(exec->counter_offsets);
    g_hash_table_unref(exec->tail_called);
    g_free(exec->executable);
    g_free(exec->command);
    g_free(exec);
}

bool exec_owns(const struct exec_state *exec, const GArray *vmas)
{
    for (guint i = 0; i < vmas->len; i++) {
        const struct vma *vma = &g_array_index(vmas, struct vma, i);
        if (vma->start == exec->reader.address)
            return vma->inode == exec->segment_inode;
    }
    return false;
}

uint64_t exec_owner_of(const struct exec_state *exec, pid_t pid)
{
    uint64_t owner;
    if (!peek(pid, segment_load(exec->reader.segment->own_process), &owner, sizeof owner))
        return 0;
    /* Without address randomisation another program's agent is at the same place. */
    g_autoptr(GArray) vmas = procfs_vmas(pid);
    return exec_owns(exec, vmas) ? owner : 0;
}

/*
 * The kernel marks each futex on a dying thread's robust list that holds the thread's id. The list
 * itself stays in our memory, where the program cannot damage it. It replaces the C library's list,
 * which is only for robust mutexes, and calltime has none.
 */
void exec_watch_life(const struct exec_state *exec)
{
    static _Thread_local struct robust_list_head head;
    static _Thread_local struct robust_list entry;
    entry.next = &head.list;
    head.list.next = exec ? &entry : &head.list;
    if (!exec)
        return;
    uint32_t *life = &exec->reader.segment->server_life;
    head.futex_offset = (long)((uintptr_t)life - (uintptr_t)&entry);
    *life = (uint32_t)gettid();
    syscall(SYS_set_robust_list, &head, sizeof head);
}

void exec_wake_server(const struct exec_state *exec)
{
    __atomic_add_fetch(&exec->reader.segment->doorbell, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &exec->reader.segment->doorbell, FUTEX_WAKE, 1);
}

bool exec_needs_huge_page(const struct exec_state *exec)
{
    uint64_t used = segment_load(exec->reader.segment->used);
    uint64_t end = used + MIN(used / 2, MAX_BYTES_AHEAD);
    return exec->huge_end < end && end < huge_page_start(exec->settings.blocks_end) &&
           used / MAX_BYTES_PER_CONTEXT <= segment_load(exec->reader.segment->contexts);
}

void exec_add_huge_page(struct exec_state *exec)
{
    /* What the agent has filled already would have to be copied, and its faults are paid for. */
    uint64_t used = MIN(segment_load(exec->reader.segment->used), exec->settings.blocks_end);
    uint64_t start = MAX(exec->huge_end, huge_page_start(used));
    exec->huge_end = start + HUGE_PAGE_BYTES;
    if (exec->huge_end > exec->settings.blocks_end)
        return;
    g_mutex_unlock(&exec->run->lock);
    huge_pages_make((char *)exec->reader.segment + start);
    g_mutex_lock(&exec->run->lock);
}

static bool are_plausible(struct call_costs costs)
{
    enum {
        MAX_COST = 100000 << COST_SHIFT
    };
    return costs.inner &&
           (costs.untimed | costs.inner | costs.outer | costs.without_edge) < MAX_COST;
}

/* These belong together, since the costs are stated at the pace that the gauge's time defines. */
static void learn_managed_costs(struct settings *ours, const struct settings *found)
{
    struct call_costs managed = found->managed_costs, resume = found->resume_costs;
    if (!ours->managed_costs.inner && are_plausible(managed) && are_plausible(resume)) {
        ours->managed_costs = managed;
        ours->resume_costs = resume;
        ours->gauge_ns = found->gauge_ns;
    }
}

void exec_learn_costs(struct exec_state *exec)
{
    struct settings *ours = &exec->run->settings;
    const struct settings *found = &exec->reader.segment->settings;
    struct call_costs native = found->native_costs;
    if (!ours->native_costs.inner && are_plausible(native))
        ours->native_costs = native;
    learn_managed_costs(&exec->settings, found);
    learn_managed_costs(ours, &exec->settings);
}

struct code_samples *thread_pcs_of(struct thread_pcs *pcs, uint32_t function)
{
    struct code_samples *samples = g_hash_table_lookup(pcs->functions, GUINT_TO_POINTER(function));
    if (!samples)
        g_hash_table_insert(pcs->functions, GUINT_TO_POINTER(function),
                            samples = g_new0(struct code_samples, 1));
    return samples;
}
