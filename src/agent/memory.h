/* Shared memory for the agent. All of it comes zeroed; NULL means that the segment is full. */
#pragma once

#include "agent/agent.h"

/* Never given back. */
void *memory_take_for_good(size_t size);
/* A block of at least `size` bytes, chained to `*blocks` for the collector to recycle. */
void *memory_take_block(struct block **blocks, size_t size);
/* From the lane's arena, aligned to 16. */
void *memory_take(struct lane *lane, size_t size);

static inline uint32_t memory_offset(const void *address)
{
    return (uint32_t)((const char *)address - (const char *)agent.segment);
}

static inline void *memory_at(uint32_t offset)
{
    return (char *)agent.segment + offset;
}
