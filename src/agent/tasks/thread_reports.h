/* What a runtime adapter tells of its threads. See struct agent_api. */
#pragma once

#include "segment/lines.h"

void thread_reports_name(int32_t tid, const char *name);
void thread_reports_frames(int32_t tid, const struct interpreter_frames *frames);
void thread_reports_deadlock(int32_t tid, int32_t owner, const char *lock);
