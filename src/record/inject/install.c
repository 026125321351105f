/*
 * Patching a module costs the program a copy of each page of its code, and linking costs the
 * recorder about as much. So where there are many modules, a thread links them ahead while the
 * program patches.
 */
#include "record/inject/install.h"

#include <errno.h>
#include <sys/mman.h>

#include "process/procfs.h"
#include "record/inject/loader.h"

enum {
    MANY_MODULES = 3
};

/* Returns -errno, or 0. */
static int64_t send_patches(struct asker *asker, const struct mapping *mapping,
                            const GArray *patches)
{
    struct remote *remote = &asker->remote;
    g_autoptr(GArray) lists = loader_patch_lists(mapping->module->binary, mapping->bias, patches);
    const struct plan_patch *first = (const void *)patches->data;
    for (guint i = 0; i < lists->len; i++) {
        const struct patch_list *list = &g_array_index(lists, struct patch_list, i);
        size_t size = list->count * sizeof *first;
        int64_t address =
            remote_syscall(remote, SYS_mmap, 0, sizeof *list + size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX);
        if (address < 0)
            return address;
        if (!procfs_poke(remote->memory, (uint64_t)address, list, sizeof *list) ||
            !procfs_poke(remote->memory, (uint64_t)address + sizeof *list, first, size))
            return -errno;
        int64_t result = orders_run(asker, REQUEST_APPLY_PATCHES, (uint64_t[7]){(uint64_t)address});
        if (result < 0)
            return result;
        first += list->count;
    }
    return 0;
}

static GMutexLocker *lock_run(const struct asker *asker)
{
    return g_mutex_locker_new(&asker->thread->process->exec->run->lock);
}

/* `failure` is 0 if the program has applied the mapping's patches, or else -errno. */
static void finish(struct asker *asker, struct mapping *mapping, int64_t failure)
{
    if (!failure) {
        loader_raise_semaphores(mapping, asker->remote.memory, 1);
        return;
    }
    g_autofree char *why =
        g_strdup_printf("its code cannot be changed (%s)", g_strerror((int)-failure));
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = lock_run(asker);
    g_clear_pointer(&mapping->patches, g_array_unref);
    loader_give_up(asker->thread->process, mapping, why);
}

/* The process gets stubs of its own, written into its memory. */
static void install_copy(struct asker *asker, struct mapping *mapping, GArray **vmas)
{
    struct process_record *process = asker->thread->process;
    g_autoptr(GMutexLocker) locker = lock_run(asker);
    g_autoptr(GArray) patches = loader_copy_stubs(process, mapping, &asker->remote, vmas);
    if (!patches)
        return;
    if (process->exec->run->program.attached)
        mapping->patches = g_array_ref(patches);
    g_clear_pointer(&locker, g_mutex_locker_free);
    loader_publish_stub_areas(process, asker->remote.memory);
    finish(asker, mapping, send_patches(asker, mapping, patches));
}

/* A detach needs the patches at their addresses. Stubs that count instructions hold many addresses,
 * and the places of counters, which differ from one exec to the next. */
static bool can_share_stubs(const struct asker *asker)
{
    struct exec_state *exec = asker->thread->process->exec;
    if (exec->run->program.attached || exec->run->options.instructions)
        return false;
    /* Until its first libraries are patched, only the loader has run. */
    if (exec->ready || !exec->reaches_stub_files)
        exec->reaches_stub_files = stub_files_are_in_reach(asker->remote.tid);
    return exec->reaches_stub_files;
}

struct linker {
    struct stub_files *files;
    GPtrArray *mappings;
    GArray *vmas;        /* which gain the stubs of each file */
    GAsyncQueue *linked; /* for each mapping a struct stub_file, or the linker itself for none */
};

static void *link_all(void *self)
{
    struct linker *linker = self;
    for (guint i = 0; i < linker->mappings->len; i++) {
        const struct mapping *mapping = linker->mappings->pdata[i];
        void *file = plan_refusal(mapping->plan)
                         ? NULL
                         : stub_files_get(linker->files, mapping, linker->vmas);
        g_async_queue_push(linker->linked, file ?: linker);
    }
    return NULL;
}

/* Returns the mappings that are still to be installed. */
static GPtrArray *install_shared(struct asker *asker, struct stub_files *files, GPtrArray *mappings,
                                 GArray *vmas)
{
    g_autoptr(GAsyncQueue) linked = g_async_queue_new();
    struct linker linker = {files, mappings, vmas, linked};
    GThread *thread = mappings->len >= MANY_MODULES
                          ? g_thread_new("calltime-link", link_all, &linker)
                          : link_all(&linker);
    GPtrArray *left = g_ptr_array_new();
    for (guint i = 0; i < mappings->len; i++) {
        struct mapping *mapping = mappings->pdata[i];
        void *next = g_async_queue_pop(linked);
        g_autoptr(stub_file_t) file = next == &linker ? NULL : next;
        int64_t result = file ? stub_file_install(file, mapping, asker) : STUBS_NOT_MAPPED;
        if (result == STUBS_NOT_MAPPED)
            g_ptr_array_add(left, mapping);
        else
            finish(asker, mapping, result);
    }
    if (thread)
        g_thread_join(thread);
    return left;
}

void install_modules(struct asker *asker, struct stub_files *files, GArray *planned, GArray **vmas)
{
    struct process_record *process = asker->thread->process;
    g_autoptr(GPtrArray) mappings = g_ptr_array_new();
    g_mutex_lock(&process->exec->run->lock);
    for (guint i = 0; i < planned->len; i++)
        g_ptr_array_add(mappings, loader_take_planned(process, planned, i));
    g_mutex_unlock(&process->exec->run->lock);
    g_array_unref(planned);

    g_autoptr(GPtrArray) left = mappings->len && can_share_stubs(asker)
                                    ? install_shared(asker, files, mappings, *vmas)
                                    : g_ptr_array_ref(mappings);
    for (guint i = 0; i < left->len; i++)
        install_copy(asker, left->pdata[i], vmas);
}
