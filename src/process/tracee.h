/*
 * A thread under ptrace. calltime holds one only for moments: across an exec, and to attach or
 * detach. At every step the thread is left so that it runs on unharmed if calltime dies there.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/user.h>

#include "process/remote.h"
#include "segment/segment.h"

struct tracee {
    struct remote remote; /* first, so that one converts to the other */
    /* Where the thread goes on. An interrupted system call is set to run again. */
    struct user_regs_struct registers;
    uint64_t gadget; /* where its system calls are made, or 0 */
};

/* All calls on one tracee must come from one thread. Sets errno on failure. */
bool tracee_seize(struct tracee *tracee, pid_t tid);
bool tracee_interrupt(struct tracee *tracee);
/* After tracee_interrupt. False if the thread has gone. */
bool tracee_await_stop(struct tracee *tracee);

enum tracee_exec {
    TRACEE_EXECUTED,
    TRACEE_NOT_YET,
    TRACEE_GONE
};

/* Does not block. After an exec the thread is stopped at the new program's first instruction. */
enum tracee_exec tracee_poll_exec(struct tracee *tracee);

/* Lets `remote` run system calls, until tracee_end_syscalls. */
bool tracee_begin_syscalls(struct tracee *tracee, GError **error);
void tracee_end_syscalls(struct tracee *tracee);
/* An address on the thread's stack that holds these bytes for the next system call. */
uint64_t tracee_scratch(struct tracee *tracee, const void *bytes, size_t size);

/* Makes the thread, when let go, run the agent's start with these arguments and then go on. */
bool tracee_send_to_agent(struct tracee *tracee, uint64_t entry, uint64_t gs, struct start start);
/* Stores `registers` in the thread. */
bool tracee_store_registers(struct tracee *tracee);
void tracee_release(struct tracee *tracee);
