#include "process/remote_syscall.h"

#include <errno.h>

#include "process/procfs.h"

bool remote_syscall_stop_thread(pid_t pid, struct tracee *tracee)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        /* The first thread of a process may have ended before the others. */
        if (!procfs_is_alive(tid))
            continue;
        if (!tracee_seize(tracee, tid) && errno == EPERM)
            return false;
        if (tracee_interrupt(tracee) && tracee_await_stop(tracee))
            return true;
    }
    errno = ESRCH;
    return false;
}

static int64_t run_syscall(struct remote *remote, const uint64_t words[7])
{
    struct tracee tracee;
    if (!remote_syscall_stop_thread(remote->tid, &tracee))
        return -errno;
    int64_t result = tracee_begin_syscalls(&tracee, NULL)
                         ? tracee.remote.run_syscall(&tracee.remote, words)
                         : -EIO;
    tracee_release(&tracee);
    return result;
}

struct remote remote_syscall_target(pid_t pid, int memory)
{
    return (struct remote){pid, memory, run_syscall};
}
