/*
 * Adds a thread's tree to the contexts of the results. Each node becomes a context. Past
 * --context-limit, a node stands for a pair of caller and callee, and its time goes to the stacks
 * in which it was sampled.
 */
#pragma once

#include "record/collect/results.h"

/* Adds a thread's row, its contexts and its histograms. `overhead_ns` is from estimate_times. */
void contexts_add_thread(struct results *results, const struct thread_record *thread,
                         struct thread_snapshot *snapshot, double overhead_ns);
