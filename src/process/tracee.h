/*
 * A thread under ptrace. calltime holds one only for moments: across an exec, and to attach or
 * detach. At every step the thread is left so that it runs on unharmed if calltime dies there.
 *
 * To make it run a system call, we save its registers on its own stack and point it at a gadget
 * that makes the call and then pops them. So it finds its way back even if we are gone by then.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "arch/cpu.h"
#include "process/remote.h"
#include "segment/segment.h"

struct tracee {
    struct remote remote; /* first, so that one converts to the other */
    /* Where the thread goes on. An interrupted system call is set to run again. */
    cpu_registers_t registers;
    uint64_t gadget;             /* where its system calls are made, or 0 */
    int64_t interrupted_syscall; /* the number of the one that is to run again, or -1 */
    bool is_suspended;           /* by SIGSTOP or the like, so it will not run when it is let go */
};

/* All calls on one tracee must come from one thread. Sets errno on failure. */
bool tracee_seize(struct tracee *tracee, pid_t tid);
bool tracee_interrupt(struct tracee *tracee);
/* After tracee_interrupt. False if the thread has gone. */
bool tracee_await_stop(struct tracee *tracee);

/* Lets it run, even if it is suspended, and stops it again. False if the thread has gone. */
bool tracee_run_briefly(struct tracee *tracee, unsigned microseconds);
/* Sets the filters that its system calls must pass. If they forbid restart_syscall, an interrupted
 * call starts afresh instead. */
void tracee_confine(struct tracee *tracee, const struct sandbox *sandbox);
/* Where it is in the program's own code. Returns false if those are not its `registers`, because it
 * is finishing a transfer: see process/remainder.h. */
bool tracee_program_registers(const struct tracee *tracee, cpu_registers_t *registers);

enum tracee_exec {
    TRACEE_EXECUTED,
    TRACEE_NOT_YET,
    TRACEE_GONE
};

/* Does not block. After an exec the thread is stopped at the new program's first instruction. */
enum tracee_exec tracee_poll_exec(struct tracee *tracee);

/* Lets `remote` run system calls, until tracee_end_syscalls. On failure it sets errno, and
 * `failure`, unless that is NULL, names the step. */
bool tracee_begin_syscalls(struct tracee *tracee, const char **failure);
void tracee_end_syscalls(struct tracee *tracee);
/* An address on the thread's stack that holds these bytes for the next system call. */
uint64_t tracee_scratch(struct tracee *tracee, const void *bytes, size_t size);

/* Makes the thread, when let go, run the agent's start with these arguments and then go on. */
bool tracee_send_to_agent(struct tracee *tracee, uint64_t entry, uint64_t thread_record,
                          struct start start);
/* Stores `registers` in the thread. */
bool tracee_store_registers(struct tracee *tracee);
void tracee_release(struct tracee *tracee);
