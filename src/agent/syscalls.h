/* The hooks around the system calls of WATCHED_SYSCALLS. */
#pragma once

#include "agent/agent.h"

void syscalls_before(struct registers *registers);
void syscalls_after(struct registers *registers);
