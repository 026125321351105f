#include "process/tracee.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/procfs.h"
#include "record/recording.h"

/* The kernel's private errors, from include/linux/errno.h. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR,
    ERESTARTNOHAND,
    ERESTART_RESTARTBLOCK = 516
};

enum {
    SYSCALL_BYTES = 2,
    SYSCALL_STOP = SIGTRAP | 0x80,
    SCRATCH_BYTES = 64
};

/* A system call, then the return through a struct start. It is written to padding after some code.
 */
static const uint8_t gadget[] = {
    0x0f, 0x05,                                     /* syscall */
    0x9d,                                           /* popf */
    0x58, 0x59, 0x5a, 0x5b, 0x5d, 0x5e, 0x5f,       /* pop rax, rcx, rdx, rbx, rbp, rsi, rdi */
    0x41, 0x58, 0x41, 0x59, 0x41, 0x5a, 0x41, 0x5b, /* pop r8 to r11 */
    0x41, 0x5c, 0x41, 0x5d, 0x41, 0x5e, 0x41, 0x5f, /* pop r12 to r15 */
    0xc2, 0x80, 0x00,                               /* ret $128 */
};

static bool resume(const struct tracee *tracee, enum __ptrace_request how, int signal)
{
    return ptrace(how, tracee->remote.tid, 0, (long)signal) == 0;
}

/* Returns the stop's code, 0 if there is none yet, or -1. An exit is left for the parent to reap.
 */
static int next_stop(struct tracee *tracee, idtype_t which, int flags)
{
    siginfo_t info = {0};
    flags |= __WALL | __WNOTHREAD | WSTOPPED;
    while (waitid(which, (id_t)tracee->remote.tid, &info, flags | WEXITED | WNOWAIT) < 0)
        if (errno != EINTR)
            return -1;
    if (!info.si_pid)
        return 0;
    if (info.si_code != CLD_TRAPPED) {
        if (procfs_status(info.si_pid, "PPid") != getpid())
            waitid(P_PID, (id_t)info.si_pid, &info, flags | WEXITED | WNOHANG);
        return -1;
    }
    tracee->remote.tid = info.si_pid;
    int code = info.si_status;
    waitid(P_PID, (id_t)info.si_pid, &info, flags | WNOHANG);
    return code;
}

static int signal_of(int stop)
{
    return stop >> 8 || stop == SYSCALL_STOP ? 0 : stop;
}

/* Stopping a thread interrupts its system call, and the kernel restarts only some of them. */
static void arrange_restart(struct user_regs_struct *registers)
{
    int64_t error = -(int64_t)registers->rax;
    if ((int64_t)registers->orig_rax >= 0 &&
        ((error >= ERESTARTSYS && error <= ERESTARTNOHAND) || error == ERESTART_RESTARTBLOCK ||
         (error == EINTR && registers->orig_rax != SYS_close))) {
        registers->rax = error == ERESTART_RESTARTBLOCK ? SYS_restart_syscall : registers->orig_rax;
        registers->rip -= SYSCALL_BYTES;
    }
    registers->orig_rax = UINT64_MAX;
}

static bool load_registers(struct tracee *tracee)
{
    if (ptrace(PTRACE_GETREGS, tracee->remote.tid, 0, &tracee->registers) < 0)
        return false;
    arrange_restart(&tracee->registers);
    return true;
}

bool tracee_store_registers(struct tracee *tracee)
{
    return ptrace(PTRACE_SETREGS, tracee->remote.tid, 0, &tracee->registers) == 0;
}

bool tracee_seize(struct tracee *tracee, pid_t tid)
{
    *tracee = (struct tracee){.remote = {.tid = tid, .memory = -1}};
    return ptrace(PTRACE_SEIZE, tid, 0, (long)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD)) == 0;
}

bool tracee_interrupt(struct tracee *tracee)
{
    return ptrace(PTRACE_INTERRUPT, tracee->remote.tid, 0, 0) == 0;
}

bool tracee_await_stop(struct tracee *tracee)
{
    /* A signal that comes first is delivered as it would have been, with its own EINTR. */
    for (int stop; (stop = next_stop(tracee, P_PID, 0)) > 0;) {
        if (stop >> 8 == PTRACE_EVENT_STOP)
            return load_registers(tracee) && tracee_store_registers(tracee);
        tracee_interrupt(tracee);
        resume(tracee, PTRACE_CONT, signal_of(stop));
    }
    return false;
}

enum tracee_exec tracee_poll_exec(struct tracee *tracee)
{
    /* An exec gives the thread its leader's id, so any tracee of this thread will do. */
    int stop = next_stop(tracee, P_ALL, WNOHANG);
    if (stop < 0)
        return TRACEE_GONE;
    if (stop >> 8 == PTRACE_EVENT_EXEC)
        return resume(tracee, PTRACE_SYSCALL, 0) && next_stop(tracee, P_PID, 0) == SYSCALL_STOP &&
                       load_registers(tracee)
                   ? TRACEE_EXECUTED
                   : TRACEE_GONE;
    if (stop)
        resume(tracee, PTRACE_CONT, signal_of(stop));
    return TRACEE_NOT_YET;
}

static uint64_t start_address(const struct tracee *tracee)
{
    return tracee->registers.rsp - sizeof(struct start);
}

static bool push_start(struct tracee *tracee, struct start start)
{
    const struct user_regs_struct *r = &tracee->registers;
    const uint64_t state[] = {r->eflags, r->rax, r->rcx, r->rdx, r->rbx, r->rbp,
                              r->rsi,    r->rdi, r->r8,  r->r9,  r->r10, r->r11,
                              r->r12,    r->r13, r->r14, r->r15, r->rip};
    memcpy((char *)&start + offsetof(struct start, flags), state, sizeof state);
    return procfs_poke(tracee->remote.memory, start_address(tracee), &start,
                       offsetof(struct start, red_zone));
}

uint64_t tracee_scratch(struct tracee *tracee, const void *bytes, size_t size)
{
    /* This is in the red zone of the gadget, so a signal handler leaves it alone. */
    uint64_t address = start_address(tracee) - SCRATCH_BYTES;
    return size <= SCRATCH_BYTES && procfs_poke(tracee->remote.memory, address, bytes, size)
               ? address
               : 0;
}

/* Signals are delivered meanwhile, and their handlers' own system calls are passed over. */
static int64_t run_syscall(struct remote *remote, const uint64_t words[7])
{
    struct tracee *tracee = (struct tracee *)remote;
    struct user_regs_struct r = tracee->registers;
    uint64_t sp = start_address(tracee) + offsetof(struct start, flags);

    r.rip = tracee->gadget, r.rsp = sp, r.rax = words[0];
    r.rdi = words[1], r.rsi = words[2], r.rdx = words[3];
    r.r10 = words[4], r.r8 = words[5], r.r9 = words[6];
    if (ptrace(PTRACE_SETREGS, remote->tid, 0, &r) < 0)
        return -ESRCH;
    for (int stop = 0, seen = 0; resume(tracee, PTRACE_SYSCALL, signal_of(stop));) {
        if ((stop = next_stop(tracee, P_PID, 0)) < 0)
            break;
        if (stop == SYSCALL_STOP && ptrace(PTRACE_GETREGS, remote->tid, 0, &r) == 0 &&
            r.rip == tracee->gadget + SYSCALL_BYTES && r.rsp == sp &&
            (int64_t)r.orig_rax == (int64_t)words[0] && ++seen == 2)
            return (int64_t)r.rax;
    }
    return -ESRCH;
}

static uint64_t find_padding(const struct tracee *tracee)
{
    static const uint8_t zeros[2 * sizeof gadget];
    g_autoptr(GArray) regions = procfs_regions(tracee->remote.tid);
    for (guint i = 0; i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        uint8_t tail[sizeof zeros];
        if (region->executable && !region->writable &&
            (region->inode || !strcmp(region->path, "[vdso]")) &&
            procfs_peek(tracee->remote.memory, region->end - sizeof tail, tail, sizeof tail) &&
            !memcmp(tail, zeros, sizeof tail))
            return region->end - sizeof gadget;
    }
    return 0;
}

bool tracee_begin_syscalls(struct tracee *tracee, GError **error)
{
    struct remote *remote = &tracee->remote;
    if (remote->memory < 0 && (remote->memory = procfs_open_memory(remote->tid)) < 0)
        return recording_fail(error, "cannot open its memory");
    errno = ENOSPC;
    tracee->gadget = find_padding(tracee);
    if (!tracee->gadget || !procfs_poke(remote->memory, tracee->gadget, gadget, sizeof gadget) ||
        !push_start(tracee, (struct start){0}))
        return recording_fail(error, "cannot write to its code");
    remote->run_syscall = run_syscall;
    return true;
}

void tracee_end_syscalls(struct tracee *tracee)
{
    static const uint8_t zeros[sizeof gadget];
    if (tracee->gadget && tracee_store_registers(tracee))
        procfs_poke(tracee->remote.memory, tracee->gadget, zeros, sizeof zeros);
    tracee->gadget = 0;
}

bool tracee_send_to_agent(struct tracee *tracee, uint64_t entry, uint64_t gs, struct start start)
{
    if (!push_start(tracee, start))
        return false;
    tracee->registers.rsp = start_address(tracee);
    tracee->registers.rip = entry;
    tracee->registers.gs_base = gs;
    return tracee_store_registers(tracee);
}

void tracee_release(struct tracee *tracee)
{
    tracee_end_syscalls(tracee);
    resume(tracee, PTRACE_DETACH, 0);
    if (tracee->remote.memory >= 0)
        close(tracee->remote.memory);
    tracee->remote.memory = -1;
}
