/* Running system calls in a process that goes on running, on a thread that is stopped for each. */
#pragma once

#include "process/tracee.h"

/* Both stop a thread, given by its id or as any of a process's. They set errno on failure. */
bool remote_syscall_stop(pid_t tid, const struct sandbox *sandbox, struct tracee *tracee);
bool remote_syscall_stop_any(pid_t pid, const struct sandbox *sandbox, struct tracee *tracee);
/* `memory` and `sandbox` stay the caller's. */
struct remote remote_syscall_target(pid_t pid, int memory, const struct sandbox *sandbox);
