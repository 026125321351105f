/*
 * Stops a thread for a moment, in such a way that the program cannot tell.
 *
 * PTRACE_INTERRUPT sends no signal, but the kernel treats the stop like a pending one: a system
 * call that is under way returns early. Most calls are then restarted by the kernel, with what is
 * left of their timeout. This module mends the others before its caller sees the thread:
 *
 * - A call that gave EINTR (epoll_wait, sigtimedwait, semop, a socket with a timeout) is made
 *   again, unless a signal handler runs first. A relative timeout starts anew, so it grows by as
 *   long as the thread had already waited: microseconds, for a thread that was seen running.
 * - A transfer that was cut short is finished: see process/remainder.h.
 * - A PTRACE_TRACEME that failed because the thread had a tracer is made again.
 * - An exec that was denied its setuid bit or capabilities for the same reason is made again.
 *
 * The mending is stored in the thread at once, and needs no tracer afterwards. So if calltime dies
 * the thread goes on as it should, unless that happens in the microseconds between the stop and the
 * mending. Signals and job control pass through unchanged.
 *
 * All calls for one stop must come from one thread of calltime. Nothing else in calltime may wait
 * for the same process meanwhile, since any wait for a child also takes its ptrace stops.
 */
#pragma once

#include "arch/cpu.h"

struct stop {
    pid_t tid;                 /* an exec changes it to the process's id */
    cpu_registers_t registers; /* where the program is; not always where the thread goes on */
    bool in_syscall;
    bool executed; /* it is at the first instruction of a new program */
    int signal;    /* one that it was about to take, and takes when it is released */
};

/* Asks the thread to stop. Sets errno on failure: EPERM if it has a tracer, or is ending. */
bool stop_request(struct stop *stop, pid_t tid);

enum stop_flags {
    /* The calling thread has no other child or tracee. Only then can a thread be followed whose id
     * an exec changes; without this flag, use STOP_POLL if that may happen. */
    STOP_ONLY_TRACEE = 1,
    STOP_POLL = 2 /* do not block */
};

enum stop_state {
    STOP_HELD,
    STOP_PENDING, /* only with STOP_POLL */
    STOP_GONE     /* the thread is ending, and needs no release */
};

/* A thread stops only once it has a processor and is out of any uninterruptible sleep. A process's
 * first thread that was already ending is reported only when all the others have ended too. */
enum stop_state stop_wait(struct stop *stop, enum stop_flags flags);
void stop_release(const struct stop *stop);

/* A traced thread that has ended stays a zombie until its tracer has waited for it, as this does.
 * The status of calltime's own child is left for the recorder. */
void stop_pass_on_exit(pid_t tid);

/*
 * For a caller that stops threads by its own means: mends the registers of a thread in a ptrace
 * stop. Returns whether they changed, and so must be stored.
 */
bool stop_mend(pid_t tid, cpu_registers_t *registers);
