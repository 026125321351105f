/*
 * What turns the agents' shared memory into a profile. A thread is harvested once, when it ends:
 * its record is copied and checked (thread_snapshot), its times are estimated, and its tree is
 * added to the results. build_profile then puts the results and the catalog together.
 */
#pragma once

#include "record/collect/results.h"
#include "record/collect/sampled_paths.h"
#include "record/collect/thread_snapshot.h"
#include "record/state/tasks.h"
#include "sample/source.h"

struct collection {
    struct run *run;
    struct task_table *tasks;
    struct module_table *modules;

    /* It owns the rest. */
    struct catalog *catalog;
    size_t warm_bytes;                        /* of the heap: see harvest.c */
    guint reported_entries, reported_modules; /* of the catalog: see first_calls.h */
    struct results *results;
    struct sample_source *source;       /* of instruction pointers, or NULL */
    bool source_stops;                  /* it is the one of sample/stops.h */
    struct sample_source *stack_source; /* a second one from perf, once stacks are wanted */
    struct sampled_paths *paths;
    enum sample_coverage coverage;
    GHashTable *sampled_threads; /* thread id -> struct thread_record */
    bool may_be_launcher;        /* the command is a script, and no runtime has started yet */

    /* See harvest.h. */
    GThreadPool *workers;  /* once there has been work for them */
    unsigned with_workers; /* threads that are not in the results yet */
    GCond harvested;
};

struct collection *collection_new(struct run *run, struct task_table *tasks,
                                  struct module_table *modules);
void collection_free(struct collection *collection);
/* Copies what a thread has measured. Its samples must not be changing. */
struct thread_snapshot *collection_read_thread(struct collection *collection,
                                               const struct thread_record *thread, uint64_t end_ns,
                                               enum snapshot_purpose purpose);
/* The same for a thread that is no longer sampled. It takes the run's lock, for moments. */
struct thread_snapshot *collection_read_ended_thread(struct collection *collection,
                                                     const struct thread_record *thread);
