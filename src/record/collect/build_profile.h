/* Puts a profile together from the results and the catalog. */
#pragma once

#include "record/collect/results.h"

/* It takes the contexts and histograms out of the results, so it can be called only once on them.
 * The run is taken to end at `end_ns`. */
struct profile *build_profile(struct results *results, const struct module_table *modules,
                              uint64_t end_ns);
