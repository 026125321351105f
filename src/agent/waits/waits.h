/* Records what threads wait for, as segment/waits.h describes. */
#pragma once

#include "agent/agent.h"

/* Once for an agent. Nothing is recorded where an observer takes the place of the profile. */
void waits_start(void);
/* For any hooked system call. Together they take about 50 ns where it does not block. */
void waits_before_syscall(struct thread *thread, const struct registers *registers);
void waits_after_syscall(struct thread *thread, const struct registers *registers);
/* For a thread that is older than the agent. After an attach `resume_frame` is not NULL, since the
 * thread may be in a system call, and past its first hook. */
void waits_adopt_thread(struct thread *thread, const uint64_t *resume_frame);
/* For a thread that is taken out of its wait to start an adapter, until it is adopted again. The
 * adapter's system calls are not the program's, whose wait goes on. */
void waits_hold(struct thread *thread);
/* See `await_lock` in segment/adapter.h. */
void waits_await_lock(const char *name);
