/* The two sides of a clone, fork or vfork. */
#pragma once

#include "agent/agent.h"

bool clone_is_syscall(uint32_t number);
/* Unless `measure` is set, the parent's record may be in mid-update, and the child gets none. */
void clone_before(struct thread *parent, struct registers *registers, bool measure);
/* In both the parent and the child. Signals stay blocked until the caller sets the mask of the
 * note. */
struct clone_note clone_after(struct registers *registers);
