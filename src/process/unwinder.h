/* Walks the stacks of stopped threads with libdw, from their modules' .eh_frame. */
#pragma once

#include "process/tracee.h"

struct stack_frame {
    uint64_t pc;
    uint64_t return_slot; /* where its return address is; 0 if that is not known */
    bool interrupted;     /* `pc` is the next instruction to run, not a return address */
};

/* Reads the unwind tables of a process's modules. It may be made before the process is stopped. */
struct unwinder *unwinder_new(pid_t pid);
/* A stopped thread's struct stack_frame, innermost first, as far as the tables lead. */
GArray *unwinder_stack(struct unwinder *unwinder, struct tracee *tracee);
void unwinder_free(struct unwinder *unwinder);
