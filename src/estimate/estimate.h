/* Turns a thread's spans and samples into exclusive times without calltime's cost. */
#pragma once

#include "estimate/thread_data.h"

/* Returns the cost that was taken out. `whole_run` is whether its calls were seen from their start.
 */
double estimate_times(struct thread_snapshot *snapshot, bool whole_run);
