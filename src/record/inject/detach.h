/* Puts a process back as it was. */
#pragma once

#include "record/state/tasks.h"

/* It needs the run's lock, and the server stopped. Returns the pause in nanoseconds. */
uint64_t detach_process(struct task_table *tasks, struct process_record *process);
