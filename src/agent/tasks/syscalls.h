/* The hooks around the system calls of WATCHED_SYSCALLS. The record must be busy. */
#pragma once

#include "agent/agent.h"

void syscalls_before(struct thread *thread, struct registers *registers);
void syscalls_after(struct thread *thread, struct registers *registers);
/* In a handler that interrupted the agent, where only what keeps the program safe is done. */
void syscalls_before_in_handler(struct thread *thread, struct registers *registers);
