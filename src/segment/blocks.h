/* The free lists of blocks. The agent takes from them and the recorder gives back, with no lock.
 */
#pragma once

#include "segment/segment.h"

static inline uint64_t block_bytes(unsigned size_class)
{
    return size_class == BLOCK_STACKS ? FRAMES_BOUNDARY
                                      : BLOCK_HEADER + ((uint64_t)1 << size_class);
}

static inline uint64_t block_list_head(uint64_t previous, uint32_t offset)
{
    return ((previous >> 32) + 1) << 32 | offset;
}

static inline void block_give_back(struct segment *segment, struct block *block,
                                   unsigned size_class)
{
    uint64_t *list = &segment->free_blocks[size_class];
    uint64_t head = __atomic_load_n(list, __ATOMIC_RELAXED);
    uint32_t offset = (uint32_t)((char *)block - (char *)segment);
    do {
        block->next_free = (uint32_t)head;
    } while (!__atomic_compare_exchange_n(list, &head, block_list_head(head, offset), true,
                                          __ATOMIC_RELEASE, __ATOMIC_RELAXED));
}

static inline struct block *block_take_free(struct segment *segment, unsigned size_class)
{
    uint64_t *list = &segment->free_blocks[size_class];
    uint64_t head = __atomic_load_n(list, __ATOMIC_ACQUIRE);
    while ((uint32_t)head) {
        struct block *block = (struct block *)((char *)segment + (uint32_t)head);
        if (__atomic_compare_exchange_n(list, &head, block_list_head(head, block->next_free), true,
                                        __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE))
            return block;
    }
    return NULL;
}
