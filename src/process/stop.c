#include "process/stop.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/interrupted.h"
#include "process/peek.h"
#include "process/permissions.h"
#include "process/procfs.h"
#include "process/remainder.h"

bool stop_request(struct stop *stop, pid_t tid)
{
    *stop = (struct stop){.tid = tid};
    if (ptrace(PTRACE_SEIZE, tid, 0, (long)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)) < 0)
        return false;
    /* If this fails the thread has ended or changed its id, and stop_wait finds out which. */
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    return true;
}

bool stop_mend(pid_t tid, cpu_registers_t *registers)
{
    uint64_t call[7];
    if (!cpu_is_in_syscall(registers))
        return false;
    int64_t result = cpu_syscall_result(registers);
    bool native = cpu_interrupted_syscall(registers, call);
    /* A close that gives EINTR has closed the descriptor all the same. */
    if ((result == -EINTR && !(native && call[0] == SYS_close)) ||
        (result == -EPERM && native && call[0] == SYS_ptrace && call[1] == PTRACE_TRACEME)) {
        cpu_retry_unless_handled(registers);
        return true;
    }
    return remainder_arrange(tid, registers);
}

/* The address of a string in the new program that names its file, or 0. */
static uint64_t find_own_path(pid_t pid, const char *exe, uint64_t argv)
{
    size_t size = 0;
    g_autofree Elf64_auxv_t *auxv = (Elf64_auxv_t *)procfs_read(pid, "auxv", &size);
    /* For a script, the name that was executed is the script's, and argv[0] is the interpreter. */
    uint64_t candidates[2] = {0};
    for (size_t i = 0; i < size / sizeof *auxv; i++)
        if (auxv[i].a_type == AT_EXECFN)
            candidates[0] = auxv[i].a_un.a_val;
    peek(pid, argv, &candidates[1], sizeof candidates[1]);

    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        char name[PATH_MAX] = "";
        struct stat named, running;
        peek_some(pid, candidates[i], name, sizeof name - 1);
        g_autofree char *path =
            g_strdup_printf("/proc/%d/%s/%s", pid, name[0] == '/' ? "root" : "cwd", name);
        if (stat(path, &named) == 0 && stat(exe, &running) == 0 && named.st_dev == running.st_dev &&
            named.st_ino == running.st_ino)
            return candidates[i];
    }
    return 0;
}

/*
 * The kernel withholds privileges from a program that is executed under an unprivileged tracer. No
 * instruction of it has run yet, and its arguments and environment are on its stack. So its first
 * instruction becomes another exec, which happens after the release and discards the change.
 */
static void repeat_privileged_exec(const struct stop *stop)
{
    g_autofree char *exe = g_strdup_printf("/proc/%d/exe", stop->tid);
    cpu_registers_t registers = stop->registers;
    uint64_t argc, argv = cpu_sp(&registers) + sizeof argc, path;
    if (geteuid() == 0 || !cpu_is_64_bit(&registers) || !permissions_exec_gains_privileges(exe) ||
        !peek(stop->tid, cpu_sp(&registers), &argc, sizeof argc) ||
        !(path = find_own_path(stop->tid, exe, argv)) ||
        !poke_code(stop->tid, cpu_pc(&registers), cpu_exec_again, cpu_exec_again_bytes))
        return;
    cpu_set_syscall(&registers,
                    (uint64_t[7]){SYS_execve, path, argv, argv + (argc + 1) * sizeof argv});
    cpu_store(stop->tid, &registers);
}

void stop_pass_on_exit(pid_t tid)
{
    siginfo_t info;
    if (procfs_status(tid, "PPid") != getpid() || procfs_status(tid, "Tgid") != tid)
        waitid(P_PID, (id_t)tid, &info, __WALL | __WNOTHREAD | WEXITED | WNOHANG);
}

enum stop_state stop_wait(struct stop *stop, enum stop_flags flags)
{
    /* The stop is looked at and not consumed, so that the kernel still delivers a signal that the
     * thread was about to take if calltime dies here. */
    siginfo_t info = {0};
    int options = __WALL | __WNOTHREAD | WSTOPPED | WEXITED | WNOWAIT;
    while (waitid(flags & STOP_ONLY_TRACEE ? P_ALL : P_PID, (id_t)stop->tid, &info,
                  options | (flags & STOP_POLL ? WNOHANG : 0)) < 0)
        if (errno != EINTR)
            return STOP_GONE;
    if (!info.si_pid)
        return STOP_PENDING;
    stop->tid = info.si_pid;
    if (info.si_code != CLD_TRAPPED) {
        stop_pass_on_exit(stop->tid);
        return STOP_GONE;
    }

    int event = info.si_status >> 8;
    stop->signal = event ? 0 : info.si_status;
    stop->executed = event == PTRACE_EVENT_EXEC;
    /* The kernel refuses requests for a thread with a new id until its stop has been consumed. */
    if (stop->executed)
        waitid(P_PID, (id_t)stop->tid, &info, __WALL | __WNOTHREAD | WSTOPPED | WNOHANG);
    /* Only SIGKILL takes a thread out of a stop. It then stops once more, or ends. */
    if (!cpu_load(stop->tid, &stop->registers))
        return stop_wait(stop, flags);
    if (event == PTRACE_EVENT_EXIT) {
        stop_release(stop);
        return STOP_GONE;
    }
    stop->in_syscall = cpu_is_in_syscall(&stop->registers);
    cpu_registers_t mended = stop->registers;
    if (stop->executed)
        repeat_privileged_exec(stop);
    else if (stop_mend(stop->tid, &mended))
        cpu_store(stop->tid, &mended);
    remainder_see_through(stop->tid, &stop->registers);
    return STOP_HELD;
}

void stop_release(const struct stop *stop)
{
    siginfo_t info;
    /* A thread that is killed while it is held must still be waited for, or its process never
     * ends. It stops on its way out, where it can be released. */
    while (ptrace(PTRACE_DETACH, stop->tid, 0, (long)stop->signal) < 0 &&
           waitid(P_PID, (id_t)stop->tid, &info,
                  __WALL | __WNOTHREAD | WSTOPPED | WEXITED | WNOWAIT) == 0) {
        if (info.si_code != CLD_TRAPPED) {
            stop_pass_on_exit(stop->tid);
            return;
        }
    }
}
