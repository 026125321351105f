/* The two sides of a clone, fork or vfork. */
#pragma once

#include "agent/agent.h"

bool clone_is_syscall(uint32_t number);
/* Unless `measure` is set, the parent's record may be in mid-update, and the child gets none. */
void clone_before(struct thread *parent, struct registers *registers, bool measure);
/* hooks.S calls this in both the parent and the child, with no record marked as busy. */
void clone_after(struct registers *registers);
