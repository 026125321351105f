/* The agent's side of observer.h: hands events to the recording's observer. */
#pragma once

#include "agent/agent.h"
#include "agent/observer.h"

/* NULL if there is none with this id. */
const struct observer *observe_find(uint32_t id);

void observe_call(struct lane *lane, observer_call *operation, uint32_t function,
                  const struct registers *registers);
void observe_probe(uint32_t argument, const struct registers *registers);
void observe_tick(uint64_t address, bool in_kernel);
void observe_thread_end(struct lane *lane);
