/* With --instructions, each thread counts basic blocks in a slot of its own. */
#pragma once

#include "record/recording.h"

/* Adds a thread's counters to its modules'. */
void counters_add(struct image *image, const struct thread *thread);
/* Takes them off again: what was counted before --delay ran out, or for a snapshot. */
void counters_subtract(struct image *image, const struct thread *thread);
void counters_free_slot(struct image *image, const struct thread *thread);
