/* The agent's side of observer.h, for the events that are not calls. */
#pragma once

#include "agent/agent.h"
#include "agent/observer.h"

/* NULL if there is none with this name. */
const struct observer *observe_find(const char *name);
/* The record must be busy. */
void observe_probe(struct thread *thread, uint32_t argument, const struct registers *registers);
