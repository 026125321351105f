#include "record/sampling/followed.h"

#include "process/identity.h"
#include "process/procfs.h"
#include "profile/command_line.h"
#include "sample/punctual.h"

enum {
    BRIEF_NS = 10000000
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
    followed->callbacks.annotate = followed->native ? capture : capture_in_place_of_stack;
    if (!followed->stops)
        followed->stops = stops_open(&followed->options, &followed->callbacks);
    stops_add_thread(followed->stops, thread->process->pid, thread->scheduling.tid, thread);
}

struct followed_process *followed_process(const struct followed *followed, pid_t pid)
{
    return g_hash_table_lookup(followed->processes, KEY(pid));
}

struct followed_thread *followed_thread(const struct followed *followed, pid_t tid)
{
    return g_hash_table_lookup(followed->threads, KEY(tid));
}

struct followed_thread *followed_add_thread(struct followed *followed,
                                            struct followed_process *process, pid_t tid)
{
    struct followed_thread *thread = followed_thread(followed, tid);
    if (thread)
        followed_remove_thread(followed, thread);
    uint64_t now = punctual_now();
    thread = g_new(struct followed_thread, 1);
    *thread = (struct followed_thread){.process = process,
                                       .row = PROFILE_NONE,
                                       .blocked_in = PROFILE_NONE,
                                       .polled_ns = now,
                                       .born_ns = now};
    if (!scheduling_open(&thread->scheduling, process->pid, tid))
        thread->scheduling.state = THREAD_GONE;
    account_open(&thread->account, followed_moment(thread));
    g_ptr_array_add(process->threads, thread);
    g_hash_table_insert(followed->threads, KEY(tid), thread);
    if (process->is_stopped_for_samples)
        stop_for_samples(followed, thread);
    return thread;
}

void followed_add_threads(struct followed *followed, struct followed_process *process)
{
    g_autoptr(GArray) tids = procfs_threads(process->pid);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        if (!followed_thread(followed, tid) && procfs_is_alive(tid))
            followed_add_thread(followed, process, tid);
    }
}

static void settle_thread(struct followed *followed, struct followed_thread *thread)
{
    account_settle(&thread->account, followed->tree, followed_moment(thread));
    if (thread->row != PROFILE_NONE)
        tree_describe(followed->tree, thread->row, thread->name ?: thread->process->name ?: "",
                      stacks_program_runtime(thread->process->program));
}

void followed_remove_thread(struct followed *followed, struct followed_thread *thread)
{
    struct followed_process *process = thread->process;
    pid_t tid = thread->scheduling.tid;
    g_ptr_array_remove_fast(process->threads, thread);
    if (process->is_stopped_for_samples)
        stops_remove_thread(followed->stops, tid);
    followed->brief_lives += thread->polled_ns - thread->born_ns < BRIEF_NS;
    settle_thread(followed, thread);
    stacks_forget_thread(process->program, tid);
    g_hash_table_remove(followed->threads, KEY(tid));
    scheduling_close(&thread->scheduling);
    account_close(&thread->account);
    g_free(thread->name);
    g_free(thread);
}

struct followed_process *followed_add_process(struct followed *followed, pid_t pid, pid_t parent,
                                              bool has_perf)
{
    struct followed_process *process = followed_process(followed, pid);
    if (process)
        followed_remove_process(followed, process);
    process = g_new(struct followed_process, 1);
    *process = (struct followed_process){.pid = pid,
                                         .parent = parent,
                                         .program = stacks_program_new(followed->stacks, pid),
                                         .threads = g_ptr_array_new(),
                                         .row = PROFILE_NONE,
                                         .has_perf = has_perf,
                                         .is_stopped_for_samples = !has_perf,
                                         .born_ns = punctual_now()};
    g_hash_table_insert(followed->processes, KEY(pid), process);
    return process;
}

void followed_remove_process(struct followed *followed, struct followed_process *process)
{
    while (process->threads->len)
        followed_remove_thread(followed, process->threads->pdata[0]);
    g_hash_table_remove(followed->processes, KEY(process->pid));
    g_ptr_array_unref(process->threads);
    stacks_program_free(process->program);
    g_free(process->name);
    g_free(process);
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

void followed_notice_runtime(struct followed *followed, struct followed_process *process)
{
    const char *shortfall = stacks_program_shortfall(process->program);
    if (shortfall)
        g_hash_table_add(followed->notes, g_strdup(shortfall));
    if (process->is_stopped_for_samples || !stacks_needs_capture(process->program))
        return;
    process->is_stopped_for_samples = true;
    for (guint i = 0; i < process->threads->len; i++)
        stop_for_samples(followed, process->threads->pdata[i]);
}

/* NULL if the thread has gone. */
static char *executable_name(pid_t tid)
{
    g_autofree char *path = procfs_link(tid, "exe");
    return path ? g_path_get_basename(path) : NULL;
}

static void read_mappings(struct followed *followed, struct followed_process *process)
{
    pid_t tid = live_thread(process);
    stacks_program_refresh(process->program, tid);
    process->name = process->name ?: executable_name(tid);
    followed_notice_runtime(followed, process);
}

struct followed_process *followed_check_exec(struct followed *followed,
                                             struct followed_process *process)
{
    uint64_t identity = identity_of_program(live_thread(process));
    if (!identity || identity == process->identity)
        return process;
    if (process->identity) {
        process = followed_add_process(followed, process->pid, process->parent, process->has_perf);
        followed_add_threads(followed, process);
    }
    process->identity = identity;
    read_mappings(followed, process);
    return process;
}

struct followed_process *followed_refresh(struct followed *followed,
                                          struct followed_process *process)
{
    uint64_t identity = process->identity;
    process = followed_check_exec(followed, process);
    if (process->identity == identity)
        read_mappings(followed, process);
    return process;
}

/* A process that has ended, or gone on to another program, is known only by its name. */
static char *command_of(const struct followed_process *process, bool is_first)
{
    pid_t tid = live_thread(process);
    g_autofree char *root = g_strdup_printf("/proc/%d/root", tid);
    g_autofree char *folder = g_strdup_printf("/proc/%d/cwd", tid);
    g_auto(GStrv) words = procfs_arguments(tid);
    g_autofree char *name = executable_name(tid);
    if (!*words || g_strcmp0(name, process->name))
        return command_line_masked((char *[]){process->name ?: "?", NULL});
    return is_first ? command_line_masked(words) : command_line_of_files(words, root, folder);
}

uint32_t followed_row(struct followed *followed, struct followed_thread *thread)
{
    struct followed_process *process = thread->process;
    if (process->row == PROFILE_NONE) {
        process->name = process->name ?: executable_name(live_thread(process));
        g_autofree char *command = command_of(process, process->pid == followed->first_pid);
        process->row = tree_add_process(
            followed->tree, (struct profile_process){.pid = process->pid,
                                                     .parent_pid = process->parent,
                                                     .name = process->name ?: "?",
                                                     .command = command,
                                                     .runtime = "native",
                                                     .before_main_ns = PROFILE_UNKNOWN});
    }
    if (thread->row == PROFILE_NONE)
        thread->row = tree_add_thread(followed->tree, process->row, thread->scheduling.tid);
    return thread->row;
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
    followed->notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void followed_drop_all(struct followed *followed)
{
    g_autoptr(GList) processes = g_hash_table_get_values(followed->processes);
    for (GList *item = processes; item; item = item->next)
        followed_remove_process(followed, item->data);
    if (followed->stops)
        followed->stops->close(followed->stops);
    followed->stops = NULL;
}

void followed_clear(struct followed *followed)
{
    followed_drop_all(followed);
    g_hash_table_unref(followed->processes);
    g_hash_table_unref(followed->threads);
    g_hash_table_unref(followed->notes);
}
