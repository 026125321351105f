/*
 * Starts a runtime's adapter in a program that only computes or waits, and so reaches no trigger.
 * Threads are stopped one at a time, and one that is where dlopen is safe is sent to the agent.
 */
#pragma once

#include "record/state/exec_state.h"

/* Returns once the adapter has started, or within a fifth of a second. It takes the run's lock. */
void force_start_adapter(struct process_record *process);
