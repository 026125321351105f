/*
 * A module's stubs, as they lie in the program:
 *
 *   +-------------------+-------------------------------+-----------------+---------+
 *   | struct stub_table | hooks and moved instructions, | clones of small | origins |
 *   |                   | in the order of the module    | functions       |         |
 *   +-------------------+-------------------------------+-----------------+---------+
 *
 * The origins say what each byte stands for. The recorder uses them to place samples and the
 * threads that it attaches to, and the agent to show a signal handler the program's own address.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "segment/offsets.h"

struct stub_table {
    uint64_t hooks[HOOK_COUNT];
    uint64_t base;          /* of the module's code; origins are relative to it */
    uint32_t origins;       /* their offset */
    uint32_t origin_count;  /* they are sorted by `offset` */
    uint32_t ordered_count; /* this many, all before the clones, are also sorted by `start` */
    uint32_t unused;
};

/*
 * The stubs from `offset` on copy `size` bytes at `start`. With a size of 0 they are calltime's
 * own, and come before the instruction at `start`.
 */
struct origin {
    uint32_t offset, start;
    uint32_t size : 24;
    uint32_t template : 8; /* the processor's enum template_id, or 0 */
};

/* The last of the origins whose 32-bit field, `field` bytes in, is at most `key`; or NULL. */
static inline const struct origin *origins_last(const struct origin *origins, size_t count,
                                                size_t field, uint64_t key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (*(const uint32_t *)((const char *)&origins[middle] + field) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &origins[low - 1] : NULL;
}

static inline const struct origin *origins_at(const struct origin *origins, size_t count,
                                              uint64_t offset)
{
    return origins_last(origins, count, offsetof(struct origin, offset), offset);
}

/* The place in the module that an offset stands for. An instruction that grew when it moved has an
 * origin to itself. */
static inline uint32_t origin_place(const struct origin *origin, uint64_t offset)
{
    return origin->start + (offset - origin->offset < origin->size ? offset - origin->offset : 0);
}

/* The offset of the copy of a place that an origin covers. */
static inline uint32_t origin_offset(const struct origin *origin, uint64_t place)
{
    return origin->offset + (uint32_t)(place - origin->start);
}

/* The origin that copies the instruction at a place in the module, or NULL if that did not move. */
static inline const struct origin *origins_copy_of(const struct origin *ordered, size_t count,
                                                   uint64_t place)
{
    const struct origin *origin =
        origins_last(ordered, count, offsetof(struct origin, start), place);
    while (origin && !origin->size)
        origin = origin == ordered ? NULL : origin - 1;
    return origin && place - origin->start < origin->size ? origin : NULL;
}

enum {
    MAX_STUB_AREAS = 1024
};

/* In the agent's memory. The agent adds the files that it maps, and the recorder does the rest. */
struct stub_areas {
    uint64_t count;
    struct stub_area {
        uint64_t start, end;
    } areas[MAX_STUB_AREAS];
};
