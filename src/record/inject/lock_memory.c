#include "record/inject/lock_memory.h"

#include <errno.h>
#include <sys/mman.h>

#include "process/procfs.h"

struct range {
    uint64_t start, end;
};

/* The kernel merges neighbouring areas, so one of ours may be only a part of an area. */
static void leave_out(GArray *ranges, uint64_t start, uint64_t end)
{
    for (guint i = ranges->len; i--;) {
        struct range range = g_array_index(ranges, struct range, i);
        if (range.end <= start || range.start >= end)
            continue;
        g_array_remove_index_fast(ranges, i);
        if (range.start < start)
            g_array_append_vals(ranges, &(struct range){range.start, start}, 1);
        if (range.end > end)
            g_array_append_vals(ranges, &(struct range){end, range.end}, 1);
    }
}

static GArray *own_ranges(const struct process_record *process, pid_t tid)
{
    const struct exec_state *exec = process->exec;
    g_autoptr(GArray) vmas = procfs_vmas(tid);
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    for (guint i = 0; i < vmas->len; i++) {
        const struct vma *vma = &g_array_index(vmas, struct vma, i);
        g_array_append_vals(ranges, &(struct range){vma->start, vma->end}, 1);
    }
    leave_out(ranges, exec->reader.address, exec->reader.address + exec->settings.size);
    leave_out(ranges, exec->agent_address, exec->agent_address + exec->agent_size);
    for (guint i = 0; i < process->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(process->mappings, struct mapping, i);
        leave_out(ranges, mapping->stubs_start, mapping->stubs_end);
    }
    return ranges;
}

/* Only the kernel knows whether the process may pass its limit, so it is tried on the segment. */
static bool may_lock(const struct exec_state *exec, struct remote *remote, uint64_t bytes)
{
    struct rlimit limit = {0};
    if (prlimit(remote->tid, RLIMIT_MEMLOCK, NULL, &limit) == 0 && bytes <= limit.rlim_cur)
        return true;
    return exec->settings.size > limit.rlim_cur &&
           remote_syscall(remote, SYS_mlock2, exec->reader.address, exec->settings.size,
                          MLOCK_ONFAULT) == 0 &&
           remote_syscall(remote, SYS_munlock, exec->reader.address, exec->settings.size) == 0;
}

bool lock_memory(const struct process_record *process, struct remote *remote, uint64_t flags)
{
    g_autoptr(GArray) ranges = own_ranges(process, remote->tid);
    uint64_t bytes = 0;
    for (guint i = 0; i < ranges->len; i++)
        bytes += g_array_index(ranges, struct range, i).end -
                 g_array_index(ranges, struct range, i).start;
    if (!bytes || !may_lock(process->exec, remote, bytes))
        return false;
    /* Like mlockall, this passes over areas that cannot be read in, such as guard pages. */
    for (guint i = 0; i < ranges->len; i++) {
        struct range range = g_array_index(ranges, struct range, i);
        if (remote_syscall(remote, flags & MCL_ONFAULT ? SYS_mlock2 : SYS_mlock, range.start,
                           range.end - range.start,
                           flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0) == -EPERM)
            return false;
    }
    return true;
}
