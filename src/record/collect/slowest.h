/* The slowest calls of each function, over all the threads that have been harvested. */
#pragma once

#include "record/waits/table.h"

struct slowest *slowest_new(void);
void slowest_free(struct slowest *slowest);
void slowest_add_all(struct slowest *slowest, const struct slowest *others);
/* The thread's nodes must have their contexts. The run began at `origin_ns`. */
void slowest_add_thread(struct slowest *slowest, const struct thread_snapshot *snapshot,
                        uint64_t origin_ns);
/* For a profile that has the same contexts. */
void slowest_add_to_profile(const struct slowest *slowest, struct profile *profile);
/* Adds the waits of those calls, once their lengths are final. `named` is from wait_rows_add. */
void slowest_add_waits(const struct slowest *slowest, struct profile *profile,
                       const struct wait_table *table, const GArray *named);
