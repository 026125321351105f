/*
 * Checked access to a segment, the memory that an agent shares with calltime. The program can write
 * anything there, so each pointer and offset from it is checked before it is followed. A bad one
 * gives NULL and marks the segment as damaged.
 */
#pragma once

#include "segment/segment.h"

struct segment_reader {
    struct segment *segment;         /* where it is mapped here */
    uint64_t address;                /* where it is mapped in the program */
    const struct settings *settings; /* our own copy, which has the segment's size */
    bool damaged;
};

void *segment_at_offset(struct segment_reader *reader, uint64_t offset, size_t size);
/* Translates one of the program's pointers. NULL gives NULL, and is no damage. */
void *segment_at(struct segment_reader *reader, const void *pointer, size_t size);
#define segment_follow(reader, pointer)                                                            \
    ((__typeof__(pointer))segment_at(reader, pointer, sizeof *(pointer)))

/* Reads a field that another thread may be writing, exactly once. */
#define segment_load(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
