/*
 * Holds all the threads of a process at once, each at a place that the caller finds safe. A thread
 * that stops anywhere else is let go for a moment and stopped again. If that takes too long, all
 * are let go and the whole is tried again later, so that no single pause is long.
 */
#pragma once

#include "process/tracee.h"

struct freeze_pause {
    int64_t since_us;
    int64_t longest_ns;
};

/*
 * Returns struct tracee for each thread, all stopped at places that are `safe`. Otherwise NULL,
 * with errno EBUSY if some thread never came to one.
 */
GArray *freeze_process(pid_t pid, bool (*safe)(struct tracee *tracee, void *self), void *self,
                       struct freeze_pause *pause);
/* Whether it is just about to make one of the system calls that have hooks on both sides. */
bool freeze_nears_watched_syscall(const struct tracee *tracee, int memory);
bool freeze_is_syscall(int memory, uint64_t address);
bool freeze_follows_syscall(const struct tracee *tracee, int memory);
/* Lets them go, and frees the array. */
void freeze_end(GArray *tracees, struct freeze_pause *pause);

#define freeze_thread_at(tracees, i) (&g_array_index(tracees, struct tracee, i))
