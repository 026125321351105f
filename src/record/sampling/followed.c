#include "record/sampling/followed.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "process/identity.h"
#include "process/procfs.h"
#include "profile/command_line.h"
#include "sample/punctual.h"
#include "sample/stops.h"

enum {
    /* Mappings and names change most at first, so they are read again each time the age doubles. */
    MAX_REFRESH_NS = 500000000,
    /* An id is given out a moment before /proc shows its thread, so one search is not enough. */
    SEARCHES_PER_ID = 3,
    MAX_NAMED_CHILDREN = 8
};

#define KEY(id) GINT_TO_POINTER(id)

static void capture(void *self, struct sample *sample)
{
    const struct followed_thread *thread = self;
    sample->node = stacks_capture(thread->process->program, sample->tid,
                                  sample->registers->values[register_sp]);
}

static void capture_in_place_of_stack(void *self, struct sample *sample)
{
    capture(self, sample);
    if (sample->node)
        sample->stack_bytes = 0;
}

static void stop_for_samples(struct followed *followed, struct followed_thread *thread)
{
    if (!followed->stops)
        followed->stops =
            stops_open(&followed->options,
                       &(struct stops_callbacks){
                           .annotate = followed->native ? capture : capture_in_place_of_stack});
    stops_add_thread(followed->stops, thread->process->pid, thread->scheduling.tid, thread);
}

static void read_name(struct followed_thread *thread)
{
    char *name = procfs_read(thread->scheduling.tid, "comm", NULL);
    if (name) {
        g_free(thread->name);
        thread->name = g_strchomp(name);
    }
}

static struct followed_thread *add_thread(struct followed *followed,
                                          struct followed_process *process, pid_t tid)
{
    struct followed_thread *thread = g_new(struct followed_thread, 1);
    uint64_t now = punctual_now();
    *thread = (struct followed_thread){.process = process,
                                       .name = g_strdup(""),
                                       .row = PROFILE_NONE,
                                       .blocked_in = PROFILE_NONE,
                                       .polled_ns = now,
                                       .born_ns = now};
    if (!scheduling_open(&thread->scheduling, process->pid, tid))
        thread->scheduling.state = THREAD_GONE;
    account_open(&thread->account, now);
    g_ptr_array_add(process->threads, thread);
    g_hash_table_insert(followed->threads, KEY(tid), thread);
    if (process->is_stopped_for_samples)
        stop_for_samples(followed, thread);
    return thread;
}

static void settle_thread(struct followed *followed, struct followed_thread *thread)
{
    account_settle(&thread->account, followed->tree, thread->polled_ns);
    if (thread->row != PROFILE_NONE)
        tree_describe(followed->tree, thread->row, thread->name,
                      stacks_program_runtime(thread->process->program));
}

static void remove_thread(struct followed *followed, struct followed_process *process, guint index)
{
    struct followed_thread *thread = g_ptr_array_remove_index_fast(process->threads, index);
    pid_t tid = thread->scheduling.tid;
    if (process->is_stopped_for_samples)
        stops_remove_thread(followed->stops, tid);
    settle_thread(followed, thread);
    stacks_forget_thread(process->program, tid);
    g_hash_table_remove(followed->threads, KEY(tid));
    scheduling_close(&thread->scheduling);
    account_close(&thread->account);
    g_free(thread->name);
    g_free(thread);
}

/* The first thread may have ended before the others, and then /proc tells nothing through it. */
static pid_t live_thread(const struct followed_process *process)
{
    for (guint i = 0; i < process->threads->len; i++) {
        const struct followed_thread *thread = process->threads->pdata[i];
        if (thread->scheduling.state != THREAD_GONE)
            return thread->scheduling.tid;
    }
    return process->pid;
}

static void refresh(struct followed *followed, struct followed_process *process, pid_t tid)
{
    stacks_program_refresh(process->program, tid);
    const char *shortfall = stacks_program_shortfall(process->program);
    if (shortfall)
        g_hash_table_add(followed->notes, g_strdup(shortfall));
    if (process->is_stopped_for_samples ||
        (followed->has_perf && !stacks_needs_capture(process->program)))
        return;
    process->is_stopped_for_samples = true;
    for (guint i = 0; i < process->threads->len; i++)
        stop_for_samples(followed, process->threads->pdata[i]);
}

static void add_threads(struct followed *followed, struct followed_process *process)
{
    g_autoptr(GArray) tids = procfs_threads(process->pid);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        if (!g_hash_table_contains(followed->threads, KEY(tid)) && procfs_is_alive(tid))
            add_thread(followed, process, tid);
    }
}

static void describe(struct followed_process *process, pid_t tid, bool is_first)
{
    g_autofree char *executable = procfs_link(tid, "exe");
    g_autofree char *root = g_strdup_printf("/proc/%d/root", tid);
    g_autofree char *folder = g_strdup_printf("/proc/%d/cwd", tid);
    g_auto(GStrv) words = procfs_arguments(tid);
    process->identity = identity_of_program(tid);
    process->name = executable ? g_path_get_basename(executable) : g_strdup("?");
    process->command =
        is_first ? command_line_masked(words) : command_line_of_files(words, root, folder);
}

static struct followed_process *add_process(struct followed *followed, pid_t pid)
{
    struct followed_process *process = g_new(struct followed_process, 1);
    *process = (struct followed_process){.pid = pid,
                                         .parent = (pid_t)MAX(procfs_status(pid, "PPid"), 0),
                                         .program = stacks_program_new(followed->stacks, pid),
                                         .threads = g_ptr_array_new(),
                                         .row = PROFILE_NONE,
                                         .has_run = true,
                                         .born_ns = punctual_now()};
    g_hash_table_insert(followed->processes, KEY(pid), process);
    add_threads(followed, process);
    describe(process, live_thread(process), pid == followed->first_pid);
    refresh(followed, process, live_thread(process));
    return process;
}

static void remove_process(struct followed *followed, struct followed_process *process)
{
    while (process->threads->len)
        remove_thread(followed, process, 0);
    g_hash_table_remove(followed->processes, KEY(process->pid));
    g_ptr_array_unref(process->threads);
    stacks_program_free(process->program);
    g_free(process->name);
    g_free(process->command);
    g_free(process);
}

/* Returns the process's record, which is a new one after an exec. */
static struct followed_process *follow_exec(struct followed *followed,
                                            struct followed_process *process)
{
    pid_t pid = process->pid;
    uint64_t identity = identity_of_program(live_thread(process));
    if (!identity || identity == process->identity)
        return process;
    remove_process(followed, process);
    return add_process(followed, pid);
}

static void search(struct followed *followed, struct followed_process *process)
{
    add_threads(followed, process);
    g_autoptr(GArray) children = procfs_children(process->pid);
    for (guint i = 0; i < children->len; i++) {
        pid_t child = g_array_index(children, pid_t, i);
        if (!g_hash_table_contains(followed->processes, KEY(child)) &&
            !g_hash_table_contains(followed->left_out, KEY(child)) && procfs_is_alive(child))
            search(followed, add_process(followed, child));
    }
}

static void leave_out(struct followed *followed, const GArray *children)
{
    g_autoptr(GString) ids = g_string_new(NULL);
    for (guint i = 0; i < children->len; i++) {
        pid_t child = g_array_index(children, pid_t, i);
        g_hash_table_add(followed->left_out, KEY(child));
        if (i < MAX_NAMED_CHILDREN)
            g_string_append_printf(ids, "%s%d", i ? ", " : "", child);
    }
    if (children->len)
        g_hash_table_add(
            followed->notes,
            g_strdup_printf("The children that were already running are left out: %s%s.", ids->str,
                            children->len > MAX_NAMED_CHILDREN ? " and more" : ""));
}

void followed_add(struct followed *followed, pid_t pid, bool children)
{
    followed->first_pid = followed->first_pid ?: pid;
    g_hash_table_remove(followed->left_out, KEY(pid));
    struct followed_process *process =
        g_hash_table_lookup(followed->processes, KEY(pid)) ?: add_process(followed, pid);
    g_autoptr(GArray) running = procfs_children(process->pid);
    if (!children)
        leave_out(followed, running);
    search(followed, process);
}

struct followed_thread *followed_thread(struct followed *followed, const struct sample *sample)
{
    struct followed_process *process = g_hash_table_lookup(followed->processes, KEY(sample->pid))
                                           ?: add_process(followed, sample->pid);
    if (sample->address && !stacks_program_has_code(process->program, sample->address)) {
        process = follow_exec(followed, process);
        refresh(followed, process, sample->tid);
    }
    return g_hash_table_lookup(followed->threads, KEY(sample->tid))
               ?: add_thread(followed, process, sample->tid);
}

uint32_t followed_row(struct followed *followed, struct followed_thread *thread)
{
    struct followed_process *process = thread->process;
    if (process->row == PROFILE_NONE)
        process->row = tree_add_process(
            followed->tree, (struct profile_process){.pid = process->pid,
                                                     .parent_pid = process->parent,
                                                     .name = process->name,
                                                     .command = process->command,
                                                     .runtime = "native",
                                                     .before_main_ns = PROFILE_UNKNOWN});
    if (thread->row == PROFILE_NONE)
        thread->row = tree_add_thread(followed->tree, process->row, thread->scheduling.tid);
    return thread->row;
}

static bool is_due(uint64_t born_ns, uint64_t *next_ns)
{
    uint64_t now = punctual_now();
    if (now < *next_ns)
        return false;
    *next_ns = now + MIN(now - born_ns, MAX_REFRESH_NS);
    return true;
}

/* Returns whether any thread has run. */
static bool update_threads(struct followed *followed, struct followed_process *process)
{
    bool has_run = false;
    for (guint i = process->threads->len; i--;) {
        struct followed_thread *thread = process->threads->pdata[i];
        bool is_gone = thread->scheduling.state == THREAD_GONE;
        has_run |= is_gone || thread->scheduling.has_run;
        if (is_gone)
            remove_thread(followed, process, i);
        else if ((thread->scheduling.has_run || !thread->next_refresh_ns) &&
                 is_due(thread->born_ns, &thread->next_refresh_ns))
            read_name(thread);
    }
    return has_run;
}

static void update_process(struct followed *followed, struct followed_process *process)
{
    if (update_threads(followed, process)) {
        if (!process->threads->len)
            add_threads(followed, process);
        if (!process->threads->len) {
            remove_process(followed, process);
            return;
        }
        process = follow_exec(followed, process);
        process->has_run = true;
        if (is_due(process->born_ns, &process->next_refresh_ns))
            refresh(followed, process, live_thread(process));
    }
    if (process->has_run && followed->searches_due) {
        search(followed, process);
        process->has_run = followed->searches_due > 1;
    }
}

static long latest_id(const struct followed *followed)
{
    char text[128] = "";
    const char *last =
        pread(followed->load_average, text, sizeof text - 1, 0) > 0 ? strrchr(text, ' ') : NULL;
    return last ? strtol(last, NULL, 10) : 0;
}

void followed_update(struct followed *followed)
{
    long id = latest_id(followed);
    if (!id || id != followed->latest_id)
        followed->searches_due = SEARCHES_PER_ID;
    followed->latest_id = id;
    g_autoptr(GList) processes = g_hash_table_get_values(followed->processes);
    for (GList *item = processes; item; item = item->next)
        update_process(followed, item->data);
    followed->searches_due -= followed->searches_due > 0;
}

void followed_settle(struct followed *followed)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, followed->threads);
    for (void *thread; g_hash_table_iter_next(&iterator, NULL, &thread);)
        settle_thread(followed, thread);
}

void followed_init(struct followed *followed)
{
    followed->processes = g_hash_table_new(NULL, NULL);
    followed->threads = g_hash_table_new(NULL, NULL);
    followed->left_out = g_hash_table_new(NULL, NULL);
    followed->notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    followed->load_average = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
}

void followed_drop_all(struct followed *followed)
{
    g_autoptr(GList) processes = g_hash_table_get_values(followed->processes);
    for (GList *item = processes; item; item = item->next)
        remove_process(followed, item->data);
    if (followed->stops)
        followed->stops->close(followed->stops);
    followed->stops = NULL;
}

void followed_clear(struct followed *followed)
{
    followed_drop_all(followed);
    g_hash_table_unref(followed->processes);
    g_hash_table_unref(followed->threads);
    g_hash_table_unref(followed->left_out);
    g_hash_table_unref(followed->notes);
    if (followed->load_average >= 0)
        close(followed->load_average);
}
