/* Learns a process's seccomp filters, and passes them on to its agent: see segment/sandbox.h. */
#pragma once

#include "record/state/exec_state.h"
#include "segment/sandbox.h"

/* A copy of the filters that the agent knows of, to be freed; or NULL if it has none. */
struct sandbox *confinement_from_agent(const struct exec_state *exec, pid_t tid);
/* Asks the kernel, stopping threads for a moment. `*sandbox` is NULL if there are none. */
bool confinement_from_kernel(pid_t pid, struct sandbox **sandbox, GError **error);
/* For an agent that has not started. */
void confinement_give(const struct exec_state *exec, pid_t tid, const struct sandbox *sandbox);

/* Why the agent cannot be put in, or with `to_detach` taken out again; or NULL. To be freed. */
char *confinement_obstacle(const struct sandbox *sandbox, bool to_detach);
