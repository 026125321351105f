/*
 * A version manager's shim, or a script such as mvn, runs a shell and dozens of small programs
 * before it becomes Ruby, Java or Python. Their rows would bury the program's methods, so they are
 * left out.
 */
#pragma once

#include "record/collect/collection.h"

/* Call it for each new exec state, before that is added to the task table. */
void launcher_notice_exec(struct collection *collection, const struct exec_state *exec, pid_t pid);
