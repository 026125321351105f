/* Finds one thread's long calls by polling, and where each spent its time. */
#pragma once

#include "estimate/thread_data.h"
#include "process/segment_reader.h"

/* `process` may be NULL. */
struct long_calls *long_calls_new(const struct segment_reader *reader, const struct thread *thread,
                                  const struct process *process, const struct clock_scale *clock);
void long_calls_free(struct long_calls *calls);
/* Forgets all that has been found. */
void long_calls_reset(struct long_calls *calls);
void long_calls_look(struct long_calls *calls);
/* A sample of the instruction pointer, in the function with this index in the catalog. */
void long_calls_add_sample(struct long_calls *calls, uint64_t monotonic_ns, uint32_t function);
/* Adds what has been found to a snapshot, with the calls that are open taken to end at `end_ns`. */
void long_calls_read(struct long_calls *calls, struct thread_snapshot *snapshot, uint64_t end_ns);
