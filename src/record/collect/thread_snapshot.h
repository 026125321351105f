/*
 * The reader of a thread's record in shared memory. The thread may still be running, or may have
 * written over the record, so every pointer, count and list is checked as it is copied. What fails
 * a check is left out, and marks the segment as damaged. The reader needs no process: all that it
 * knows is in a struct thread_source.
 */
#pragma once

#include "estimate/thread_data.h"
#include "process/segment_reader.h"

struct thread_source {
    struct segment_reader *segment;
    const struct thread *shared; /* as it is mapped here */

    /* Given a function's `id`, fills in `function` and `runtime_costs`. Returns
     * false if there is no such function. */
    bool (*describe)(void *self, struct snapshot_function *function);
    void *self;

    GHashTable *node_polls; /* address of a node -> struct node_polls; or NULL */
    uint64_t top_node;      /* the address of the innermost open call's, or 0 */
    struct cpu_reading outside;
    const struct thread_snapshot *baseline; /* or NULL */
    struct call_costs native_costs, managed_costs, resume_costs;
    uint64_t measured_from_ns;
    uint64_t max_ns; /* a longer time is taken as damage */
};

enum snapshot_purpose {
    SNAPSHOT_FINAL,    /* open calls end at `end_ns`, and the thread's baseline is taken off */
    SNAPSHOT_BASELINE, /* open calls are left to end later */
};

/* Whether a thread has at least so many nodes. */
bool thread_snapshot_has_nodes(struct segment_reader *segment, const struct thread *shared,
                               size_t count);
struct thread_snapshot *thread_snapshot_read(const struct thread_source *thread, uint64_t end_ns,
                                             enum snapshot_purpose purpose);
