/* Puts a profile together from the results and the catalog. */
#pragma once

#include "record/collect/results.h"

/* With the lock held. The run is taken to end at `end_ns`. */
struct profile *assembly_profile(struct recording *recording, struct results *results,
                                 uint64_t end_ns);
