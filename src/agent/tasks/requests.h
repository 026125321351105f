/* Asking the recorder for something, and waiting. If it has died, the program goes on without. */
#pragma once

#include "agent/agent.h"

/* Returns whether it was answered. */
bool requests_ask(struct thread *thread, enum request_kind kind, uint64_t first, uint64_t second);
/* These two ask for new modules to be patched. */
void requests_ask_at_start(struct thread *thread);
void requests_ask_for_loader(struct thread *thread);
bool requests_heard_from_loader(void);

/* For other waits on the recorder: call it after each sleep of `slept_ms`. */
struct patience {
    uint32_t heartbeat;
    uint32_t silent_ms;
};

bool requests_recorder_lives(struct patience *patience, uint32_t slept_ms);
