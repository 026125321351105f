#include "record/inject/stub_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/procfs.h"
#include "record/inject/agent_blob.h"
#include "record/inject/loader.h"
#include "record/state/huge_pages.h"
#include "segment/pages.h"
#include "segment/stubs.h"

enum {
    /* A huge page pays only if it is nearly filled: a virtual machine may have given its memory
     * back to the host, and then it costs as much as 512 small ones. */
    MAX_UNUSED_BYTES = HUGE_PAGE_BYTES / 4,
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
};

struct stub_files {
    GMutex lock;
    GQueue files; /* the most recently used first */
    uint64_t bytes;
    GThread *closer;
};

static void clear_file(void *item)
{
    struct stub_file *file = item;
    if (file->fd >= 0)
        close(file->fd);
    g_bytes_unref(file->uses);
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

static bool append(struct stub_file *file, const void *bytes, size_t size)
{
    file->size += size;
    return pwrite(file->fd, bytes, size, (off_t)(file->size - size)) == (ssize_t)size;
}

static bool append_offsets(struct stub_file *file, const GArray *addresses)
{
    g_autofree uint64_t *offsets = g_new(uint64_t, addresses->len + 1);
    for (guint i = 0; i < addresses->len; i++)
        offsets[i] = g_array_index(addresses, struct plan_address, i).offset;
    return append(file, offsets, addresses->len * sizeof *offsets);
}

static bool append_lists(struct stub_file *file, const GArray *lists, const GArray *patches)
{
    const struct plan_patch *first = (const void *)patches->data;
    for (guint i = 0; i < lists->len; i++) {
        const struct patch_list *list = &g_array_index(lists, struct patch_list, i);
        if (!append(file, list, sizeof *list) || !append(file, first, list->count * sizeof *first))
            return false;
        first += list->count;
    }
    return true;
}

/* Gives an empty file huge pages for about `size` bytes, and returns a mapping of them all. Returns
 * NULL if it has none. */
static uint8_t *map_huge_pages(int fd, size_t size)
{
    size_t huge_bytes = huge_page_start(size + MAX_UNUSED_BYTES), mapped = whole_huge_pages(size);
    uint8_t *pages =
        huge_bytes && ftruncate(fd, (off_t)mapped) == 0 ? huge_pages_map(fd, mapped) : MAP_FAILED;
    if (pages == MAP_FAILED)
        return NULL;
    if (!huge_pages_make(pages)) {
        munmap(pages, mapped);
        return NULL;
    }
    for (size_t at = HUGE_PAGE_BYTES; at < huge_bytes; at += HUGE_PAGE_BYTES)
        huge_pages_make(pages + at);
    return pages;
}

/* Returns the patches, or NULL. With small pages, to link in a buffer and write from there costs
 * half as much as to link in a mapping of the file, where each is cleared, mapped and unmapped. */
static GArray *link_stubs(struct stub_file *file, const struct mapping *mapping, GArray *addresses)
{
    struct plan_placement placement = {.stub_address = file->distance, .addresses = addresses};
    for (size_t i = 0; i < HOOK_COUNT; i++)
        placement.hooks[i] = agent_blob_header()->hooks[i];
    size_t stub_bytes = plan_stub_size(file->plan),
           size = stub_bytes + plan_patch_count(file->plan) * sizeof(struct patch);
    uint8_t *pages = map_huge_pages(file->fd, size);
    g_autofree uint8_t *buffer = pages ? NULL : g_malloc(stub_bytes);
    g_autoptr(GArray) patches = loader_link(mapping, placement, pages ?: buffer);
    if (pages)
        munmap(pages, whole_huge_pages(size));
    else if (!append(file, buffer, stub_bytes))
        return NULL;
    file->size = whole_pages(stub_bytes);
    return g_steal_pointer(&patches);
}

static bool fill(struct stub_file *file, const struct mapping *mapping)
{
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(struct plan_address));
    g_autoptr(GArray) patches = link_stubs(file, mapping, addresses);
    if (!patches)
        return false;
    g_autoptr(GArray) lists = loader_patch_lists(mapping->module->binary, 0, patches);
    struct stub_file_end end = {file->size, addresses->len, lists->len};
    if (!append_offsets(file, addresses) || !append_lists(file, lists, patches))
        return false;
    file->size = whole_pages(file->size + sizeof end) - sizeof end;
    return append(file, &end, sizeof end) &&
           fcntl(file->fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) == 0;
}

static struct stub_file *link_file(const struct mapping *mapping, uint64_t address)
{
    struct stub_file *file = g_atomic_rc_box_new(struct stub_file);
    *file = (struct stub_file){
        .plan = mapping->plan,
        .uses = g_bytes_ref(mapping->uses),
        .distance = address - mapping->bias,
        .fd = memfd_create(LOADER_STUB_FILE, MFD_CLOEXEC | MFD_ALLOW_SEALING),
    };
    if (file->fd < 0 || !fill(file, mapping))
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

/* The file is not made yet. It has far fewer addresses than patches; one that came out larger would
 * fail to map, and the process would get a copy. */
static uint64_t max_size(const struct mapping *mapping)
{
    size_t segments;
    binary_segments(mapping->module->binary, &segments);
    return whole_pages(plan_stub_size(mapping->plan)) +
           whole_pages(plan_patch_count(mapping->plan) * (sizeof(struct patch) + sizeof(uint64_t)) +
                       segments * sizeof(struct patch_list) + sizeof(struct stub_file_end)) +
           PAGE_BYTES;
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
    struct stub_file *file = link_file(mapping, address);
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

static void set_stubs(struct mapping *mapping, const struct asker *asker, uint64_t start,
                      uint64_t size)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker =
        g_mutex_locker_new(&asker->thread->process->exec->run->lock);
    mapping->stubs_start = start;
    mapping->stubs_end = start + size;
}

int64_t stub_file_install(const struct stub_file *file, struct mapping *mapping,
                          struct asker *asker)
{
    uint64_t start = mapping->bias + file->distance, words[7] = {start, file->size, mapping->bias};
    g_snprintf((char *)&words[3], 4 * sizeof *words, "/proc/%d/fd/%d", getpid(), file->fd);
    /* A child that is forked meanwhile gets a copy of the mapping. */
    set_stubs(mapping, asker, start, whole_pages(plan_stub_size(mapping->plan)));
    int64_t result = orders_run(asker, REQUEST_INSTALL_STUBS, words);
    if (result == STUBS_NOT_MAPPED)
        set_stubs(mapping, asker, 0, 0);
    return result;
}
