/* Ticks of each thread's CPU clock, for an observer that asks for them. */
#pragma once

#include <signal.h>

#include "agent/agent.h"

/* Once for each program, with the handler that takes signals. */
void ticks_install(void (*handler)(void));
void ticks_start(struct thread *thread);
void ticks_stop(struct thread *thread);
/* For the length of a system call. Ticks that are not paused are left alone by ticks_resume. */
void ticks_pause(struct thread *thread);
void ticks_resume(struct thread *thread);
/* Before a seccomp filter that forbids taking or ending them. */
void ticks_stop_in_all_threads(void);
/* In the child, which has none of the timers. */
void ticks_after_fork(void);

/* For a TICK_SIGNAL, which may also be the program's own. */
bool ticks_is_ours(const siginfo_t *info);
/* The record must be marked as busy. */
void ticks_take(struct thread *thread, const siginfo_t *info, const ucontext_t *context);
/* What the program wants done for its own, or 0. */
uint64_t ticks_program_handler(void);

/* The program's own action for the signal is kept aside. False if the call was left as it is. */
bool ticks_before_sigaction(struct thread *thread, struct registers *registers);
