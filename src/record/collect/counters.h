/* With --instructions, each thread counts basic blocks in a slot of its own. */
#pragma once

#include "record/state/exec_state.h"

/* Adds a thread's counters to its modules'. */
void counters_add(struct exec_state *exec, const struct thread *thread);
/* Takes them off again: what was counted before --delay ran out, or for an interim profile. */
void counters_subtract(struct exec_state *exec, const struct thread *thread);
void counters_free_slot(struct exec_state *exec, const struct thread *thread);
