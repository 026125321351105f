/* What a runtime's adapter has told of a thread, whether from that thread or from another. */
#pragma once

#include "record/state/exec_state.h"

/* Its newest name in its language, or else the kernel's. The caller frees it. */
char *thread_reports_name(const struct thread_record *thread);
/* Its `root` is 0 if the adapter has not told. */
struct interpreter_frames thread_reports_frames(const struct thread_record *thread);
/* The owner of the lock that a deadlocked thread waits for, with the lock's name; or 0. */
pid_t thread_reports_deadlock(const struct thread_record *thread, struct thread_name *lock);
