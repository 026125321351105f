/*
 * For an observer that wants only long calls, at no cost for the others. It hears nothing when a
 * call is opened. Once one has turned out long, all the open calls are *announced*, with the times
 * at which they began, and the end of each call that has been announced is reported too.
 *
 * A frame does not keep the CPU clock. So the open calls are also announced before the thread's
 * time off the processor grows, while that is still what it was when they began.
 */
#pragma once

#include "agent/agent.h"
#include "agent/observer.h"

void announce_open_calls(struct thread *thread);
/* For the innermost call, which has just been resumed. */
void announce_resumed(struct thread *thread);
/* For the innermost call, whose clock has just stopped. It says nothing of one that is short. */
void announce_end(struct thread *thread, enum announcement_kind kind, struct last_latency latency);
