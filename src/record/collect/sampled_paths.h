/*
 * Stacks for code whose calls are not counted: a JIT compiler's, or what --skip leaves out.
 *
 * Samples of the instruction pointer give such code a flat node below its counted caller. Once a
 * process has spent some time there, its samples bring their stacks too. A *path* is the part of
 * such a stack that lies below the counted caller. After the estimate, each flat node's time is
 * divided among its paths.
 */
#pragma once

#include "estimate/thread_data.h"
#include "record/collect/catalog.h"
#include "sample/source.h"

enum {
    SAMPLED_PATHS_RATE = 1000,
    SAMPLED_PATHS_STACK_BYTES = 32 << 10
};

struct sampled_paths *sampled_paths_new(struct catalog *catalog, bool native);
void sampled_paths_free(struct sampled_paths *paths);

/* Notes the path of a sample that has a stack. `flat` has the node and the function that the sample
 * was given without it. */
void sampled_paths_add(struct sampled_paths *paths, struct thread_record *thread,
                       const struct sample *sample, struct uncounted_samples flat);
void sampled_paths_forget_process(struct sampled_paths *paths,
                                  const struct process_record *process);

/* Moves the time of the snapshot's flat nodes to new nodes along the thread's paths. */
void sampled_paths_apply(const struct thread_record *thread, struct thread_snapshot *snapshot);
