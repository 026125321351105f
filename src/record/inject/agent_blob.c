#include "record/inject/agent_blob.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/host.h"
#include "process/procfs.h"
#include "profile/command_line.h"
#include "record/inject/runtimes.h"
#include "record/state/huge_pages.h"
#include "segment/adapter.h"
#include "segment/pages.h"

extern const char agent_image[], agent_image_end[];

enum {
    MIN_BLOCK_BYTES = 1 << 20,
    SLOT_BYTES = 64 << 20,
    MIN_SLOTS = 2 /* one is for the threads that are not measured */
};

const struct agent_header *agent_blob_header(void)
{
    return (const void *)agent_image;
}

uint64_t agent_blob_size(void)
{
    return whole_pages(agent_blob_header()->end);
}

static bool succeeded(int64_t result)
{
    errno = result < 0 ? (int)-result : errno;
    return result >= 0;
}

/* Sizes the segment. Under a limit on address space, its blocks take at most a sixteenth of that,
 * and the slots of instruction counters a quarter.
 */
static void lay_out(struct settings *settings, const struct run *run, pid_t pid)
{
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY}, file = space;
    uint64_t observer_memory = whole_pages(run_client(run)->observer_memory_size);
    prlimit(pid, RLIMIT_AS, NULL, &space);
    getrlimit(RLIMIT_FSIZE, &file);

    uint64_t room = MIN(space.rlim_cur / 16, file.rlim_cur - MIN(observer_memory, file.rlim_cur));
    settings->blocks_end = page_start(MIN(settings->blocks_end, MAX(room, MIN_BLOCK_BYTES)));
    settings->size = settings->blocks_end + observer_memory;
    if (run->options.instructions) {
        settings->slots_start = settings->size;
        settings->slot_bytes =
            space.rlim_cur / 4 >= (uint64_t)MAX_SLOTS * SLOT_BYTES ? SLOT_BYTES : SLOT_BYTES / 4;
        settings->size += CLAMP(space.rlim_cur / 4 / settings->slot_bytes, MIN_SLOTS, MAX_SLOTS) *
                          settings->slot_bytes;
    }
}

/* The segment goes far below the libraries, because the addresses near them are needed for stubs.
 */
static uint64_t segment_hint(const struct exec_state *exec)
{
    uint64_t gibibytes = 32 + 4 * (uint64_t)g_random_int_range(0, 32);
    return huge_page_start(exec->agent_address - exec->settings.size - (gibibytes << 30));
}

/* The program makes the memfd and we open it through /proc, so no name or socket gives access. */
static bool share_segment(struct exec_state *exec, struct tracee *tracee, GError **error)
{
    struct remote *remote = &tracee->remote;
    uint64_t size = exec->settings.size,
             name = tracee_scratch(tracee, "calltime", sizeof "calltime");
    int64_t fd = remote_syscall(remote, SYS_memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (!succeeded(fd))
        return run_fail(error, "cannot create shared memory");

    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", remote->tid, (int)fd);
    struct stat status;
    int64_t address = -1;
    exec->segment_fd = open(path, O_RDWR | O_CLOEXEC);
    bool shared =
        exec->segment_fd >= 0 && fchmod(exec->segment_fd, S_IRUSR | S_IWUSR) == 0 &&
        ftruncate(exec->segment_fd, (off_t)size) == 0 &&
        fcntl(exec->segment_fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0 &&
        fstat(exec->segment_fd, &status) == 0 &&
        (exec->reader.segment = huge_pages_map(exec->segment_fd, size)) != MAP_FAILED &&
        succeeded(address = remote_syscall(remote, SYS_mmap, segment_hint(exec), size,
                                           PROT_READ | PROT_WRITE, MAP_SHARED, (uint64_t)fd, 0));
    if (!shared)
        run_fail(error, "cannot map %" G_GUINT64_FORMAT " MiB of shared memory", size >> 20);
    remote_syscall(remote, SYS_close, (uint64_t)fd);
    exec->reader.address = (uint64_t)address;
    exec->segment_inode = shared ? status.st_ino : 0;
    return shared;
}

static bool load_agent(struct exec_state *exec, struct remote *remote, GError **error)
{
    const struct agent_header *header = agent_blob_header();
    size_t stored = (size_t)(agent_image_end - agent_image);
    int64_t base = remote_syscall(remote, SYS_mmap, 0, agent_blob_size(), PROT_READ | PROT_EXEC,
                                  MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX);
    if (!succeeded(base) ||
        !succeeded(remote_syscall(remote, SYS_mprotect, (uint64_t)base + header->data,
                                  agent_blob_size() - header->data, PROT_READ | PROT_WRITE)))
        return run_fail(error, "cannot map the agent");

    /* The linker puts all that needs relocating among the data. */
    g_autofree char *data = g_memdup2(agent_image + header->data, stored - header->data);
    for (uint32_t at = header->relocations; at < header->relocations_end;
         at += sizeof(Elf64_Rela)) {
        const Elf64_Rela *relative = (const void *)(agent_image + at);
        g_assert(relative->r_offset >= header->data);
        *(int64_t *)(data + relative->r_offset - header->data) = base + relative->r_addend;
    }
    exec->agent_address = (uint64_t)base;
    exec->agent_size = agent_blob_size();
    return (procfs_poke(remote->memory, exec->agent_address, agent_image, header->relocations) &&
            procfs_poke(remote->memory, exec->agent_address + header->data, data,
                        stored - header->data)) ||
           run_fail(error, "cannot write the agent");
}

/* Every process has the same vDSO, each at its own address. */
static uint64_t find_vdso_clock(pid_t tid)
{
    g_autoptr(GArray) vmas = procfs_vmas(tid);
    g_autoptr(binary_t) vdso = binary_open_vdso(NULL);
    uint64_t offset = vdso ? binary_export(vdso, host.vdso_clock) : 0;
    for (guint i = 0; offset && i < vmas->len; i++)
        if (g_str_equal(g_array_index(vmas, struct vma, i).path, "[vdso]"))
            return g_array_index(vmas, struct vma, i).start + offset;
    return 0;
}

static void identify(struct exec_state *exec, pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", tid);
    exec->executable = procfs_link(tid, "exe");
    g_auto(GStrv) words = procfs_arguments(tid);
    g_autofree char *root = g_strdup_printf("/proc/%d/root", tid);
    g_autofree char *directory = g_strdup_printf("/proc/%d/cwd", tid);
    exec->settings.has_own_ids = procfs_has_own_ids(tid);
    exec->command = command_line_of_files(words, root, directory);
    exec->settings.vdso_clock = exec->settings.clock.multiplier ? 0 : find_vdso_clock(tid);
    g_autoptr(binary_t) executable =
        exec->executable ? binary_open(path, exec->executable, NULL) : NULL;
    if (executable && !run_client(exec->run)->wants_no_adapter)
        exec->runtime = runtimes_recognise(executable);
    exec->settings.wraps_signals =
        !exec->runtime || exec->run->options.native || exec->run->options.client;
    if (exec->runtime) {
        g_autofree char *adapter = runtimes_adapter_path(exec->runtime);
        g_strlcpy(exec->settings.adapter_path, adapter, sizeof exec->settings.adapter_path);
        exec->settings.managed = true;
    }
}

struct exec_state *agent_blob_inject(struct run *run, struct tracee *tracee, bool attaching,
                                     GError **error)
{
    if (!cpu_is_64_bit(&tracee->registers)) {
        g_set_error(error, RECORD_ERROR, RECORD_CANNOT_EXECUTE, "it is a 32-bit program");
        return NULL;
    }

    g_mutex_lock(&run->lock);
    struct exec_state *exec = exec_new(run);
    g_mutex_unlock(&run->lock);

    if (!attaching)
        exec->settings.adapter_options &= ~ADAPTER_ATTACHED;
    lay_out(&exec->settings, run, tracee->remote.tid);
    identify(exec, tracee->remote.tid);
    const char *failure;
    if (!(tracee_begin_syscalls(tracee, &failure) || run_fail(error, "%s", failure)) ||
        !load_agent(exec, &tracee->remote, error) || !share_segment(exec, tracee, error)) {
        exec_free(exec);
        return NULL;
    }
    memcpy(&exec->reader.segment->settings, &exec->settings, sizeof exec->settings);
    exec->reader.segment->used = whole_pages(sizeof *exec->reader.segment);
    return exec;
}

bool agent_blob_start_thread(const struct exec_state *exec, struct tracee *tracee,
                             struct start start)
{
    const struct agent_header *header = agent_blob_header();
    start.segment = (struct segment *)exec->reader.address;
    return tracee_send_to_agent(tracee, exec->agent_address + header->start,
                                exec->agent_address + header->idle_thread, start);
}
