#include "record/inject/force_start.h"

#include "arch/abi.h"
#include "process/freeze.h"
#include "process/procfs.h"
#include "record/inject/agent_blob.h"

enum {
    ATTEMPTS = 20,
    ATTEMPTS_AFTER_IDLE = 5,
    ATTEMPT_INTERVAL_US = 10000
};

static bool is_running(pid_t tid)
{
    g_autofree char *text = procfs_read(tid, "syscall", NULL);
    return text && g_str_has_prefix(text, "running");
}

/* In the interpreter a thread holds none of libc's locks, so it may call dlopen as it would at a
 * trigger. */
static bool is_in_interpreter(struct process_record *process, uint64_t pc)
{
    struct run *run = process->exec->run;
    /* Whoever has the lock may be waiting for this very thread, which is stopped. */
    if (!g_mutex_trylock(&run->lock))
        return false;
    struct location location = mappings_locate(process->mappings, pc);
    bool inside =
        location.mapping && !location.is_ours &&
        binary_export(location.mapping->module->binary, process->exec->runtime->triggers[0]);
    g_mutex_unlock(&run->lock);
    return inside;
}

/* Nor does it hold one in a system call that waits for the outside world or for another thread. */
static bool is_waiting(const struct tracee *tracee)
{
    return freeze_is_syscall(tracee->remote.memory, cpu_pc(&tracee->registers)) &&
           SYSCALL_IS_IN(cpu_syscall_number(&tracee->registers), SYS_read, SYS_recvfrom,
                         SYS_recvmsg, SYS_accept, SYS_accept4, SYS_ppoll, SYS_pselect6,
                         SYS_epoll_pwait, SYS_clock_nanosleep, SYS_wait4, SYS_futex,
                         SYS_restart_syscall, ARCH_WAITING_CALLS);
}

static void start_on_thread(struct process_record *process, pid_t tid)
{
    const struct exec_state *exec = process->exec;
    struct tracee tracee;
    if (!tracee_seize(&tracee, tid) || !tracee_interrupt(&tracee) || !tracee_await_stop(&tracee))
        return;
    tracee.remote.memory = procfs_open_memory(tid);
    if (!exec_is_in_agent(exec, cpu_pc(&tracee.registers)) &&
        (is_in_interpreter(process, cpu_pc(&tracee.registers)) || is_waiting(&tracee))) {
        tracee_send_to_agent(&tracee, exec->agent_address + agent_blob_header()->start,
                             cpu_thread_record(&tracee.registers), (struct start){.segment = NULL});
    }
    tracee_release(&tracee);
}

/* Returns whether any thread was running. */
static bool start_on_running_threads(struct process_record *process)
{
    bool any = false;
    g_autoptr(GArray) tids = procfs_threads(process->pid);
    for (guint i = 0; i < tids->len; i++) {
        if (is_running(g_array_index(tids, pid_t, i))) {
            any = true;
            start_on_thread(process, g_array_index(tids, pid_t, i));
        }
    }
    return any;
}

void force_start_adapter(struct process_record *process)
{
    for (unsigned attempt = 0, idle = 0; attempt < ATTEMPTS && idle < ATTEMPTS_AFTER_IDLE;
         attempt++) {
        g_usleep(ATTEMPT_INTERVAL_US);
        if (__atomic_load_n(&process->exec->reader.segment->adapter_started, __ATOMIC_ACQUIRE))
            return;
        if (!start_on_running_threads(process) && idle++ == 0)
            start_on_thread(process, process->pid);
    }
}
