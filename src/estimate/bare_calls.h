/*
 * The processor makes a call and its return while it waits for the loads of the callee's stub, and
 * samples give that time to the stub. So a function that does little but call would get next to
 * nothing. But no caller can be quicker than its calls, which gives its samples a floor.
 */
#pragma once

#include "estimate/thread_data.h"

/* Moves samples from the stubs of callees to callers that are below their floor. `sample_ns` is the
 * CPU time that one sample stands for. */
void bare_calls_restore(struct thread_snapshot *snapshot, double sample_ns);
