/* Reading the record of a running thread. What is read may be stale, which is no sign of damage. */
#pragma once

#include "process/segment_reader.h"

/* The difference, or 0: a count that was read a moment later may seem to have gone backwards. */
static inline uint64_t less(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* NULL if the address is not one of the segment's. */
static inline const void *peek_at(const struct segment_reader *reader, uint64_t address,
                                  size_t size)
{
    uint64_t offset = address - reader->address;
    return offset % 16 == 0 && offset < reader->settings->blocks_end - size
               ? (const char *)reader->segment + offset
               : NULL;
}

/* The address of a frame's node. */
static inline uint64_t peek_node_of(const struct segment_reader *reader, const struct frame *frame)
{
    const struct edge *row =
        frame_is_full(frame) ? NULL : peek_at(reader, (uint64_t)frame->row, sizeof *row);
    return reader->address + (row ? row->node : frame->node);
}

/* NULL for the offset 0. */
static inline const struct node *peek_node(const struct segment_reader *reader, uint32_t offset)
{
    return offset ? peek_at(reader, reader->address + offset, sizeof(struct node)) : NULL;
}
