/* The two sides of a clone, fork or vfork. */
#pragma once

#include "agent/agent.h"

void births_before(struct thread *parent, struct registers *registers);
/* Returns false if the system call was some other one. It may be the child that calls. */
bool births_after(struct registers *registers);
