/*
 * The stacks of an interpreter's frames, read while a thread stands still and numbered, so that a
 * sample can carry one as a single word. Any thread may call these functions.
 */
#pragma once

#include "stacks/runtimes/reader.h"

/* The reader stays the caller's. */
struct captures *captures_new(struct reader *reader);
void captures_free(struct captures *captures);
/* Returns 0 if the thread has no such frames. */
uint64_t captures_take(struct captures *captures, pid_t tid, uint64_t sp);
/* Appends struct named_frame, innermost first. */
void captures_frames(struct captures *captures, uint64_t number, GArray *frames);
void captures_forget_thread(struct captures *captures, pid_t tid);
