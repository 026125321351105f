#include "record/inject/server.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "process/peek.h"
#include "process/permissions.h"
#include "process/procfs.h"
#include "record/collect/launcher.h"
#include "record/collect/samples.h"
#include "record/inject/agent_blob.h"
#include "record/inject/confinement.h"
#include "record/inject/install.h"
#include "record/inject/loader.h"
#include "record/inject/lock_memory.h"

enum {
    EXEC_POLL_US = 50,
    LOADING_WAIT_MS = 2,
    IDLE_WAIT_MS = 200
};

/* Returns false if the time ran out. */
static bool futex_wait(uint32_t *word, uint32_t value, long ms)
{
    return syscall(SYS_futex, word, FUTEX_WAIT, value,
                   &(struct timespec){.tv_nsec = ms * 1000000}) == 0 ||
           errno != ETIMEDOUT;
}

/* What one of the server's threads starts with: an exec to follow, or else a state to serve. */
struct job {
    struct server *server;
    struct thread_record *executing;
    struct exec_state *exec;
};

static void spawn(struct job job);

static bool any_module_exports(const struct process_record *process, const char *symbol)
{
    const struct mapping *mapping = (const void *)process->mappings->data;
    for (guint i = 0; i < process->mappings->len; i++, mapping++)
        if (mapping->module && binary_export(mapping->module->binary, symbol))
            return true;
    return false;
}

static bool has_musl_loader(const struct process_record *process)
{
    return any_module_exports(process, "__dls3");
}

/* glibc's loader gives notice before it maps anything, and again before it runs a library's code.
 */
static bool is_about_to_load(const struct process_record *process)
{
    return !process->exec->ready && process->exec->module_requests == 1 &&
           any_module_exports(process, "_rtld_global");
}

/* The agent asks once as it starts. glibc's dynamic loader then asks before and after it maps
 * libraries, and musl's only after. */
static bool libraries_are_loaded(const struct process_record *process)
{
    const struct mapping *mapping = (const void *)process->mappings->data;
    for (guint i = 0; i < process->mappings->len; i++, mapping++)
        if (mapping->module && mapping->uses &&
            binary_segment(mapping->module->binary, PT_INTERP) &&
            !g_strcmp0(binary_name(mapping->module->binary), process->exec->executable))
            return process->exec->module_requests >= (has_musl_loader(process) ? 2 : 3);
    return true;
}

static void serve_modules(struct server *server, struct thread_record *thread)
{
    struct process_record *process = thread->process;
    struct exec_state *exec = process->exec;
    struct run *run = exec->run;
    const struct record_client *client = run_client(run);
    pid_t tid = thread->tid;
    bool is_early = thread->shared->request.words[0];
    g_autoptr(GArray) vmas = procfs_vmas(tid);
    struct asker asker = orders_begin(thread, exec_owns(exec, vmas) ? procfs_open_memory(tid) : -1);

    if (asker.remote.memory < 0) {
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
        if (!tasks_has_died(process))
            notes_add(
                run->notes,
                "Libraries that %s loaded were not measured: its memory is closed to calltime.",
                exec->executable);
        return;
    }
    g_mutex_lock(&run->lock);
    samples_collect(server->collection);
    loader_drop_unmapped(process, vmas, &asker.remote);
    g_mutex_unlock(&run->lock);

    GArray *planned = loader_plan(server->planner, process, vmas);
    install_modules(&asker, server->stub_files, planned, &vmas);
    close(asker.remote.memory);

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    exec_learn_costs(exec);
    if (!is_early)
        exec->module_requests += 1 + (exec->module_requests == 1 && exec->skips_notice);
    if (!exec->ready && libraries_are_loaded(process)) {
        exec->ready = true;
        run->ending |= client->exec_ready && !client->exec_ready(client->self, process->pid);
        if (run->ending && !run->program.attached)
            kill(run->program.pid, SIGKILL);
    }
    exec->skips_notice |= is_about_to_load(process);
    thread->shared->request.words[0] = exec->skips_notice;
}

struct process_record *server_register(struct server *server, struct exec_state *exec, pid_t pid)
{
    const struct record_client *client = run_client(server->run);
    launcher_notice_exec(server->collection, exec, pid);
    if (client->exec_started)
        client->exec_started(
            client->self, &(struct client_exec){pid, exec->runtime ? exec->runtime->name : "native",
                                                exec_observer_memory(exec), exec->segment_fd,
                                                exec->settings.blocks_end});
    return tasks_add_exec(server->tasks, exec, pid);
}

struct exec_state *server_adopt(struct server *server, struct tracee *tracee, GError **error)
{
    struct run *run = server->run;
    struct exec_state *exec = agent_blob_inject(run, tracee, false, error);
    if (exec) {
        tracee_end_syscalls(tracee);
        confinement_give(exec, tracee->remote.tid, tracee->remote.sandbox);
        agent_blob_start_thread(exec, tracee, (struct start){0});
        g_mutex_lock(&run->lock);
        server_register(server, exec, tracee->remote.tid);
        exec->served = true;
        g_mutex_unlock(&run->lock);
    }
    return exec;
}

/* Where the program that a thread is about to execute can be opened. */
static char *exec_path(const struct thread_record *thread)
{
    const struct request *request = &thread->shared->request;
    pid_t tid = thread->tid;
    char path[PATH_MAX] = "";
    int directory = (int)request->words[0];
    peek_some(tid, request->words[1], path, sizeof path - 1);
    if (path[0] == '/')
        return g_strdup_printf("/proc/%d/root%s", tid, path);
    if (directory == AT_FDCWD)
        return g_strdup_printf("/proc/%d/cwd/%s", tid, path);
    return g_strdup_printf("/proc/%d/fd/%d%s%s", tid, directory, path[0] ? "/" : "", path);
}

/* Holds the thread, or says why not. A traced process would lose a setuid program's privileges. */
static bool hold_for_exec(struct thread_record *thread, const struct sandbox *sandbox,
                          struct tracee *tracee)
{
    struct exec_state *exec = thread->process->exec;
    g_autoptr(GArray) vmas = procfs_vmas(thread->tid);
    g_autofree char *path = exec_path(thread);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *obstacle = confinement_obstacle(sandbox, false);
    const char *why_not = NULL;

    if (!exec_owns(exec, vmas))
        why_not = "its process is closed to calltime";
    else if (obstacle)
        why_not = obstacle;
    else if (permissions_exec_gains_privileges(path))
        why_not = "it is setuid or setgid, or has file capabilities";
    else if (!tracee_seize(tracee, thread->tid))
        why_not = "its process cannot be traced, or is under a debugger";
    if (why_not && !tasks_has_died(thread->process))
        notes_add(exec->run->notes, "%s, which %s ran, was not measured: %s.",
                  *name ? name : "A program", exec->executable, why_not);
    return !why_not;
}

/* Returns the new program's state, or NULL if the exec failed or the program is not measured. */
static struct exec_state *follow_exec(struct server *server, struct thread_record *thread)
{
    struct process_record *process = thread->process;
    struct run *run = process->exec->run;
    struct request *request = &thread->shared->request;
    struct tracee tracee;
    enum tracee_exec outcome = TRACEE_NOT_YET;

    g_mutex_lock(&run->lock);
    pid_t tid = thread->tid;
    samples_hold_thread(server->collection, tid);
    g_autofree struct sandbox *sandbox = confinement_from_agent(process->exec, tid);
    bool held = hold_for_exec(thread, sandbox, &tracee);
    tracee.remote.sandbox = sandbox;
    uint64_t asked_at = run_now(run);
    process->unfollowed_exec_ns = held ? 0 : asked_at;
    orders_answer(request);
    g_mutex_unlock(&run->lock);

    /* Any further request from the thread shows that the exec failed. */
    while (held && (outcome = tracee_poll_exec(&tracee)) == TRACEE_NOT_YET &&
           segment_load(request->state) != REQUEST_ASKED && !segment_load(run->closed))
        g_usleep(EXEC_POLL_US);
    g_autoptr(GError) error = NULL;
    struct exec_state *exec =
        outcome == TRACEE_EXECUTED && !server->sample_instead(server->self, tracee.remote.tid)
            ? server_adopt(server, &tracee, &error)
            : NULL;
    g_autofree char *program = error ? procfs_link(tracee.remote.tid, "exe") : NULL;
    if (held &&
        (outcome != TRACEE_NOT_YET || (tracee_interrupt(&tracee) && tracee_await_stop(&tracee))))
        tracee_release(&tracee);
    samples_release_thread(server->collection, tid);

    g_mutex_lock(&run->lock);
    if (program)
        notes_add(run->notes, "%s was not measured: %s.", program, error->message);
    if (outcome == TRACEE_EXECUTED)
        process->end_ns = asked_at;
    thread->in_exec = false;
    process->pins--;
    exec_wake_server(process->exec);
    g_mutex_unlock(&run->lock);
    return exec;
}

/* The process is pinned. The pin is released with the answer, which for an exec is follow_exec's.
 */
static void serve(struct server *server, struct thread_record *thread)
{
    struct process_record *process = thread->process;
    struct request *request = &thread->shared->request;
    uint32_t kind = segment_load(request->kind);
    if (kind == REQUEST_MODULES)
        serve_modules(server, thread);
    if (kind == REQUEST_LOCK_MEMORY) {
        struct asker asker = orders_begin(thread, -1);
        uint64_t flags = request->words[0];
        request->words[0] = lock_memory(process, &asker.remote, flags) ? 0 : flags;
    }

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->run->lock);
    switch (kind) {
    case REQUEST_EXEC:
        tasks_read_cpu_clocks(process);
        thread->in_exec = true;
        spawn((struct job){server, .executing = thread});
        return;
    case REQUEST_EXEC_FAILED:
        process->unfollowed_exec_ns = 0;
        break;
    case REQUEST_EXIT:
        if (process->exec->module_requests == 1)
            loader_note_missed(process);
        tasks_read_cpu_clocks(process);
        if (process->exec->run->program.attached)
            program_read_usage(&process->exec->run->program);
        break;
    }
    process->pins--;
    orders_answer(request);
}

static struct thread_record *next_asker(struct server *server, struct exec_state *exec)
{
    tasks_discover(server->tasks, exec);
    for (guint i = 0; i < exec->threads->len; i++) {
        struct thread_record *thread = exec->threads->pdata[i];
        if (!thread->in_exec && segment_load(thread->shared->request.state) == REQUEST_ASKED) {
            tasks_identify(thread);
            return thread;
        }
    }
    return NULL;
}

/* A program with dozens of libraries takes as long to map and relocate them as we take to read
 * their plans, so the two go on side by side. Returns whether there was anything to do. */
static bool plan_ahead(struct server *server, struct exec_state *exec)
{
    g_mutex_lock(&server->run->lock);
    struct process_record *process = exec->processes->len ? exec->processes->pdata[0] : NULL;
    if (process)
        process->pins++;
    g_mutex_unlock(&server->run->lock);
    if (!process)
        return false;
    bool any = loader_plan_ahead(server->planner, process);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->run->lock);
    process->pins--;
    return any;
}

static void serve_until_retired(struct server *server, struct exec_state *exec)
{
    struct run *run = server->run;
    long loading_wait_ms = LOADING_WAIT_MS;
    exec_watch_life(exec);
    g_mutex_lock(&run->lock);
    while (!exec->retired && !run->closed) {
        uint32_t rung = segment_load(exec->reader.segment->doorbell);
        struct thread_record *thread = next_asker(server, exec);
        if (!thread && exec->threads->len && exec_needs_huge_page(exec)) {
            exec_add_huge_page(exec);
            continue;
        }
        bool is_loading = !exec->ready && exec->skips_notice && !run->options.client;
        if (thread)
            thread->process->pins++;
        g_mutex_unlock(&run->lock);
        if (thread)
            serve(server, thread);
        else if (!is_loading)
            futex_wait(&exec->reader.segment->doorbell, rung, IDLE_WAIT_MS);
        else if (!futex_wait(&exec->reader.segment->doorbell, rung, loading_wait_ms) &&
                 !plan_ahead(server, exec))
            loading_wait_ms = MIN(2 * loading_wait_ms, IDLE_WAIT_MS);
        g_mutex_lock(&run->lock);
    }
    exec_watch_life(NULL);
    exec->served = false;
    g_mutex_unlock(&run->lock);
}

static void *run_job(void *argument)
{
    g_autofree struct job *job = argument;
    struct server *server = job->server;
    struct exec_state *exec = job->executing ? follow_exec(server, job->executing) : job->exec;
    if (exec)
        serve_until_retired(server, exec);

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->run->lock);
    server->threads--;
    g_cond_broadcast(&server->thread_ended);
    return NULL;
}

static void spawn(struct job job)
{
    job.server->threads++;
    g_thread_unref(g_thread_new("calltime-server", run_job, g_memdup2(&job, sizeof job)));
}

void server_start(struct server *server, struct exec_state *exec)
{
    exec->served = true;
    spawn((struct job){server, .exec = exec});
}

void server_stop(struct server *server)
{
    struct run *run = server->run;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    __atomic_store_n(&run->closed, true, __ATOMIC_RELEASE);
    while (server->threads) {
        for (struct task_cursor at = tasks_cursor(server->tasks); tasks_next_exec(&at);)
            exec_wake_server(at.exec);
        g_cond_wait_until(&server->thread_ended, &run->lock, g_get_monotonic_time() + 1000);
    }
    stub_files_close(server->stub_files);
}

struct server *server_new(struct collection *collection)
{
    struct server *server = g_new(struct server, 1);
    *server = (struct server){
        .run = collection->run,
        .tasks = collection->tasks,
        .collection = collection,
        .planner = planner_new(collection->run, collection->modules, collection->catalog),
        .stub_files = stub_files_new(),
    };
    g_cond_init(&server->thread_ended);
    return server;
}

void server_free(struct server *server)
{
    stub_files_free(server->stub_files);
    planner_free(server->planner);
    g_cond_clear(&server->thread_ended);
    g_free(server);
}
