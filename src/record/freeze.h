/* Holding all the threads of a process at once. */
#pragma once

#include "record/tracee.h"

/* Returns struct tracee for each thread, all stopped; NULL with errno set if one cannot be held. */
GArray *freeze_process(pid_t pid);
/* Lets each thread that is not `safe` run a moment more, until all are. False if one never is. */
bool freeze_settle(pid_t pid, GArray *tracees, bool (*safe)(struct tracee *tracee, void *self),
                   void *self);
/* Whether it is just about to make one of the system calls that have hooks on both sides. */
bool freeze_nears_watched_syscall(const struct tracee *tracee, int memory);
bool freeze_follows_syscall(const struct tracee *tracee, int memory);
/* Lets them go, and frees the array. */
void freeze_end(GArray *tracees);

#define freeze_thread_at(tracees, i) (&g_array_index(tracees, struct tracee, i))

struct freeze_frame {
    uint64_t pc;
    uint64_t return_slot; /* where its return address is; 0 if that is not known */
    bool interrupted;     /* `pc` is the next instruction to run, not a return address */
};

/* Reads the unwind tables of a process's modules. It may be made before the process is stopped. */
struct unwinder *freeze_new_unwinder(pid_t pid);
/* A stopped thread's struct freeze_frame, innermost first, as far as the tables lead. */
GArray *freeze_stack(struct unwinder *unwinder, pid_t tid);
void freeze_free_unwinder(struct unwinder *unwinder);
