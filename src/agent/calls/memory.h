/* Shared memory for the agent. It comes zeroed, and NULL means that the segment is full. */
#pragma once

#include "agent/agent.h"

/* Never given back. */
void *memory_take_for_good(size_t size);
/* A block of at least `size` bytes, chained to `*blocks` for the recorder to recycle. */
void *memory_take_block(struct block **blocks, size_t size);
/* A block for a thread's stacks, which is not zeroed. Returns its end, a FRAMES_BOUNDARY. */
char *memory_take_stacks(struct block **blocks);
/* From the thread's arena, aligned to 16. */
void *memory_take(struct thread *thread, size_t size);
