/* Puts a process back as it was. */
#pragma once

#include "record/recording.h"

/* With the lock held, and no request being served. Returns the pause in nanoseconds. */
uint64_t detach_process(struct process_record *process);
