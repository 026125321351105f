/* The slowest calls of each function, over all the threads that have been harvested. */
#pragma once

#include "estimate/thread_data.h"

struct slowest *slowest_new(void);
void slowest_free(struct slowest *slowest);
void slowest_add_all(struct slowest *slowest, const struct slowest *others);
/* The thread's nodes must have their contexts. The run began at `origin_ns`. */
void slowest_add_thread(struct slowest *slowest, const struct thread_snapshot *snapshot,
                        uint64_t origin_ns);
/* For a profile that has the same contexts. */
void slowest_add_to_profile(const struct slowest *slowest, struct profile *profile);
