/* The first guess at each node's CPU time, from spans, counts, polls and calibrated costs. */
#pragma once

#include "estimate/estimator.h"

/* Divides each group's CPU time between its nodes' `cpu_ns` and its row's overhead. A node's
 * `cost_ns` becomes its claim to that overhead. */
void guess_times(struct estimator *e);
