/* Starts a runtime's adapter in a program that only computes or waits, and so reaches no trigger.
 */
#pragma once

#include "record/recording.h"

/* Returns once the adapter has started, or within a fifth of a second. */
void nudge_adapter(struct process_record *process);
