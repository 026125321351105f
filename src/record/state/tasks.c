#include "record/state/tasks.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/descriptors.h"
#include "process/procfs.h"

/* A span that has lasted this long gets its CPU time read from outside, in case it never ends. */
enum {
    WATCHED_SPAN_NS = 10000000
};

static struct process_record *add_process(struct task_table *tasks, struct exec_state *exec,
                                          uint64_t shared, const struct process_record *parent)
{
    struct process_record *process = g_new(struct process_record, 1);
    *process = (struct process_record){
        .exec = exec,
        .shared = shared,
        .parent_pid = parent ? parent->pid : 0,
        .pidfd = -1,
        .mappings = mappings_new(parent ? parent->mappings : NULL),
        .serial = tasks->next_serial++,
    };
    g_ptr_array_add(exec->processes, process);
    return process;
}

static void learn_pid(struct process_record *process, pid_t pid)
{
    if (process->pid || pid <= 0)
        return;
    process->pid = pid;
    process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    process->vanished = process->pidfd < 0 && errno == ESRCH;
    if (process->pidfd >= 0 && !descriptors_may_keep(process->pidfd)) {
        close(process->pidfd);
        process->pidfd = -1;
    }
}

/*
 * Finds a process that knows itself by an id of another PID namespace. Two namespaces may both have
 * that id, so its memory must show that it is the one. Returns 0 if it has ended.
 */
static pid_t find_outer_pid(const struct process_record *process, const struct process *shared)
{
    uint64_t address = shared->borrows_memory ? (uint64_t)shared->parent : process->shared;
    g_autoptr(GArray) pids = procfs_processes();
    for (guint i = pids->len; i--;) {
        pid_t pid = g_array_index(pids, pid_t, i);
        errno = 0;
        bool is_it = exec_owner_of(process->exec, pid) == address ||
                     (errno == EPERM && procfs_status(pid, "PPid") == process->parent_pid);
        if (is_it && procfs_own_id(pid) == shared->pid && procfs_has_own_ids(pid))
            return pid;
    }
    return 0;
}

static void identify_process(struct process_record *process)
{
    const struct process *shared =
        segment_follow(&process->exec->reader, (struct process *)process->shared);
    if (shared)
        learn_pid(process, segment_load(shared->pid_for_parent));
    pid_t own_id = shared && !process->pid ? segment_load(shared->pid) : 0;
    if (own_id <= 0)
        return;
    learn_pid(process, shared->has_own_ids ? find_outer_pid(process, shared) : own_id);
    if (!process->pid) {
        process->pid = own_id;
        process->vanished = true;
    }
}

static pid_t find_outer_tid(pid_t pid, pid_t own_id)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    for (guint i = tids->len; i--;)
        if (procfs_own_id(g_array_index(tids, pid_t, i)) == own_id)
            return g_array_index(tids, pid_t, i);
    return -1;
}

pid_t tasks_identify(struct thread_record *thread)
{
    struct process_record *process = thread->process;
    if (thread->tid || segment_load(thread->shared->state) == THREAD_UNBORN)
        return thread->tid;
    const struct process *shared =
        segment_follow(&process->exec->reader, (struct process *)process->shared);
    identify_process(process);
    thread->tid = !shared || !shared->has_own_ids ? thread->shared->tid
                  : process->vanished             ? -1
                                      : find_outer_tid(process->pid, thread->shared->tid);
    return thread->tid;
}

struct process_record *tasks_add_exec(struct task_table *tasks, struct exec_state *exec, pid_t pid)
{
    g_ptr_array_add(tasks->execs, exec);
    /* Only instruction counters are read through the file. */
    if (!exec->settings.slots_start) {
        close(exec->segment_fd);
        exec->segment_fd = -1;
    }
    sampler_add_segment(tasks->sampler, &exec->reader);
    struct process_record *process = add_process(tasks, exec, 0, NULL);
    learn_pid(process, pid);
    process->parent_pid = (pid_t)procfs_status(pid, "PPid");
    return process;
}

static struct process_record *find_process(const struct exec_state *exec, uint64_t shared)
{
    for (guint i = exec->processes->len; i--;)
        if (((struct process_record *)exec->processes->pdata[i])->shared == shared)
            return exec->processes->pdata[i];
    return NULL;
}

static struct process_record *process_of(struct task_table *tasks, struct exec_state *exec,
                                         const struct thread *thread)
{
    struct process *address = thread->process, *shared = segment_follow(&exec->reader, address);
    struct process_record *process = find_process(exec, (uint64_t)address);
    if (process || !shared)
        return process;
    if (!shared->parent && (process = find_process(exec, 0))) {
        process->shared = (uint64_t)address;
        return process;
    }
    return add_process(tasks, exec, (uint64_t)address,
                       find_process(exec, (uint64_t)shared->parent));
}

static bool is_known(const struct exec_state *exec, const struct thread *shared)
{
    return g_hash_table_contains(exec->shared_threads, shared);
}

void tasks_discover(struct task_table *tasks, struct exec_state *exec)
{
    struct thread *next =
        __atomic_exchange_n(&exec->reader.segment->new_threads, NULL, __ATOMIC_ACQUIRE);
    g_autoptr(GPtrArray) found = next ? g_ptr_array_new() : NULL;
    for (struct thread *shared; (shared = segment_follow(&exec->reader, next));
         next = shared->next_new) {
        if (is_known(exec, shared)) {
            exec->reader.damaged = true;
            break;
        }
        g_hash_table_add(exec->shared_threads, shared);
        g_ptr_array_add(found, shared);
    }
    for (guint i = found ? found->len : 0; i--;) {
        struct thread_record thread = {.process = process_of(tasks, exec, found->pdata[i]),
                                       .shared = found->pdata[i]};
        if (!thread.process)
            continue;
        thread.pcs.functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        thread.pcs.paths =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
        thread.pcs.uncounted = g_array_new(FALSE, FALSE, sizeof(struct uncounted_samples));
        thread.samples =
            sampler_add(tasks->sampler, &exec->reader, thread.shared, thread.process->shared);
        thread.process->threads++;
        g_ptr_array_add(exec->threads, g_memdup2(&thread, sizeof thread));
    }
    for (guint i = 0; i < exec->processes->len; i++)
        identify_process(exec->processes->pdata[i]);
}

bool tasks_has_died(const struct process_record *process)
{
    if (process->pidfd < 0)
        return process->vanished || (process->pid && procfs_has_ended(process->pid));
    return poll(&(struct pollfd){process->pidfd, POLLIN, 0}, 1, 0) > 0;
}

static void read_cpu_clock(struct thread_record *thread, uint64_t now)
{
    pid_t tid = tasks_identify(thread);
    if (procfs_thread_cpu(thread->process->pid, tid, &thread->outside.cpu_ns,
                          &thread->outside.running))
        thread->outside.at_ns = now;
}

void tasks_read_cpu_clocks(struct process_record *process)
{
    const struct exec_state *exec = process->exec;
    for (guint i = 0; process->threads > 1 && i < exec->threads->len; i++) {
        struct thread_record *thread = exec->threads->pdata[i];
        if (thread->process == process && thread->shared->state == THREAD_RUNNING)
            read_cpu_clock(thread, run_now(exec->run));
    }
}

/* Readings thin out as the span grows, so a thousand idle threads cost little. */
void tasks_watch_long_span(struct thread_record *thread, uint64_t now)
{
    uint64_t start = thread->shared->span_start_ns, last = MAX(start, thread->outside.at_ns);
    uint64_t interval =
        MAX(WATCHED_SPAN_NS * (1 + thread->process->threads / 16), (last - start) / 4);
    if (now > last + interval)
        read_cpu_clock(thread, now);
}

struct task_table *tasks_new(const struct clock_scale *clock)
{
    struct task_table *tasks = g_new(struct task_table, 1);
    *tasks = (struct task_table){
        .execs = g_ptr_array_new_with_free_func((GDestroyNotify)exec_free),
        .sampler = sampler_new(clock),
        .ended_mappings = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
    };
    return tasks;
}

void tasks_free(struct task_table *tasks)
{
    sampler_free(tasks->sampler);
    g_ptr_array_unref(tasks->execs);
    g_hash_table_unref(tasks->ended_mappings);
    g_free(tasks);
}

void tasks_free_thread(struct thread_record *thread)
{
    thread->process->threads--;
    sampler_free_samples(thread->samples);
    g_hash_table_unref(thread->pcs.functions);
    g_array_unref(thread->pcs.uncounted);
    g_hash_table_unref(thread->pcs.paths);
    g_clear_pointer(&thread->lines.samples, g_hash_table_unref);
    g_clear_pointer(&thread->baseline, thread_snapshot_free);
    g_free(thread->watched_wait);
    g_free(thread);
}

void tasks_free_process(struct task_table *tasks, struct process_record *process)
{
    if (process->pidfd >= 0)
        close(process->pidfd);
    if (process->exec->run->options.client)
        g_hash_table_insert(tasks->ended_mappings, GINT_TO_POINTER(process->pid),
                            process->mappings);
    else
        g_array_unref(process->mappings);
    g_clear_pointer(&process->compiled_code, g_tree_unref);
    g_free(process);
}

struct process_record *tasks_find_process(const struct task_table *tasks, pid_t pid)
{
    struct process_record *newest = NULL;
    for (struct task_cursor at = tasks_cursor(tasks); tasks_next_process(&at);)
        if (at.process->pid == pid)
            newest = at.process;
    return newest;
}

const GArray *tasks_mappings(const struct task_table *tasks, pid_t pid)
{
    const struct process_record *process = tasks_find_process(tasks, pid);
    return process ? process->mappings
                   : g_hash_table_lookup(tasks->ended_mappings, GINT_TO_POINTER(pid));
}

bool tasks_next_exec(struct task_cursor *at)
{
    if (at->next_exec >= at->table->execs->len)
        return false;
    at->exec = at->table->execs->pdata[at->next_exec++];
    at->next_item = 0;
    return true;
}

bool tasks_next_process(struct task_cursor *at)
{
    while (!at->exec || at->next_item >= at->exec->processes->len)
        if (!tasks_next_exec(at))
            return false;
    at->process = at->exec->processes->pdata[at->next_item++];
    return true;
}

bool tasks_next_thread(struct task_cursor *at)
{
    while (!at->exec || at->next_item >= at->exec->threads->len)
        if (!tasks_next_exec(at))
            return false;
    at->thread = at->exec->threads->pdata[at->next_item++];
    return true;
}
