/*
 * Puts the agent into a program. The agent is a flat, position-independent blob inside calltime. It
 * is copied into anonymous memory and relocated from outside, so the program's loader never sees
 * it.
 */
#pragma once

#include "process/tracee.h"
#include "record/state/exec_state.h"

const struct agent_header *agent_blob_header(void);
uint64_t agent_blob_size(void);

/* Maps the agent and a segment into the tracee's process, which is left able to run system calls.
 * It takes the run's lock. */
struct exec_state *agent_blob_inject(struct run *run, struct tracee *tracee, bool attaching,
                                     GError **error);
/* Makes the tracee start the agent when it is let go. */
bool agent_blob_start_thread(const struct exec_state *exec, struct tracee *tracee,
                             struct start start);
