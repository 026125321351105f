/* Fires the probes of the sysinfo provider. Each is a statistic, and arg0 is what is added to it.
 */
#include <sched.h>

#include "arch/abi.h"
#include "d/vm/events.h"

static void add(const struct observation *observation, enum script_sysinfo_probe probe,
                uint64_t amount)
{
    events_fire(observation, events_state(observation)->system.sysinfo[probe], &amount, 1);
}

void sysinfo_events_return(const struct observation *observation, uint32_t number, uint64_t flags,
                           int64_t result)
{
    uint64_t bytes = result > 0 ? result : 0;
    if (SYSCALL_IS_IN(number, SYS_read, SYS_pread64, SYS_readv, SYS_preadv, SYS_preadv2, )) {
        add(observation, SYSINFO_READ, 1);
        add(observation, SYSINFO_BYTES_READ, bytes);
    } else if (SYSCALL_IS_IN(number, SYS_write, SYS_pwrite64, SYS_writev, SYS_pwritev,
                             SYS_pwritev2, )) {
        add(observation, SYSINFO_WRITE, 1);
        add(observation, SYSINFO_BYTES_WRITTEN, bytes);
    } else if (SYSCALL_IS_IN(number, SYS_clone, SYS_clone3, ARCH_FORK_CALLS ARCH_VFORK_CALLS)) {
        if (result > 0 && !(flags & CLONE_THREAD))
            add(observation, flags & CLONE_VFORK ? SYSINFO_VFORK : SYSINFO_FORK, 1);
    } else if (SYSCALL_IS_IN(number, SYS_execve, SYS_execveat, ) && !result) {
        add(observation, SYSINFO_EXEC, 1);
    }
}
