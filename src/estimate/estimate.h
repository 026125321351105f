/*
 * Turns a thread's counts, spans and samples into exclusive times without calltime's cost. It is
 * pure: it knows no process and no clock, and the same input always gives the same times.
 */
#pragma once

#include "estimate/thread_data.h"

/* Returns the cost that was taken out. */
double estimate_times(struct thread_snapshot *snapshot);
