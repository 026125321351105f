/*
 * How a stub calls the agent. The planner writes these sequences; the agent's hooks.S answers them.
 *
 * Every stub area begins with a table of HOOK_COUNT addresses, filled in when the plan is linked.
 *
 *   HOOK_ENTER    push $function            At a function's first instruction. Clobbers only the
 *                 call *enter(%rip)         arithmetic flags and the stack below %rsp.
 *
 *   HOOK_RETURN   jmp *return(%rip)         In place of a plain `ret`. Clobbers the same.
 *
 *   HOOK_EVENT    lea -128(%rsp), %rsp      Anywhere. Keeps every register, the flags and the red
 *                 push $argument            zone, and is about ten times slower.
 *                 push $event
 *                 call *event(%rip)
 *                 lea 144(%rsp), %rsp
 *
 * A leaf does the first steps of HOOK_ENTER inline: it saves %rax and %rcx where the hook would,
 * and loads and marks `current`. Given a shortcut it then sets IN_LEAF_BIT, which its `ret` clears,
 * and takes no frame. Otherwise it calls HOOK_ENTER_BEGUN, and its `ret` goes to HOOK_RETURN.
 *
 * `call` and `syscall` instructions always run at their original addresses.
 */
#pragma once

#include <stdint.h>
#include <sys/syscall.h>

#include "arch/guest.h"

enum hook {
    HOOK_ENTER,
    HOOK_RETURN,
    HOOK_EVENT,
    HOOK_ENTER_BEGUN,
    HOOK_COUNT,
};

enum hook_event {
    EVENT_ENTER, /* HOOK_ENTER where flags or the red zone are live; the argument is the function */
    EVENT_RETURN, /* just before a `ret`, likewise; the argument is its offset in the function */
    /* Just before a function that loaded %rsp from elsewhere leaves (longjmp, the unwinder, a
     * context switch). The argument is a set of enum jump_flag. */
    EVENT_JUMP,
    /* On both sides of a `syscall` whose number is watched or unknown. Nothing but moves between
     * registers and of constants may separate the first from the instruction, and the first
     * sees the number and arguments in place. */
    EVENT_BEFORE_SYSCALL,
    EVENT_AFTER_SYSCALL,
    EVENT_PROBE, /* before an instruction that the recorder asked for; the argument is its own */
};

enum jump_flag {
    JUMP_BY_RETURN = 1,   /* it leaves by `ret`, so %rsp has one word still to pop */
    JUMP_SAVES_STACK = 2, /* it also copied the old %rsp and keeps no frame pointer: a switch */
};

/* The system calls that make, replace, end or confine a thread, or that set up its signals. */
#define WATCHED_SYSCALLS                                                                           \
    SYS_clone, SYS_clone3, SYS_fork, SYS_vfork, SYS_execve, SYS_execveat, SYS_exit,                \
        SYS_exit_group, SYS_rt_sigaction, SYS_sigaltstack, SYS_prctl, SYS_seccomp

/*
 * A function's number, as stubs push it. Zero means "not measured". The low bits are serial,
 * because they index tables of callees.
 */
#define FUNCTION_SERIAL_MASK  0x1fffffffu
#define FUNCTION_ALWAYS_TIMED 0x20000000u /* it holds a `syscall`, so any call may block */
#define FUNCTION_DEFINED      0x40000000u /* named by a runtime adapter, not by a plan */
