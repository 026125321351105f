/*
 * Finds the threads that only idle, such as a runtime's housekeepers, a pool's spare workers and a
 * parent that waits for its children. Their wall time would otherwise lead every table.
 */
#pragma once

#include "profile/profile.h"

typedef struct idle {
    bool *busy;      /* for each thread, whether it counts: the `threads` that metrics_new takes */
    int64_t count;   /* of the threads that do not */
    int64_t wall_ns; /* their time */
} idle_t;

/* At least one thread of each run is always busy. */
struct idle *idle_find(const struct profile *profile);
/*
 * For a summary of a large profile: one with a single tree for its busy threads and another for the
 * rest (see scope_join_threads). Threads and processes often do alike, so it is far smaller.
 * Returns NULL where that would gain little, or would lose the threads of a deadlock or of several
 * runs.
 */
struct profile *idle_condense(const struct profile *profile);
void idle_free(struct idle *idle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(idle_t, idle_free)
