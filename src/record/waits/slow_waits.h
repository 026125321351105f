/* The waits inside slow calls. Each is kept by its key until the profile's waits have names. */
#pragma once

#include "record/waits/table.h"

/* The waits of one of a snapshot's calls, whose nodes must have their contexts. `records` is from
 * found_waits_by_record. */
GArray *slow_waits_of(const struct thread_snapshot *snapshot, GHashTable *records,
                      const struct snapshot_call *call);
/* Adds those to the parts of a profile's slow call. `named` is from wait_rows_add. */
void slow_waits_add(struct profile *profile, uint32_t call, const GArray *waits,
                    const struct wait_table *table, const GArray *named);
