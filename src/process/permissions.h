/* What the kernel lets calltime trace, and what to tell the user when it refuses. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether executing the file would change the process's user, group or capabilities. */
bool permissions_exec_gains_privileges(const char *path);
/* What the user can do about ptrace having failed with `code`. The caller frees it. */
char *permissions_ptrace_advice(pid_t pid, int code);
