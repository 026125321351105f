/*
 * `record --sample`: a recording that changes no code and puts no agent in the program.
 *
 * CPU time is sampled with perf_event_open where that may see the kernel too, and otherwise by
 * stopping threads with ptrace. Python and Ruby are always stopped, since their frames are in the
 * heap. A *round* drains the samples, walks their stacks, and polls for blocked threads. It follows
 * each round of stops, on the same thread, and without those a thread of this module's own makes
 * it. The rest of the recorder keeps the schedule and makes the profiles, which this module fills
 * in.
 *
 * The default mode hands over the programs in which it could count nothing, and goes on beside.
 */
#pragma once

#include <signal.h>

#include "record/state/run.h"

/* Whether to sample although --sample was not given. So it is for a Go program. */
bool sampling_is_all_that_can_be_done(const struct record_options *options);
/* Starts the program or attaches. */
struct sampling *sampling_start(struct run *run, const sigset_t *signal_mask, GError **error);
/* Follows sampling_start, once calltime has started its one other child, the `helper`. */
void sampling_adopt_orphans(struct sampling *sampling, pid_t helper);
/* In the default mode: samples a process and its later descendants if it is written in Go, whose
 * threads the agent would not even see. Returns whether it is being sampled. `*sampling` is made
 * when it is first needed. It needs the run's lock. */
bool sampling_take_over(struct sampling **sampling, struct run *run, pid_t pid);
/* For --wait: makes the processes that are being sampled part of the program. Returns whether there
 * are any. */
bool sampling_extend_program(struct sampling *sampling);
/* Is called after each poll of the schedule. It notices the end of --delay, and fills in the
 * profile of an --interval and that of --duration, after which it stops. Either may be NULL. */
void sampling_keep_schedule(struct sampling *sampling, struct profile *interim,
                            struct profile *last);
/* Afterwards the program is on its own. It may be called again. */
void sampling_stop(struct sampling *sampling);
/* Adds what has been sampled so far. */
void sampling_fill(struct sampling *sampling, struct profile *profile);
void sampling_free(struct sampling *sampling);
