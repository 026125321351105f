#include "record/sampling/discovery.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sample/punctual.h"

enum {
    /* Mappings and names change most at first, so they are read again each time the age doubles. */
    MAX_REFRESH_NS = 500000000,
    /* An exec mostly comes within this time of the fork. */
    YOUNG_NS = 30000000,
    /* With more new ids than this, searching the processes that are followed is less work. */
    MAX_NEW_IDS = 32
};

#define KEY(id) GINT_TO_POINTER(id)

static pid_t latest_id(const struct discovery *discovery)
{
    char text[128] = "";
    const char *last =
        pread(discovery->load_average, text, sizeof text - 1, 0) > 0 ? strrchr(text, ' ') : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

void discovery_init(struct discovery *discovery, struct followed *followed)
{
    *discovery = (struct discovery){
        .followed = followed,
        .left_out = g_hash_table_new(NULL, NULL),
        .load_average = open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
        .unseen_ids = g_array_new(FALSE, FALSE, sizeof(pid_t)),
    };
}

void discovery_clear(struct discovery *discovery)
{
    g_hash_table_unref(discovery->left_out);
    g_array_unref(discovery->unseen_ids);
    if (discovery->load_average >= 0)
        close(discovery->load_average);
}

static bool is_new(const struct discovery *discovery, pid_t pid)
{
    return !followed_process(discovery->followed, pid) &&
           !g_hash_table_contains(discovery->left_out, KEY(pid));
}

static struct followed_process *add_running(struct followed *followed, pid_t pid, bool has_perf)
{
    struct followed_process *process =
        followed_add_process(followed, pid, (pid_t)MAX(procfs_status(pid, "PPid"), 0), has_perf);
    followed_add_threads(followed, process);
    return followed_refresh(followed, process);
}

static void search_children(struct discovery *discovery, pid_t pid, bool has_perf)
{
    g_autoptr(GArray) children = procfs_children(pid);
    for (guint i = 0; i < children->len; i++) {
        pid_t child = g_array_index(children, pid_t, i);
        if (is_new(discovery, child) && procfs_is_alive(child)) {
            add_running(discovery->followed, child, has_perf);
            search_children(discovery, child, has_perf);
        }
    }
}

static void search(struct discovery *discovery, struct followed_process *process)
{
    followed_add_threads(discovery->followed, process);
    search_children(discovery, process->pid, process->has_perf);
}

void discovery_add(struct discovery *discovery, pid_t pid, bool has_perf, GArray *left_out)
{
    if (!has_perf && !discovery->needs_ids) {
        discovery->needs_ids = true;
        discovery->latest_id = latest_id(discovery);
    }
    g_hash_table_remove(discovery->left_out, KEY(pid));
    struct followed_process *process = add_running(discovery->followed, pid, has_perf);
    g_autoptr(GArray) children = left_out ? procfs_children(pid) : NULL;
    for (guint i = 0; children && i < children->len; i++)
        if (g_hash_table_add(discovery->left_out, KEY(g_array_index(children, pid_t, i))))
            g_array_append_val(left_out, g_array_index(children, pid_t, i));
    search(discovery, process);
}

/* A wait for a process that is still running would take its ptrace stops. */
static void tend_orphans(struct discovery *discovery)
{
    search_children(discovery, getpid(), false);
    g_autoptr(GArray) children = procfs_children(getpid());
    for (guint i = 0; i < children->len; i++) {
        pid_t child = g_array_index(children, pid_t, i);
        if (child != discovery->own_children[0] && child != discovery->own_children[1] &&
            procfs_has_ended(child))
            waitpid(child, NULL, WNOHANG);
    }
}

void discovery_adopt_orphans(struct discovery *discovery, pid_t program, pid_t helper)
{
    discovery->adopts_orphans = true;
    discovery->own_children[0] = program;
    discovery->own_children[1] = helper;
    g_hash_table_add(discovery->left_out, KEY(helper));
    tend_orphans(discovery);
}

/* While events tell everything, a look at /proc could only be ahead of them. */
static struct followed_process *add_from_event(struct followed *followed, pid_t pid, pid_t parent,
                                               const char *name)
{
    char *kept_name = g_strdup(name);
    struct followed_process *process = followed_add_process(followed, pid, parent, true);
    process->name = kept_name;
    process->next_refresh_ns = process->born_ns + YOUNG_NS;
    followed_add_thread(followed, process, pid);
    return process;
}

static void take_fork(struct followed *followed, const struct sample_event *event)
{
    const struct followed_process *parent = followed_process(followed, event->creator);
    if (!parent)
        return;
    struct followed_process *child =
        add_from_event(followed, event->pid, parent->pid, parent->name);
    stacks_program_inherit(child->program, parent->program);
    followed_notice_runtime(followed, child);
}

void discovery_take_event(struct discovery *discovery, const struct sample_event *event)
{
    struct followed *followed = discovery->followed;
    struct followed_process *process = followed_process(followed, event->pid);
    if (event->kind == SAMPLE_NEW_THREAD && event->tid == event->pid) {
        take_fork(followed, event);
    } else if (event->kind == SAMPLE_EXEC) {
        process = add_from_event(followed, event->pid, process ? process->parent : 0, event->name);
        process->awaits_executable = true;
    } else if (process && event->kind == SAMPLE_NEW_THREAD) {
        const struct followed_thread *known = followed_thread(followed, event->tid);
        if (!known || known->process != process)
            followed_add_thread(followed, process, event->tid);
    } else if (process) {
        if (process->awaits_executable && event->code->inode) {
            g_free(process->name);
            process->name = g_path_get_basename(event->code->path);
            process->awaits_executable = false;
        }
        stacks_program_add_code(process->program, event->tid, event->code);
        followed_notice_runtime(followed, process);
    }
}

struct followed_thread *discovery_take_sample(struct discovery *discovery,
                                              const struct sample *sample, bool from_stops)
{
    struct followed *followed = discovery->followed;
    struct followed_process *process =
        followed_process(followed, sample->pid) ?: add_running(followed, sample->pid, !from_stops);
    /* During an exec, a sample from perf still has the address that the old program called it from.
     */
    if (sample->address && !stacks_program_has_code(process->program, sample->address) &&
        (from_stops || !sample->in_kernel))
        process = followed_refresh(followed, process);
    /* Two programs that are not position-independent have their code at the same addresses. */
    else if (!process->has_perf && sample->time_ns < process->born_ns + YOUNG_NS)
        process = followed_check_exec(followed, process);
    return followed_thread(followed, sample->tid)
               ?: followed_add_thread(followed, process, sample->tid);
}

/* Returns false if /proc does not show the id. */
static bool look_up(struct discovery *discovery, pid_t id)
{
    struct followed *followed = discovery->followed;
    pid_t pid, parent_pid;
    if (followed_thread(followed, id))
        return true;
    if (!procfs_kin(id, &pid, &parent_pid))
        return false;
    struct followed_process *process = followed_process(followed, pid);
    const struct followed_process *parent = followed_process(followed, parent_pid);
    bool is_child =
        parent ? !parent->has_perf : discovery->adopts_orphans && parent_pid == getpid();
    if (pid == id && is_child && is_new(discovery, pid))
        process = followed_add_process(followed, pid, parent_pid, false);
    if (process && !process->has_perf)
        followed_add_thread(followed, process, id);
    return true;
}

/* An id is given out a moment before /proc shows its thread, so each gets a second look. */
void discovery_look_up_new_ids(struct discovery *discovery)
{
    if (!discovery->needs_ids)
        return;
    pid_t id = discovery->latest_id;
    discovery->latest_id = latest_id(discovery);
    for (guint i = 0; i < discovery->unseen_ids->len; i++)
        look_up(discovery, g_array_index(discovery->unseen_ids, pid_t, i));
    g_array_set_size(discovery->unseen_ids, 0);
    if (id <= discovery->latest_id && discovery->latest_id - id <= MAX_NEW_IDS) {
        while (id++ < discovery->latest_id)
            if (!look_up(discovery, id))
                g_array_append_val(discovery->unseen_ids, id);
        return;
    }
    g_autoptr(GList) processes = g_hash_table_get_values(discovery->followed->processes);
    for (GList *item = processes; item; item = item->next)
        if (!((struct followed_process *)item->data)->has_perf)
            search(discovery, item->data);
}

static bool is_due(uint64_t born_ns, uint64_t *next_ns)
{
    uint64_t now = punctual_now();
    if (now < *next_ns)
        return false;
    *next_ns = now + MIN(now - born_ns, MAX_REFRESH_NS);
    return true;
}

static void read_name(struct followed_thread *thread)
{
    char *name = procfs_read(thread->scheduling.tid, "comm", NULL);
    if (name) {
        g_free(thread->name);
        thread->name = g_strchomp(name);
    }
}

/* Returns whether any thread has run. */
static bool update_threads(struct followed *followed, struct followed_process *process)
{
    bool has_run = false;
    for (guint i = process->threads->len; i--;) {
        struct followed_thread *thread = process->threads->pdata[i];
        has_run |= thread->was_gone || thread->scheduling.has_run;
        if (thread->was_gone)
            followed_remove_thread(followed, thread);
        else if (thread->row != PROFILE_NONE && (thread->scheduling.has_run || !thread->name) &&
                 is_due(thread->born_ns, &thread->next_refresh_ns))
            read_name(thread);
    }
    return has_run;
}

/* Returns false if the process has ended. */
static bool update_process(struct discovery *discovery, struct followed_process *process)
{
    struct followed *followed = discovery->followed;
    bool has_run = update_threads(followed, process);
    if (!process->threads->len)
        followed_add_threads(followed, process);
    if (!process->threads->len) {
        followed_remove_process(followed, process);
        return false;
    }
    process->has_run |= has_run;
    if (process->has_run && is_due(process->born_ns, &process->next_refresh_ns)) {
        process->has_run = false;
        search(discovery, followed_refresh(followed, process));
    } else if (has_run && !process->has_perf) {
        followed_check_exec(followed, process);
    }
    return true;
}

void discovery_update(struct discovery *discovery)
{
    bool any_ended = false;
    g_autoptr(GList) processes = g_hash_table_get_values(discovery->followed->processes);
    for (GList *item = processes; item; item = item->next)
        any_ended |= !update_process(discovery, item->data);
    if (any_ended && discovery->adopts_orphans)
        tend_orphans(discovery);
}
