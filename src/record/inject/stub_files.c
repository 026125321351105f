#include "record/inject/stub_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/procfs.h"
#include "record/inject/loader.h"
#include "segment/pages.h"
#include "segment/stubs.h"

enum {
    HUGE_PAGE_BYTES = 2 << 20,
    MAX_FILES = 128,
    MAX_BYTES = 256 << 20,
    /* How far from the best place stubs may go, to use a file that exists. The kernel aligns large
     * libraries to 2 MiB, so distances vary by some multiples of that from one exec to the next. */
    MAX_DETOUR = 16 << 20
};

struct stub_file {
    const struct plan *plan;
    GBytes *uses;
    uint64_t distance; /* from the module's bias to the stubs, modulo 2^64 */
    int fd;
    uint64_t size;
    struct stub_table table;
    GArray *addresses; /* struct plan_address */
    GArray *lists;     /* the uint64_t offset of each struct patch_list */
};

struct stub_files {
    GMutex lock;
    GQueue files; /* the most recently used first */
    uint64_t bytes;
    uint8_t *scratch; /* where stubs are linked */
    size_t scratch_size;
    GThread *closer;
};

static void clear_file(void *item)
{
    struct stub_file *file = item;
    if (file->fd >= 0)
        close(file->fd);
    g_bytes_unref(file->uses);
    g_array_unref(file->addresses);
    g_array_unref(file->lists);
}

void stub_file_release(struct stub_file *file)
{
    g_atomic_rc_box_release_full(file, clear_file);
}

struct stub_files *stub_files_new(void)
{
    struct stub_files *files = g_new0(struct stub_files, 1);
    g_mutex_init(&files->lock);
    return files;
}

static void *close_all(void *argument)
{
    struct stub_files *files = argument;
    g_queue_clear_full(&files->files, (GDestroyNotify)stub_file_release);
    free(files->scratch);
    return NULL;
}

void stub_files_close(struct stub_files *files)
{
    if (!files->closer)
        files->closer = g_thread_new("calltime-close", close_all, files);
}

void stub_files_free(struct stub_files *files)
{
    stub_files_close(files);
    g_thread_join(files->closer);
    g_mutex_clear(&files->lock);
    g_free(files);
}

/* A file is opened through our folder in /proc, which under another /proc may be a stranger's. A
 * seccomp filter that we do not run under ourselves may kill for opening a file. */
bool stub_files_are_in_reach(pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/root/proc", tid);
    struct stat theirs, ours;
    return stat(path, &theirs) == 0 && stat("/proc", &ours) == 0 && theirs.st_dev == ours.st_dev &&
           (procfs_status(tid, "Seccomp") == 0 ||
            procfs_status(tid, "Seccomp_filters") ==
                MAX(procfs_status(getpid(), "Seccomp_filters"), 1));
}

static bool write_at(const struct stub_file *file, uint64_t offset, const void *bytes, size_t size)
{
    return pwrite(file->fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static bool append_lists(struct stub_file *file, const struct binary *binary, const GArray *patches)
{
    g_autoptr(GArray) lists = loader_patch_lists(binary, 0, patches);
    const struct plan_patch *first = (const void *)patches->data;
    for (guint i = 0; i < lists->len; i++) {
        const struct patch_list *list = &g_array_index(lists, struct patch_list, i);
        size_t bytes = list->count * sizeof *first;
        if (!write_at(file, file->size, list, sizeof *list) ||
            !write_at(file, file->size + sizeof *list, first, bytes))
            return false;
        g_array_append_val(file->lists, file->size);
        file->size += whole_pages(sizeof *list + bytes);
        first += list->count;
    }
    return true;
}

/* Linking in one buffer of huge pages and writing from there costs half as much as linking in a
 * mapping of the file, where each page is cleared, mapped and unmapped. */
static uint8_t *scratch_of_size(struct stub_files *files, size_t size)
{
    if (size > files->scratch_size) {
        free(files->scratch);
        size = (size + HUGE_PAGE_BYTES - 1) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
        files->scratch = aligned_alloc(HUGE_PAGE_BYTES, size);
        files->scratch_size = files->scratch ? size : 0;
        madvise(files->scratch, files->scratch_size, MADV_HUGEPAGE);
    }
    return files->scratch;
}

static bool fill(struct stub_file *file, const struct mapping *mapping, uint8_t *stubs)
{
    struct plan_placement placement = {.stub_address = file->distance,
                                       .addresses = file->addresses};
    g_autoptr(GArray) patches = loader_link(mapping, placement, stubs);
    memcpy(&file->table, stubs, sizeof file->table);
    return write_at(file, 0, stubs, plan_stub_size(file->plan)) &&
           append_lists(file, mapping->module->binary, patches) &&
           fcntl(file->fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) == 0;
}

static struct stub_file *link_file(struct stub_files *files, const struct mapping *mapping,
                                   uint64_t address)
{
    struct stub_file *file = g_atomic_rc_box_new(struct stub_file);
    *file = (struct stub_file){
        .plan = mapping->plan,
        .uses = g_bytes_ref(mapping->uses),
        .distance = address - mapping->bias,
        .fd = memfd_create("calltime-stubs", MFD_CLOEXEC | MFD_ALLOW_SEALING),
        .size = whole_pages(plan_stub_size(mapping->plan)),
        .addresses = g_array_new(FALSE, FALSE, sizeof(struct plan_address)),
        .lists = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
    };
    uint8_t *stubs = scratch_of_size(files, file->size);
    if (file->fd < 0 || !stubs || !fill(file, mapping, stubs))
        g_clear_pointer(&file, stub_file_release);
    return file;
}

static bool suits(const struct stub_file *file, const struct mapping *mapping, const GArray *vmas,
                  uint64_t best_address)
{
    uint64_t start = mapping->bias + file->distance;
    if (file->plan != mapping->plan || start - best_address + MAX_DETOUR > 2 * (uint64_t)MAX_DETOUR)
        return false;
    for (guint i = 0; i < vmas->len; i++) {
        const struct vma *vma = &g_array_index(vmas, struct vma, i);
        if (vma->start < start + file->size && start < vma->end)
            return false;
    }
    return g_bytes_equal(file->uses, mapping->uses);
}

/* The lists are not made yet, but none has more than a page of slack. */
static uint64_t max_size(const struct mapping *mapping)
{
    size_t segments;
    binary_segments(mapping->module->binary, &segments);
    return whole_pages(plan_stub_size(mapping->plan)) +
           whole_pages(plan_patch_count(mapping->plan) * sizeof(struct patch)) +
           segments * 2 * PAGE_BYTES;
}

static struct stub_file *find_or_link(struct stub_files *files, const struct mapping *mapping,
                                      const GArray *vmas)
{
    uint64_t address = loader_gap_near(mapping, vmas, max_size(mapping));
    if (!address)
        return NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&files->lock);
    for (GList *link = files->files.head; link; link = link->next) {
        if (suits(link->data, mapping, vmas, address)) {
            g_queue_unlink(&files->files, link);
            g_queue_push_head_link(&files->files, link);
            return g_atomic_rc_box_acquire(link->data);
        }
    }
    while (files->files.length >= MAX_FILES || files->bytes > MAX_BYTES) {
        struct stub_file *oldest = g_queue_pop_tail(&files->files);
        files->bytes -= oldest->size;
        stub_file_release(oldest);
    }
    struct stub_file *file = link_file(files, mapping, address);
    if (file) {
        g_queue_push_head(&files->files, g_atomic_rc_box_acquire(file));
        files->bytes += file->size;
    }
    return file;
}

struct stub_file *stub_files_get(struct stub_files *files, const struct mapping *mapping,
                                 GArray *vmas)
{
    struct stub_file *file = find_or_link(files, mapping, vmas);
    if (file)
        loader_take_space(vmas, mapping->bias + file->distance, file->size);
    return file;
}

static bool write_addresses(const struct stub_file *file, const struct exec_state *exec,
                            uint64_t bias, int memory)
{
    uint64_t start = bias + file->distance;
    struct stub_table table = file->table;
    table.base += bias;
    loader_find_hooks(exec, table.hooks);
    bool written = procfs_poke(memory, start, &table, sizeof table);
    for (guint i = 0; written && i < file->addresses->len; i++) {
        struct plan_address address = g_array_index(file->addresses, struct plan_address, i);
        address.value += bias;
        written = procfs_poke(memory, start + address.offset, &address.value, sizeof address.value);
    }
    return written;
}

bool stub_file_map(const struct stub_file *file, struct mapping *mapping, struct asker *asker)
{
    uint64_t start = mapping->bias + file->distance, words[7] = {start, file->size};
    g_snprintf((char *)&words[2], 5 * sizeof *words, "/proc/%d/fd/%d", getpid(), file->fd);
    if (orders_run(asker, REQUEST_MAP_FILE, words) != (int64_t)start)
        return false;
    if (!write_addresses(file, asker->thread->process->exec, mapping->bias, asker->remote.memory)) {
        remote_syscall(&asker->remote, SYS_munmap, start, file->size);
        return false;
    }
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker =
        g_mutex_locker_new(&asker->thread->process->exec->run->lock);
    /* The agent unmaps each list once it has applied it. */
    mapping->stubs_start = start;
    mapping->stubs_end = start + whole_pages(plan_stub_size(mapping->plan));
    return true;
}

void stub_file_patch(const struct stub_file *file, const struct mapping *mapping,
                     struct asker *asker)
{
    for (guint i = 0; i < file->lists->len; i++) {
        uint64_t list = mapping->stubs_start + g_array_index(file->lists, uint64_t, i);
        orders_post(asker, REQUEST_APPLY_PATCHES, (uint64_t[7]){list, mapping->bias});
    }
}
