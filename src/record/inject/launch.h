/* Starting the program. */
#pragma once

#include "record/recording.h"

/* On success the program runs with the agent in it. On failure it has not run at all. */
bool launch_program(struct recording *recording, GError **error);
/* Whether executing the file would change the process's user, group or capabilities. */
bool launch_gains_privileges(const char *path);
/* What the user can do about ptrace having failed with `code`. The caller frees it. */
char *launch_ptrace_advice(pid_t pid, int code);
