/* The agent's side of observer.h, for the events that are not calls. */
#pragma once

#include "agent/agent.h"
#include "agent/observer.h"

/* NULL if there is none with this name. */
const struct observer *observe_find(const char *name);
/* The record must be busy. */
void observe_probe(struct thread *thread, uint32_t argument, const struct registers *registers);
/* Likewise. On either side of a system call. */
void observe_syscall(struct thread *thread, const struct registers *registers);

/* These mark the calling thread's record as busy themselves. */
void observe_clone(const struct clone_note *note, const struct registers *registers);
void observe_exec_return(void);
void observe_signal_return(void);
