/*
 * Takes the cost of untimed callees out of the slowest calls. A slow call is unlike its function's
 * others: it sleeps, say, where those make many tiny calls. So the function's average cost would be
 * far off, and each is charged for the contexts in which polls found it running.
 */
#pragma once

#include "estimate/thread_data.h"

/* The cost of a node's untimed calls. */
static inline double slow_costs_of_stubs(const struct snapshot_node *node)
{
    return node->calls
               ? node->cost_ns * (double)(node->calls - node->timed_calls) / (double)node->calls
               : 0;
}

/* Corrects the snapshot's slow calls, and leaves each there once. For each function, the result has
 * an array of the lengths of those, or NULL. The caller frees it, but not the arrays. */
GArray **slow_costs_remove(struct thread_snapshot *snapshot);
/* Scales a function's inclusive histogram, but puts those calls in with their own lengths, and
 * frees their array. The factor is for the whole. Returns the one that the other calls got. */
double slow_costs_scale(GArray *lengths, struct profile_histogram *histogram, double factor);
