/* Stands in for the recorder's polls when those come late, as segment/looks.h describes. */
#pragma once

#include "agent/agent.h"

/* Both are for a span that has just ended, and is in the thread's clocks by now. */
bool looks_are_missing(struct thread *thread, uint64_t start_ns);
void looks_log(struct thread *thread, uint64_t start_ns, uint64_t off_cpu_ns);
