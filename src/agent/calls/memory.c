#include "agent/calls/memory.h"

#include "segment/blocks.h"

enum {
    FIRST_ARENA_CLASS = 13,
    LAST_ARENA_CLASS = 18,
    CACHE_LINE = 64
};

/* Blocks grow up from the segment's header, and stacks down from this offset. */
static uint64_t stacks_end(void)
{
    uint64_t start = (uint64_t)agent.segment;
    return ((start + agent.settings.blocks_end) & -(uint64_t)FRAMES_BOUNDARY) - start;
}

/* Returns what `*side` was before, or UINT64_MAX if the two sides would meet. */
static uint64_t advance(uint64_t *side, const uint64_t *other_side, size_t size)
{
    uint64_t before = __atomic_fetch_add(side, size, __ATOMIC_SEQ_CST);
    uint64_t other = __atomic_load_n(other_side, __ATOMIC_SEQ_CST), end = stacks_end();
    if (before <= end && other <= end && before + other + size <= end)
        return before;
    agent_report_loss(LOSS_MEMORY);
    return UINT64_MAX;
}

static void *take_fresh(size_t size)
{
    uint64_t start = advance(&agent.segment->used, &agent.segment->stacks_used, size);
    return start == UINT64_MAX ? NULL : agent_at((uint32_t)start);
}

static void chain(struct block **blocks, struct block *block, unsigned size_class)
{
    block->size_class = size_class;
    block->older = *blocks;
    publish(*blocks, block);
}

char *memory_take_stacks(struct block **blocks)
{
    struct block *block = block_take_free(agent.segment, BLOCK_STACKS);
    uint64_t used =
        block ? 0 : advance(&agent.segment->stacks_used, &agent.segment->used, FRAMES_BOUNDARY);
    if (used == UINT64_MAX)
        return NULL;
    block = block ?: agent_at((uint32_t)(stacks_end() - used - FRAMES_BOUNDARY));
    chain(blocks, block, BLOCK_STACKS);
    return (char *)block + FRAMES_BOUNDARY;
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
    if (start && size_class > BLOCK_FIRST_CLASS + 2 && size_class < LAST_ARENA_CLASS)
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
    chain(blocks, block, size_class);
    return (char *)block + BLOCK_HEADER;
}

void *memory_take(struct thread *thread, size_t size)
{
    size = (size + 15) & ~(size_t)15;
    if (size > (size_t)(thread->arena_end - thread->arena)) {
        if (thread->arena_class < LAST_ARENA_CLASS)
            thread->arena_class = thread->arena_class ? thread->arena_class + 1 : FIRST_ARENA_CLASS;
        size_t bytes = (size_t)1 << thread->arena_class;
        if (size > bytes / 2)
            return memory_take_block(&thread->blocks, size);
        char *arena = memory_take_block(&thread->blocks, bytes);
        if (!arena)
            return NULL;
        if (thread->arena_class == LAST_ARENA_CLASS && !agent.confined)
            system_call(SYS_madvise, page_start((uintptr_t)arena), bytes, MADV_POPULATE_WRITE);
        thread->arena = arena;
        thread->arena_end = arena + bytes;
    }
    thread->arena += size;
    return thread->arena - size;
}
