/* What one call has waited for: a table, as in call_parts.h, from the offset of a wait's record to
 * the time of its waits. */
#pragma once

#include "estimate/thread_data.h"
#include "process/segment_reader.h"

/* Copies the waits that a thread has ended since it had ended `*count` and up to a moment, oldest
 * first, and returns how many there are. If the agent no longer has them all, those that it has
 * stand for the rest. */
size_t call_waits_read(const struct segment_reader *reader, const struct thread *thread,
                       uint64_t *count, uint64_t until_ns, struct recent_wait waits[RECENT_WAITS]);
/* Sets the call's `waits` and `waited_ns`. The table may be NULL. */
void call_waits_summarize(GHashTable *waits, const struct segment_reader *reader,
                          struct snapshot_call *call);
/* The `waits` of one of the agent's slowest calls, as far as the agent has kept them. */
GArray *call_waits_of_timed(const struct slow_call *call, const struct segment_reader *reader);
