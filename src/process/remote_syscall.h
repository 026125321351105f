/* Running system calls in a process that goes on running, on a thread that is stopped for each. */
#pragma once

#include "process/tracee.h"

/* Stops one of its threads. Sets errno on failure. */
bool remote_syscall_stop_thread(pid_t pid, struct tracee *tracee);
/* `memory` stays the caller's. */
struct remote remote_syscall_target(pid_t pid, int memory);
