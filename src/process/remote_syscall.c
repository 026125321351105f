#include "process/remote_syscall.h"

#include <errno.h>

#include "process/procfs.h"

bool remote_syscall_stop(pid_t tid, const struct sandbox *sandbox, struct tracee *tracee)
{
    if (!tracee_seize(tracee, tid))
        return false;
    tracee->remote.sandbox = sandbox;
    bool stopped = tracee_interrupt(tracee) && tracee_await_stop(tracee);
    errno = ESRCH;
    return stopped;
}

bool remote_syscall_stop_any(pid_t pid, const struct sandbox *sandbox, struct tracee *tracee)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        if (!procfs_runs_user_code(tid))
            continue;
        if (remote_syscall_stop(tid, sandbox, tracee))
            return true;
        if (errno == EPERM)
            return false;
    }
    errno = ESRCH;
    return false;
}

static int64_t run_syscall(struct remote *remote, const uint64_t words[7])
{
    struct tracee tracee;
    if (!remote_syscall_stop_any(remote->tid, remote->sandbox, &tracee))
        return -errno;
    int64_t result = tracee_begin_syscalls(&tracee, NULL)
                         ? tracee.remote.run_syscall(&tracee.remote, words)
                         : -EIO;
    tracee_release(&tracee);
    return result;
}

struct remote remote_syscall_target(pid_t pid, int memory, const struct sandbox *sandbox)
{
    return (struct remote){pid, memory, run_syscall, sandbox};
}
