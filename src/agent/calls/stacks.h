/* Jumps within a machine stack and between stacks. */
#pragma once

#include "agent/agent.h"

/* Closes the calls whose frames are gone now that the stack pointer is `sp`. */
void stacks_unwind(struct thread *thread, uint64_t sp);
/* Follows an EVENT_JUMP. */
void stacks_jump(struct thread *thread, uint64_t sp, unsigned flags);
/* Whether a jump to `sp` takes the thread out of a handler that interrupted the agent. */
bool stacks_leaves_handler(const struct thread *thread, uint64_t sp);
/* See switch_stack in segment/adapter.h. */
void stacks_switch(struct thread *thread, uint64_t from, uint64_t to);
/* Opens the calls of one thread on another, uncounted: a forked child has its parent's stack. */
void stacks_copy(struct thread *to, const struct thread *from);
