#include "record/inject/exec_state.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/procfs.h"
#include "record/launcher.h"
#include "record/runtimes.h"
#include "record/tasks.h"
#include "sample/sampler.h"
#include "segment/adapter.h"
#include "segment/pages.h"

extern const char agent_image[], agent_image_end[];

enum {
    CODE_SEGMENT_64 = 0x33,
    MIN_BLOCK_BYTES = 1 << 20
};

const struct agent_header *image_agent_header(void)
{
    return (const void *)agent_image;
}

uint64_t image_agent_size(void)
{
    return whole_pages(image_agent_header()->end);
}

static bool succeeded(int64_t result)
{
    errno = result < 0 ? (int)-result : errno;
    return result >= 0;
}

/* A program with a limit on its address space keeps nearly all of it. */
static void lay_out(struct settings *settings, const struct recording *recording, pid_t pid)
{
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY}, file = space;
    uint64_t region = whole_pages(recording_client(recording)->observer_memory_size);
    prlimit(pid, RLIMIT_AS, NULL, &space);
    getrlimit(RLIMIT_FSIZE, &file);

    uint64_t room = MIN(space.rlim_cur / 16, file.rlim_cur - MIN(region, file.rlim_cur));
    settings->blocks_end = page_start(MIN(settings->blocks_end, MAX(room, MIN_BLOCK_BYTES)));
    settings->size = settings->blocks_end + region;
    if (recording->options.instructions) {
        settings->slots_start = settings->size;
        settings->size += (uint64_t)SLOT_COUNT * SLOT_BYTES;
    }
}

/* Among the libraries it would use up the addresses from which their stubs can be reached. */
static uint64_t segment_hint(const struct image *image)
{
    uint64_t gibibytes = 32 + 4 * (uint64_t)g_random_int_range(0, 32);
    return image->agent_address - image->settings.size - (gibibytes << 30);
}

/* The program makes the memfd and we open it through /proc, so no name or socket gives access. */
static bool share_segment(struct image *image, struct tracee *tracee, GError **error)
{
    struct remote *remote = &tracee->remote;
    uint64_t size = image->settings.size,
             name = tracee_scratch(tracee, "calltime", sizeof "calltime");
    int64_t fd = remote_syscall(remote, SYS_memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (!succeeded(fd))
        return recording_fail(error, "cannot create shared memory");

    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", remote->tid, (int)fd);
    struct stat status;
    int64_t address = -1;
    image->segment_fd = open(path, O_RDWR | O_CLOEXEC);
    bool shared =
        image->segment_fd >= 0 && fchmod(image->segment_fd, S_IRUSR | S_IWUSR) == 0 &&
        ftruncate(image->segment_fd, (off_t)size) == 0 &&
        fcntl(image->segment_fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0 &&
        fstat(image->segment_fd, &status) == 0 &&
        (image->segment = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, image->segment_fd,
                               0)) != MAP_FAILED &&
        succeeded(address = remote_syscall(remote, SYS_mmap, segment_hint(image), size,
                                           PROT_READ | PROT_WRITE, MAP_SHARED, (uint64_t)fd, 0));
    if (!shared)
        recording_fail(error, "cannot map %" G_GUINT64_FORMAT " MiB of shared memory", size >> 20);
    remote_syscall(remote, SYS_close, (uint64_t)fd);
    image->segment_address = (uint64_t)address;
    image->segment_inode = shared ? status.st_ino : 0;
    return shared;
}

static bool load_agent(struct image *image, struct remote *remote, GError **error)
{
    const struct agent_header *header = image_agent_header();
    size_t stored = (size_t)(agent_image_end - agent_image);
    int64_t base = remote_syscall(remote, SYS_mmap, 0, image_agent_size(), PROT_READ | PROT_EXEC,
                                  MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX);
    if (!succeeded(base) ||
        !succeeded(remote_syscall(remote, SYS_mprotect, (uint64_t)base + header->data,
                                  image_agent_size() - header->data, PROT_READ | PROT_WRITE)))
        return recording_fail(error, "cannot map the agent");

    g_autofree char *bytes = g_memdup2(agent_image, stored);
    for (uint32_t at = header->relocations; at < header->relocations_end;
         at += sizeof(Elf64_Rela)) {
        const Elf64_Rela *relative = (const void *)(bytes + at);
        *(int64_t *)(bytes + relative->r_offset) = base + relative->r_addend;
    }
    image->agent_address = (uint64_t)base;
    memcpy(image->short_paths, bytes + header->hooks[HOOK_ENTER], sizeof image->short_paths);
    return procfs_poke(remote->memory, image->agent_address, bytes, stored) ||
           recording_fail(error, "cannot write the agent");
}

/* Every process has the same vDSO, each at its own address. */
static uint64_t find_vdso_clock(pid_t tid)
{
    g_autoptr(GArray) regions = procfs_regions(tid);
    g_autoptr(binary_t) vdso = binary_open_vdso(NULL);
    uint64_t offset = vdso ? binary_export(vdso, "__vdso_clock_gettime") : 0;
    for (guint i = 0; offset && i < regions->len; i++)
        if (g_str_equal(g_array_index(regions, struct region, i).path, "[vdso]"))
            return g_array_index(regions, struct region, i).start + offset;
    return 0;
}

static void identify(struct image *image, pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", tid);
    image->executable = procfs_link(tid, "exe");
    image->command = procfs_command(tid);
    image->settings.vdso_clock = image->settings.clock.multiplier ? 0 : find_vdso_clock(tid);
    g_autoptr(binary_t) executable =
        image->executable ? binary_open(path, image->executable, NULL) : NULL;
    image->runtime = executable ? runtimes_recognise(executable) : NULL;
    if (image->runtime) {
        g_autofree char *adapter = runtimes_adapter_path(image->runtime);
        g_strlcpy(image->settings.adapter_path, adapter, sizeof image->settings.adapter_path);
        image->settings.managed = true;
    }
}

struct image *image_inject(struct recording *recording, struct tracee *tracee, GError **error)
{
    if (tracee->registers.cs != CODE_SEGMENT_64) {
        g_set_error(error, RECORD_ERROR, RECORD_CANNOT_EXECUTE, "it is a 32-bit program");
        return NULL;
    }
    struct image *image = g_new(struct image, 1);
    *image = (struct image){
        .recording = recording,
        .segment = MAP_FAILED,
        .segment_fd = -1,
        .processes = g_ptr_array_new(),
        .threads = g_ptr_array_new(),
        .shared_threads = g_hash_table_new(NULL, NULL),
        .definitions = g_hash_table_new(NULL, NULL),
        .tail_called = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .counter_offsets = g_hash_table_new(NULL, NULL),
        .next_counter_offset = SLOT_COUNTERS_OFFSET,
    };
    g_mutex_lock(&recording->lock);
    image->settings = recording->settings;
    if (recording->images->len)
        image->settings.adapter_options &= ~ADAPTER_ATTACHED;
    g_mutex_unlock(&recording->lock);

    lay_out(&image->settings, recording, tracee->remote.tid);
    identify(image, tracee->remote.tid);
    if (!tracee_begin_syscalls(tracee, error) || !load_agent(image, &tracee->remote, error) ||
        !share_segment(image, tracee, error)) {
        image_free(image);
        return NULL;
    }
    memcpy(&image->segment->settings, &image->settings, sizeof image->settings);
    image->segment->used = whole_pages(sizeof *image->segment);
    return image;
}

struct process_record *image_register(struct image *image, pid_t pid)
{
    const struct record_client *client = recording_client(image->recording);
    launcher_notice_image(image, pid);
    g_ptr_array_add(image->recording->images, image);
    sampler_add_image(image->recording->sampler, image);
    if (client->exec_started)
        client->exec_started(client->self, pid, image->runtime ? image->runtime->name : "native",
                             image_region(image));
    return members_add_first_process(image, pid);
}

bool image_start_thread(const struct image *image, struct tracee *tracee, struct start start)
{
    const struct agent_header *header = image_agent_header();
    start.segment = (struct segment *)image->segment_address;
    return tracee_send_to_agent(tracee, image->agent_address + header->start,
                                image->agent_address + header->idle_thread, start);
}

void image_free(struct image *image)
{
    if (image->segment != MAP_FAILED)
        munmap(image->segment, image->settings.size);
    if (image->segment_fd >= 0)
        close(image->segment_fd);
    g_ptr_array_unref(image->processes);
    g_ptr_array_unref(image->threads);
    g_hash_table_unref(image->shared_threads);
    g_hash_table_unref(image->definitions);
    g_hash_table_unref(image->counter_offsets);
    g_hash_table_unref(image->tail_called);
    g_free(image->executable);
    g_free(image->command);
    g_free(image);
}

void *image_at_offset(struct image *image, uint64_t offset, size_t size)
{
    if (offset >= sizeof *image->segment && offset % 16 == 0 && offset <= image->settings.size &&
        size <= image->settings.size - offset)
        return (char *)image->segment + offset;
    image->damaged = true;
    return NULL;
}

void *image_at(struct image *image, const void *pointer, size_t size)
{
    return pointer ? image_at_offset(image, (uint64_t)pointer - image->segment_address, size)
                   : NULL;
}

bool image_owns(const struct image *image, const GArray *regions)
{
    for (guint i = 0; i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        if (region->start == image->segment_address)
            return region->inode == image->segment_inode;
    }
    return false;
}
