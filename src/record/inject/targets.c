/*
 * A parent is attached to before its children are listed. So each child either is on the list, or
 * was forked with the agent in it, and none is missed.
 */
#include "record/inject/targets.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/procfs.h"
#include "record/collect/samples.h"
#include "record/inject/detach.h"

enum {
    MAX_NAMED_CHILDREN = 8
};

void targets_leave_front_process(void)
{
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGTSTP);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &all, &before);
    fflush(NULL);
    pid_t front = getpid(), worker = fork();
    if (worker <= 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (worker == 0 && getppid() != front)
            _exit(RECORD_FAILED);
        /* Whoever was reading our messages may have gone with the front. */
        sigaddset(&before, SIGPIPE);
        sigprocmask(SIG_SETMASK, &before, NULL);
        return;
    }
    for (int status;;) {
        int number = sigwaitinfo(&all, NULL);
        if (waitpid(worker, &status, WNOHANG) == worker)
            _exit(program_exit_status(status));
        if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT)
            kill(worker, number);
    }
}

static bool is_measured(struct server *server, pid_t pid)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->run->lock);
    for (struct task_cursor at = tasks_cursor(server->tasks); tasks_next_exec(&at);) {
        if (exec_owner_of(at.exec, pid))
            return true;
        tasks_discover(server->tasks, at.exec);
    }
    return tasks_find_process(server->tasks, pid);
}

/* calltime may have been started from the shell that it attaches to. */
static bool is_wanted(struct server *server, pid_t child)
{
    return child != getpid() && child != getppid() && !procfs_has_ended(child) &&
           !is_measured(server, child);
}

static void attach_descendants(struct server *server, pid_t pid, struct attach_status *status)
{
    g_autoptr(GArray) children = procfs_children(pid);
    for (guint i = 0; i < children->len && !server->run->ending; i++) {
        pid_t child = g_array_index(children, pid_t, i);
        g_autoptr(GError) error = NULL;
        if (is_wanted(server, child) && !server->sample_instead(server->self, child) &&
            !attach_process(server, child, status, &error) && !procfs_has_ended(child)) {
            G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->run->lock);
            notes_add(server->run->notes, "A child was not measured: %s.", error->message);
        }
        attach_descendants(server, child, status);
    }
}

static char *describe_left_out(struct server *server, const GArray *pids)
{
    g_autoptr(GString) list = g_string_new(NULL);
    unsigned count = 0;
    for (guint i = 0; i < pids->len; i++) {
        g_autoptr(GArray) children = procfs_children(g_array_index(pids, pid_t, i));
        for (guint j = 0; j < children->len; j++) {
            pid_t child = g_array_index(children, pid_t, j);
            g_autofree char *name = procfs_read(child, "comm", NULL);
            if (!name || !is_wanted(server, child) || ++count > MAX_NAMED_CHILDREN)
                continue;
            g_strcanon(g_strstrip(name), G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+-._:/ ", '?');
            g_string_append_printf(list, "%s%d (%s)", list->len ? ", " : "", child, name);
        }
    }
    if (count > MAX_NAMED_CHILDREN)
        g_string_append_printf(list, " and %u more", count - MAX_NAMED_CHILDREN);
    return count ? g_strdup_printf("Children that were already running are left out: %s. "
                                   "--children measures them too.",
                                   list->str)
                 : NULL;
}

bool targets_attach(struct server *server, struct attach_status *status, GError **error)
{
    struct run *run = server->run;
    const GArray *more = run->options.more_pids;
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_array_append_val(pids, run->program.pid);
    if (more)
        g_array_append_vals(pids, more->data, more->len);

    for (guint i = 0; i < pids->len && !run->ending; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        if (!is_measured(server, pid) && !server->sample_instead(server->self, pid) &&
            !attach_process(server, pid, status, error))
            return false;
    }
    for (guint i = 0; run->options.children && i < pids->len; i++)
        attach_descendants(server, g_array_index(pids, pid_t, i), status);
    if (!run->options.children)
        status->left_out = describe_left_out(server, pids);

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    if (status->left_out && !run->options.client)
        notes_add(run->notes, "%s", status->left_out);
    if (status->processes)
        samples_open(server->collection, true);
    return true;
}

void targets_detach(struct server *server, struct attach_status *status)
{
    struct task_table *tasks = server->tasks;
    if (!status->processes || status->detached)
        return;
    status->detached = true;
    for (struct task_cursor at = tasks_cursor(tasks); tasks_next_exec(&at);)
        __atomic_store_n(&at.exec->reader.segment->finished, true, __ATOMIC_RELEASE);
    for (struct task_cursor at = tasks_cursor(tasks); tasks_next_process(&at);) {
        /* A process may have forked while the one before it was being detached. */
        tasks_discover(tasks, at.exec);
        if (at.process->pid && !at.process->end_ns && !at.process->vanished) {
            uint64_t pause = detach_process(tasks, at.process);
            status->detach_pause_ns = MAX(pause, status->detach_pause_ns);
        }
    }
    server->run->timeline.ended_ns = run_now(server->run);
    for (struct task_cursor at = tasks_cursor(tasks); tasks_next_process(&at);)
        tasks_read_cpu_clocks(at.process);
}
