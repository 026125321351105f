#include "record/server.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "process/procfs.h"
#include "record/inject/exec_state.h"
#include "record/inject/launch.h"
#include "record/inject/loader.h"
#include "record/tasks.h"
#include "sample/ticks.h"

enum {
    EXEC_POLL_US = 50,
    ORDER_WAIT_MS = 20,
    IDLE_WAIT_MS = 200
};

G_STATIC_ASSERT(sizeof(struct patch) == sizeof(struct plan_patch));

static void futex_wait(uint32_t *word, uint32_t value, long ms)
{
    syscall(SYS_futex, word, FUTEX_WAIT, value, &(struct timespec){.tv_nsec = ms * 1000000});
}

static void set_state(struct request *request, enum request_state state)
{
    __atomic_store_n(&request->state, state, __ATOMIC_RELEASE);
    syscall(SYS_futex, &request->state, FUTEX_WAKE, 1);
}

void server_wake(const struct image *image)
{
    __atomic_add_fetch(&image->segment->doorbell, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &image->segment->doorbell, FUTEX_WAKE, 1);
}

void server_spawn(struct recording *recording, GThreadFunc function, void *argument)
{
    recording->helper_threads++;
    g_thread_unref(g_thread_new("calltime-server", function, argument));
}

static void *leave_thread(struct recording *recording)
{
    recording->helper_threads--;
    g_cond_broadcast(&recording->changed);
    g_mutex_unlock(&recording->lock);
    return NULL;
}

/* A thread that waits for its answer. */
struct asker {
    struct remote remote;
    struct thread_record *thread;
};

static int64_t order(struct asker *asker, enum request_state state, const uint64_t words[7])
{
    struct request *request = &asker->thread->shared->request;
    memcpy(request->words, words, sizeof request->words);
    set_state(request, state);
    while (image_read(request->state) == state) {
        futex_wait(&request->state, state, ORDER_WAIT_MS);
        if (image_read(request->state) == state && members_has_died(asker->thread->process))
            return -ESRCH;
    }
    return image_read(request->state) == REQUEST_ORDER_DONE ? (int64_t)request->words[0] : -ESRCH;
}

static int64_t order_syscall(struct remote *remote, const uint64_t words[7])
{
    return order((struct asker *)remote, REQUEST_RUN_SYSCALL, words);
}

static int64_t apply_list(struct asker *asker, const struct patch_list *list,
                          const struct plan_patch *patches)
{
    struct remote *remote = &asker->remote;
    size_t size = list->count * sizeof *patches;
    int64_t address =
        remote_syscall(remote, SYS_mmap, 0, sizeof *list + size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX);
    if (address < 0)
        return address;
    if (!procfs_poke(remote->memory, (uint64_t)address, list, sizeof *list) ||
        !procfs_poke(remote->memory, (uint64_t)address + sizeof *list, patches, size))
        return -errno;
    return order(asker, REQUEST_APPLY_PATCHES, (uint64_t[7]){(uint64_t)address});
}

/* A module may have data between its code segments, so each has its own list. */
static int64_t apply(struct asker *asker, const struct mapping *mapping, const GArray *patches)
{
    const struct plan_patch *first = (const void *)patches->data, *end = first + patches->len;
    size_t count;
    int64_t result = 0;
    for (const Elf64_Phdr *segment = binary_segments(mapping->module->binary, &count);
         count-- && result >= 0; segment++) {
        struct patch_list list = {
            0, 0, segment->p_flags & PF_W, mapping->stubs_start, mapping->stubs_end, 0};
        if (!loader_code_pages(segment, mapping->bias, &list.code_start, &list.code_end))
            continue;
        while (first + list.count < end && first[list.count].address < list.code_end)
            list.count++;
        if (list.count)
            result = apply_list(asker, &list, first);
        first += list.count;
    }
    return result;
}

static void patch_new_modules(struct asker *asker, const GArray *regions)
{
    struct process_record *process = asker->thread->process;
    struct remote *remote = &asker->remote;

    ticks_collect(process->image->recording);
    loader_drop_unmapped(process, regions, remote);
    GArray *planned = loader_plan(process, regions);
    g_autoptr(GArray) all = loader_stage(process, planned, remote);
    for (guint i = 0; i < all->len; i++) {
        const struct staged *staged = &g_array_index(all, struct staged, i);
        struct mapping *mapping =
            &g_array_index(process->mappings, struct mapping, staged->mapping);
        int64_t result = staged->patches->len ? apply(asker, mapping, staged->patches) : 0;
        if (result < 0) {
            g_autofree char *why =
                g_strdup_printf("its code cannot be changed (%s)", g_strerror((int)-result));
            loader_give_up(process, mapping, why);
            continue;
        }
        if (process->image->recording->attached)
            mapping->patches = g_array_ref(staged->patches);
        loader_raise_semaphores(mapping, remote->memory, 1);
    }
}

/* The loader's first call comes before it maps the libraries, and its second after. */
static bool libraries_are_loaded(const struct process_record *process)
{
    const struct mapping *mapping = (const void *)process->mappings->data;
    for (guint i = 0; i < process->mappings->len; i++, mapping++)
        if (mapping->module && mapping->uses &&
            binary_segment(mapping->module->binary, PT_INTERP) &&
            !g_strcmp0(binary_name(mapping->module->binary), process->image->executable))
            return process->image->module_requests >= 3;
    return true;
}

static void serve_modules(struct thread_record *thread)
{
    struct process_record *process = thread->process;
    struct image *image = process->image;
    struct recording *recording = image->recording;
    const struct record_client *client = recording_client(recording);
    pid_t tid = thread->shared->tid;
    g_autoptr(GArray) regions = procfs_regions(tid);
    struct asker asker = {
        {tid, image_owns(image, regions) ? procfs_open_memory(tid) : -1, order_syscall}, thread};

    if (asker.remote.memory < 0) {
        if (!members_has_died(process))
            recording_note(
                recording,
                "Libraries that %s loaded were not measured: its memory is closed to calltime.",
                image->executable);
        return;
    }
    patch_new_modules(&asker, regions);
    close(asker.remote.memory);
    members_learn_costs(image);
    image->module_requests++;
    if (!image->ready && libraries_are_loaded(process)) {
        image->ready = true;
        recording->ending |= client->exec_ready && !client->exec_ready(client->self, process->pid);
        if (recording->ending && !recording->attached)
            kill(recording->pid, SIGKILL);
    }
}

struct image *server_adopt(struct recording *recording, struct tracee *tracee, GError **error)
{
    struct image *image = image_inject(recording, tracee, error);
    if (image) {
        tracee_end_syscalls(tracee);
        image_start_thread(image, tracee, (struct start){0});
        g_mutex_lock(&recording->lock);
        image_register(image, tracee->remote.tid);
        image->served = true;
        g_mutex_unlock(&recording->lock);
    }
    return image;
}

/* Where the program that a thread is about to execute can be opened. */
static char *exec_path(const struct thread_record *thread)
{
    const struct request *request = &thread->shared->request;
    pid_t tid = thread->shared->tid;
    char path[PATH_MAX] = "";
    int memory = procfs_open_memory(tid), directory = (int)request->words[0];
    if (memory >= 0) {
        if (pread(memory, path, sizeof path - 1, (off_t)request->words[1]) < 0)
            path[0] = 0;
        close(memory);
    }
    if (path[0] == '/')
        return g_strdup_printf("/proc/%d/root%s", tid, path);
    if (directory == AT_FDCWD)
        return g_strdup_printf("/proc/%d/cwd/%s", tid, path);
    return g_strdup_printf("/proc/%d/fd/%d%s%s", tid, directory, path[0] ? "/" : "", path);
}

/* Holds the thread, or says why not. A traced process would lose a setuid program's privileges. */
static bool hold_for_exec(struct thread_record *thread, struct tracee *tracee)
{
    struct image *image = thread->process->image;
    g_autoptr(GArray) regions = procfs_regions(thread->shared->tid);
    g_autofree char *path = exec_path(thread);
    g_autofree char *name = g_path_get_basename(path);
    const char *why_not = NULL;

    if (!image_owns(image, regions))
        why_not = "its process is closed to calltime, or in another PID namespace";
    else if (launch_gains_privileges(path))
        why_not = "it is setuid or setgid, or has file capabilities";
    else if (!tracee_seize(tracee, thread->shared->tid))
        why_not = "its process cannot be traced, or is under a debugger";
    if (why_not && !members_has_died(thread->process))
        recording_note(image->recording, "%s, which %s ran, was not measured: %s.",
                       *name ? name : "A program", image->executable, why_not);
    return !why_not;
}

static void *follow_exec(void *argument)
{
    struct thread_record *thread = argument;
    struct process_record *process = thread->process;
    struct recording *recording = process->image->recording;
    struct request *request = &thread->shared->request;
    struct tracee tracee;
    enum tracee_exec outcome = TRACEE_NOT_YET;

    g_mutex_lock(&recording->lock);
    bool held = hold_for_exec(thread, &tracee);
    uint64_t asked_at = recording_now(recording);
    process->unfollowed_exec_ns = held ? 0 : asked_at;
    set_state(request, REQUEST_ANSWERED);
    g_mutex_unlock(&recording->lock);

    /* Any further request from the thread shows that the exec failed. */
    while (held && (outcome = tracee_poll_exec(&tracee)) == TRACEE_NOT_YET &&
           image_read(request->state) != REQUEST_ASKED && !image_read(recording->closed))
        g_usleep(EXEC_POLL_US);
    g_autoptr(GError) error = NULL;
    struct image *image =
        outcome == TRACEE_EXECUTED ? server_adopt(recording, &tracee, &error) : NULL;
    g_autofree char *program = error ? procfs_link(tracee.remote.tid, "exe") : NULL;
    if (held &&
        (outcome != TRACEE_NOT_YET || (tracee_interrupt(&tracee) && tracee_await_stop(&tracee))))
        tracee_release(&tracee);

    g_mutex_lock(&recording->lock);
    if (program)
        recording_note(recording, "%s was not measured: %s.", program, error->message);
    if (outcome == TRACEE_EXECUTED)
        process->end_ns = asked_at;
    thread->in_exec = false;
    process->pins--;
    server_wake(process->image);
    if (!image)
        return leave_thread(recording);
    g_mutex_unlock(&recording->lock);
    return server_run(image);
}

static void serve(struct thread_record *thread)
{
    struct process_record *process = thread->process;
    struct request *request = &thread->shared->request;
    process->pins++;
    switch (request->kind) {
    case REQUEST_MODULES:
        serve_modules(thread);
        break;
    case REQUEST_EXEC:
        members_read_cpu_clocks(process);
        thread->in_exec = true;
        server_spawn(process->image->recording, follow_exec, thread);
        return;
    case REQUEST_EXEC_FAILED:
        process->unfollowed_exec_ns = 0;
        break;
    case REQUEST_EXIT:
        members_read_cpu_clocks(process);
        if (process->image->recording->attached)
            recording_read_usage(process->image->recording);
        break;
    }
    process->pins--;
    set_state(request, REQUEST_ANSWERED);
}

static struct thread_record *next_asker(struct image *image)
{
    members_discover(image);
    for (guint i = 0; i < image->threads->len; i++) {
        struct thread_record *thread = image->threads->pdata[i];
        if (!thread->in_exec && image_read(thread->shared->request.state) == REQUEST_ASKED)
            return thread;
    }
    return NULL;
}

void *server_run(void *argument)
{
    struct image *image = argument;
    struct recording *recording = image->recording;
    g_mutex_lock(&recording->lock);
    while (!image->retired && !recording->closed) {
        uint32_t rung = image_read(image->segment->doorbell);
        struct thread_record *thread = next_asker(image);
        if (thread) {
            serve(thread);
            continue;
        }
        g_mutex_unlock(&recording->lock);
        futex_wait(&image->segment->doorbell, rung, IDLE_WAIT_MS);
        g_mutex_lock(&recording->lock);
    }
    image->served = false;
    return leave_thread(recording);
}
