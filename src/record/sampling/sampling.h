/*
 * `record --sample`: a recording that changes no code and puts no agent in the program.
 *
 * CPU time is sampled with perf_event_open where that may see the kernel too, and otherwise by
 * stopping threads with ptrace. Python and Ruby are always stopped, since their frames are in the
 * heap. A thread of this module's own drains the samples, walks their stacks, and polls for blocked
 * threads. The rest of the recorder keeps the schedule and makes profiles that hold only the run,
 * which this module fills in.
 */
#pragma once

#include <signal.h>

#include "record/state/run.h"

/* Whether to sample although --sample was not given. So it is for a Go program, whose threads the
 * agent would not even see. */
bool sampling_is_all_that_can_be_done(const struct record_options *options);
/* Starts the program or attaches. */
struct sampling *sampling_start(struct run *run, const sigset_t *signal_mask, GError **error);
/* Is called after each poll of the schedule. It notices the end of --delay, and fills in the
 * profile of an --interval and that of --duration, after which it stops. Either may be NULL. */
void sampling_keep_schedule(struct sampling *sampling, struct profile *interim,
                            struct profile *last);
/* Afterwards the program is on its own. It may be called again. */
void sampling_stop(struct sampling *sampling);
/* Adds what has been sampled so far. */
void sampling_fill(struct sampling *sampling, struct profile *profile);
void sampling_free(struct sampling *sampling);
