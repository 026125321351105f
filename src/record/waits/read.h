/* Copies a thread's waits out of shared memory. As in thread_snapshot.h, all is checked. */
#pragma once

#include "record/state/exec_state.h"
#include "record/waits/found.h"

struct wait_source {
    const struct thread_record *thread;
    /* The catalog's index for the agent's number of a function, or PROFILE_NONE. */
    uint32_t (*find_function)(void *self, uint32_t id);
    void *self;
    uint64_t end_ns; /* of a wait that has not ended */
    uint64_t max_ns; /* a longer time is taken as damage */
};

/* Sets the snapshot's `waits`, less those of the thread's baseline, and each node's `waited_ns`. */
void waits_read(const struct wait_source *source, struct thread_snapshot *snapshot);
