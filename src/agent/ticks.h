/* Samples of the instruction pointer, and of user against system time, at the kernel's ticks. */
#pragma once

#include "agent/agent.h"

/* Once for each program. */
void ticks_install(void);
void ticks_start(struct thread *thread);
void ticks_stop(struct thread *thread);

/* The program's own action for the signal is kept aside, and run for signals that are not ticks. */
void ticks_before_sigaction(struct thread *thread, struct registers *registers);
void ticks_after_sigaction(struct thread *thread, struct registers *registers);
