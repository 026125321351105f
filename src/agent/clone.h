/* The two sides of a clone, fork or vfork. */
#pragma once

#include "agent/agent.h"

void clone_before(struct thread *parent, struct registers *registers);
/* Returns false if the system call was some other one. It may be the child that calls. */
bool clone_after(struct registers *registers);
