/*
 * Holds all the threads of a process at once, each at a place that the caller finds safe. A thread
 * that stops anywhere else is let go for a moment and stopped again. If that takes too long, all
 * are let go and the whole is tried again later, so that no single pause is long.
 *
 * A thread that is suspended, as by SIGSTOP, would stay where it is. So it is run under ptrace for
 * those moments, and is suspended again when it is let go.
 */
#pragma once

#include "process/tracee.h"

struct freeze {
    pid_t pid;
    const struct sandbox *sandbox; /* or NULL */
    bool (*is_safe)(struct tracee *tracee, void *self);
    void *self;
    int64_t since_us;
    int64_t longest_ns; /* of its pauses so far */
};

/*
 * Returns struct tracee for each thread, all stopped at places that are safe. Otherwise NULL,
 * with errno EBUSY if some thread never came to one.
 */
GArray *freeze_begin(struct freeze *freeze);
/* Whether it is just about to make one of the system calls that have hooks on both sides. */
bool freeze_nears_watched_syscall(const struct tracee *tracee, int memory);
bool freeze_is_syscall(int memory, uint64_t address);
bool freeze_follows_syscall(const struct tracee *tracee, int memory);
/* Lets them go, and frees the array. */
void freeze_end(struct freeze *freeze, GArray *tracees);

#define freeze_thread_at(tracees, i) (&g_array_index(tracees, struct tracee, i))
