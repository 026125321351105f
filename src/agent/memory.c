#include "agent/memory.h"

#include "arch/guest.h"
#include "segment/blocks.h"

enum {
    FIRST_ARENA_CLASS = 13,
    LAST_ARENA_CLASS = 18,
    CACHE_LINE = 64
};

static void *take_fresh(size_t size)
{
    uint64_t start = __atomic_fetch_add(&agent.segment->used, size, __ATOMIC_RELAXED);
    if (start > agent.settings.blocks_end || size > agent.settings.blocks_end - start) {
        agent_report_loss(LOSS_MEMORY);
        return NULL;
    }
    return memory_at((uint32_t)start);
}

void *memory_take_for_good(size_t size)
{
    return take_fresh((size + 15) & ~(size_t)15);
}

static struct block *take_fresh_block(unsigned size_class)
{
    uintptr_t start = (uintptr_t)take_fresh(block_bytes(size_class) + CACHE_LINE);
    /* Faulting pages in together costs half as much. Larger blocks are tables, which fill slowly.
     */
    if (start && size_class > BLOCK_FIRST_CLASS + 2 && size_class <= LAST_ARENA_CLASS &&
        !agent.confined)
        system_call(SYS_madvise, page_start(start), (size_t)1 << size_class, MADV_POPULATE_WRITE);
    return start ? (struct block *)((start + CACHE_LINE - 1) & -(uintptr_t)CACHE_LINE) : NULL;
}

void *memory_take_block(struct block **blocks, size_t size)
{
    unsigned size_class = BLOCK_FIRST_CLASS;
    while (size_class < BLOCK_CLASSES - 1 && (size_t)1 << size_class < size)
        size_class++;

    struct block *block = block_take_free(agent.segment, size_class);
    if (block)
        memset((char *)block + BLOCK_HEADER, 0, (size_t)1 << size_class);
    else if (!(block = take_fresh_block(size_class)))
        return NULL;
    block->size_class = size_class;
    block->older = *blocks;
    publish(*blocks, block);
    return (char *)block + BLOCK_HEADER;
}

void *memory_take(struct lane *lane, size_t size)
{
    size = (size + 15) & ~(size_t)15;
    if (size > (size_t)(lane->arena_end - lane->arena)) {
        if (lane->arena_class < LAST_ARENA_CLASS)
            lane->arena_class = lane->arena_class ? lane->arena_class + 1 : FIRST_ARENA_CLASS;
        size_t bytes = (size_t)1 << lane->arena_class;
        if (size > bytes / 2)
            return memory_take_block(&lane->blocks, size);
        char *arena = memory_take_block(&lane->blocks, bytes);
        if (!arena)
            return NULL;
        lane->arena = arena;
        lane->arena_end = arena + bytes;
    }
    lane->arena += size;
    return lane->arena - size;
}
