/* Does the work of mlockall(MCL_CURRENT) for a program's own memory, and leaves calltime's out. */
#pragma once

#include "process/remote.h"
#include "record/state/exec_state.h"

/* Returns false, with nothing locked, if the program may not lock so much. */
bool lock_memory(const struct process_record *process, struct remote *remote, uint64_t flags);
