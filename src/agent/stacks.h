/* Jumps within a machine stack and between stacks. */
#pragma once

#include "agent/agent.h"

/* Closes the calls whose frames are gone now that the stack pointer is `sp`. */
void stacks_unwind(struct lane *lane, uint64_t sp);
/* Follows an EVENT_JUMP. Returns the lane that is claimed afterwards. */
struct lane *stacks_jump(struct lane *lane, uint64_t sp, unsigned flags);
/* See switch_stack in segment/adapter.h. */
void stacks_switch(struct lane *lane, uint64_t from, uint64_t to);
/* Opens the calls of one lane on another, uncounted: a forked child has its parent's stack. */
void stacks_copy(struct lane *to, const struct lane *from);
