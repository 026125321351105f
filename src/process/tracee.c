#include "process/tracee.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/procfs.h"
#include "process/remainder.h"
#include "process/stop.h"
#include "segment/sandbox.h"

enum {
    SYSCALL_STOP = SIGTRAP | 0x80,
    SCRATCH_BYTES = 64
};

static const uint8_t zeros[2 * CPU_MAX_GADGET_BYTES];

static bool resume(const struct tracee *tracee, enum __ptrace_request how, int signal)
{
    return ptrace(how, tracee->remote.tid, 0, (long)signal) == 0;
}

/* Returns the stop's code, 0 if there is none yet, or -1 if the thread has gone. */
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
        stop_pass_on_exit(info.si_pid);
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

static bool load_registers(struct tracee *tracee)
{
    if (!cpu_load(tracee->remote.tid, &tracee->registers))
        return false;
    cpu_restart_syscall(&tracee->registers);
    return true;
}

static bool load_mended_registers(struct tracee *tracee)
{
    if (!cpu_load(tracee->remote.tid, &tracee->registers))
        return false;
    stop_mend(tracee->remote.tid, &tracee->registers);
    uint64_t number = cpu_entered_syscall(&tracee->registers), pc = cpu_pc(&tracee->registers);
    cpu_restart_syscall(&tracee->registers);
    tracee->interrupted_syscall = cpu_pc(&tracee->registers) != pc ? (int64_t)number : -1;
    tracee_confine(tracee, tracee->remote.sandbox);
    return true;
}

void tracee_confine(struct tracee *tracee, const struct sandbox *sandbox)
{
    static const uint64_t restart[7] = {SYS_restart_syscall};
    cpu_registers_t *registers = &tracee->registers;
    tracee->remote.sandbox = sandbox;
    if (sandbox && cpu_syscall_number(registers) == SYS_restart_syscall &&
        tracee->interrupted_syscall >= 0 && !sandbox_allows(sandbox, restart, cpu_pc(registers))) {
        cpu_set_syscall_number(registers, (uint64_t)tracee->interrupted_syscall);
        tracee_store_registers(tracee);
    }
}

bool tracee_program_registers(const struct tracee *tracee, cpu_registers_t *registers)
{
    *registers = tracee->registers;
    return !remainder_see_before(tracee->remote.tid, registers);
}

bool tracee_run_briefly(struct tracee *tracee, unsigned microseconds)
{
    resume(tracee, PTRACE_CONT, 0);
    g_usleep(microseconds);
    /* An interrupt of a thread that is stopped stays pending, and stops it again before it has run.
     * Another one now would do the same to the next try, and so on for ever. */
    siginfo_t stopped = {0};
    waitid(P_PID, (id_t)tracee->remote.tid, &stopped,
           __WALL | __WNOTHREAD | WSTOPPED | WNOHANG | WNOWAIT);
    if (!stopped.si_pid)
        tracee_interrupt(tracee);
    return tracee_await_stop(tracee);
}

bool tracee_store_registers(struct tracee *tracee)
{
    return cpu_store(tracee->remote.tid, &tracee->registers);
}

bool tracee_seize(struct tracee *tracee, pid_t tid)
{
    *tracee = (struct tracee){.remote = {.tid = tid, .memory = -1}, .interrupted_syscall = -1};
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
        if (stop >> 8 == PTRACE_EVENT_STOP) {
            tracee->is_suspended = (stop & 0xff) != SIGTRAP;
            return load_mended_registers(tracee) && tracee_store_registers(tracee);
        }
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
    return cpu_sp(&tracee->registers) - sizeof(struct start);
}

/* A struct start is the agent's arguments, followed by a resume frame. */
static size_t resume_frame_offset(void)
{
    return sizeof(struct start) - cpu_resume_frame_bytes;
}

static bool push_start(struct tracee *tracee, struct start start)
{
    size_t offset = resume_frame_offset();
    size_t size = offset + cpu_fill_resume_frame(&tracee->registers, (char *)&start + offset);
    return procfs_poke(tracee->remote.memory, start_address(tracee), &start, size);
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
    cpu_registers_t r = tracee->registers;
    uint64_t sp = start_address(tracee) + resume_frame_offset();

    if (remote->sandbox && !sandbox_allows(remote->sandbox, words, tracee->gadget))
        return -EPERM;
    cpu_set_pc(&r, tracee->gadget);
    cpu_set_sp(&r, sp);
    cpu_set_syscall(&r, words);
    if (!cpu_store(remote->tid, &r))
        return -ESRCH;
    for (int stop = 0, seen = 0; resume(tracee, PTRACE_SYSCALL, signal_of(stop));) {
        if ((stop = next_stop(tracee, P_PID, 0)) < 0)
            break;
        if (stop == SYSCALL_STOP && cpu_load(remote->tid, &r) &&
            cpu_pc(&r) == tracee->gadget + cpu_syscall_bytes && cpu_sp(&r) == sp &&
            cpu_entered_syscall(&r) == words[0] && ++seen == 2)
            return cpu_syscall_result(&r);
    }
    return -ESRCH;
}

/* The gadget goes into the zeros that fill the last page of some code. */
static uint64_t find_padding(const struct tracee *tracee)
{
    size_t size = 2 * cpu_gadget_bytes;
    g_autoptr(GArray) vmas = procfs_vmas(tracee->remote.tid);
    for (guint i = 0; i < vmas->len; i++) {
        const struct vma *vma = &g_array_index(vmas, struct vma, i);
        uint8_t tail[sizeof zeros];
        if (vma->executable && !vma->writable && (vma->inode || !strcmp(vma->path, "[vdso]")) &&
            procfs_peek(tracee->remote.memory, vma->end - size, tail, size) &&
            !memcmp(tail, zeros, size))
            return vma->end - cpu_gadget_bytes;
    }
    return 0;
}

bool tracee_begin_syscalls(struct tracee *tracee, const char **failure)
{
    struct remote *remote = &tracee->remote;
    if (failure)
        *failure = "cannot open its memory";
    if (remote->memory < 0 && (remote->memory = procfs_open_memory(remote->tid)) < 0)
        return false;
    if (failure)
        *failure = "cannot write to its code";
    errno = ENOSPC;
    tracee->gadget = find_padding(tracee);
    if (!tracee->gadget ||
        !procfs_poke(remote->memory, tracee->gadget, cpu_gadget, cpu_gadget_bytes) ||
        !push_start(tracee, (struct start){0}))
        return false;
    remote->run_syscall = run_syscall;
    return true;
}

void tracee_end_syscalls(struct tracee *tracee)
{
    if (tracee->gadget && tracee_store_registers(tracee))
        procfs_poke(tracee->remote.memory, tracee->gadget, zeros, cpu_gadget_bytes);
    tracee->gadget = 0;
}

bool tracee_send_to_agent(struct tracee *tracee, uint64_t entry, uint64_t thread_record,
                          struct start start)
{
    if (!push_start(tracee, start))
        return false;
    cpu_set_sp(&tracee->registers, start_address(tracee));
    cpu_set_pc(&tracee->registers, entry);
    cpu_set_thread_record(&tracee->registers, thread_record);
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
