/* Brings a thread's histograms into line with its estimated times. */
#pragma once

#include "estimate/groups.h"

void latencies_reconcile(struct thread_snapshot *snapshot, const struct groups *groups);
