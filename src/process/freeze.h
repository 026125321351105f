/* Holding all the threads of a process at once. */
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
