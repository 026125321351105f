/*
 * How a stub calls the agent. x86_64/templates.inc has the stubs, and agent/x86_64/hooks.S answers.
 *
 *   HOOK_ENTER, HOOK_RETURN   At a function's first instruction and at its return, when the stub
 *                             cannot do the work itself. They change only the arithmetic flags.
 *   HOOK_EVENT                Anywhere. It keeps every register and the red zone.
 *   HOOK_SERVICE              The same, for system calls and probes. These may run the program's
 *                             own code or end the thread, so they stay on the program's stack.
 *                             The hooks above run on a stack of the agent's.
 *   HOOK_AFTER_SYSCALL        The same, but a new thread may arrive with its parent's record.
 *   HOOK_SIGNAL_RETURN        As a handler returns that was shown the program's own address for
 *                             one in the stubs: see agent/tasks/signals.c.
 *
 * A `call` or `syscall` stays where it is, unless a hook beside it can be placed in no other way.
 * The copy of a call then pushes the original return address.
 */
#pragma once

#include <stdint.h>

#include "arch/abi.h"
#include "arch/guest.h"
#include "segment/offsets.h"

enum hook_event {
    EVENT_ENTER, /* HOOK_ENTER where flags or the red zone are live; the argument is the function */
    EVENT_RETURN, /* just before a `ret`, likewise; the argument is its offset in the function */
    /* Just before a function that loaded the stack pointer from elsewhere leaves (longjmp, the
     * unwinder, a context switch). The argument is a set of enum jump_flag. */
    EVENT_JUMP,
    /* On both sides of a `syscall` whose number is watched or unknown. The first sees the number
     * and the arguments in place. */
    EVENT_BEFORE_SYSCALL,
    EVENT_AFTER_SYSCALL,
    EVENT_PROBE, /* before an instruction that the recorder asked for; the argument is its own */
};

enum jump_flag {
    JUMP_BY_RETURN = 1, /* it leaves by `ret`, so the stack has one word still to pop */
    JUMP_SAVES_STACK =
        2, /* it also copied the old stack pointer, with no frame pointer: a switch */
};

/* The system calls that make, replace, end or confine a thread, set up its signals or its shadow
 * stack, lock all of its memory, or trace another. */
#define WATCHED_SYSCALLS                                                                           \
    ARCH_FORK_CALLS ARCH_VFORK_CALLS ARCH_THREAD_CALLS SYS_clone, SYS_clone3, SYS_execve,          \
        SYS_execveat, SYS_exit, SYS_exit_group, SYS_rt_sigaction, SYS_sigaltstack, SYS_prctl,      \
        SYS_seccomp, SYS_mlockall, SYS_ptrace

/* A function's number, as stubs hold it. Zero means "not measured". The low bits are serial. */
#define FUNCTION_SERIAL_MASK   0x0fffffffu
#define FUNCTION_WRAPS_SYSCALL 0x10000000u /* it is short and holds a `syscall` */
#define FUNCTION_MAY_BLOCK     0x20000000u /* it holds a `syscall`, or an adapter said so */
#define FUNCTION_DEFINED       0x40000000u /* named by a runtime adapter, not by a plan */
#define FUNCTION_WATCHED       0x80000000u /* --watch has chosen it */
