/*
 * The time for which the calls of a generator, a coroutine or a fiber were suspended.
 *
 * Each call that was open gets the whole of it, in the node that it is resumed in. So this time is
 * inclusive, but only up to the outermost call that was suspended: the event loop above has none.
 * Under recursion it goes to the outermost call alone.
 */
#pragma once

#include "agent/agent.h"

/* The innermost call, a managed one, has just been resumed after `ns`. It stands for `weight`. */
void suspensions_add(struct thread *thread, uint64_t ns, uint32_t weight);
/* The innermost call is FRAME_RESUMED and has returned. Its lifetime is the time from its entry to
 * now. */
void suspensions_add_lifetime(struct thread *thread, struct last_latency call,
                              uint64_t suspended_ns);
