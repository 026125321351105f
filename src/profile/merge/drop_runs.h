/* Takes runs out of a merged profile. */
#pragma once

#include "profile/profile.h"

/*
 * Removes the runs that `kept` does not mark, with their processes, threads and call trees. At
 * least one must be kept. What the profile holds for each function and not for each run cannot be
 * divided, so it is left out for the functions that ran in a removed run, and a note says so.
 */
void drop_runs(struct profile *profile, const bool *kept);
