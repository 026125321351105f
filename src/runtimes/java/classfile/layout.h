/*
 * Where a method's instructions go once probes are inserted:
 *
 *   enter
 *   ...original code, with `leave` before each return and `caught` at the start of each catch...
 *   leave; athrow          a handler for everything, last in the table
 *
 * Whatever pointed at an instruction (a branch, a range, a frame) now points at the probe before
 * it. Only `enter` is passed over, so that a loop back to the start is not a call.
 */
#pragma once

#include "runtimes/java/classfile/probe_call.h"

struct placement {
    uint32_t label; /* the new offset; 0 if no instruction starts here */
    bool has_probe;
    uint8_t probe;
};

struct layout {
    uint32_t old_size;
    uint32_t new_size;
    struct placement *placements; /* by old offset, up to and including old_size */
    /* The added handler covers from here up to itself, at layout_label(old_size). */
    uint32_t guarded_from;
    bool guarded;
    bool invalid; /* something pointed outside the code, or into an instruction */
};

struct handler {
    uint16_t start, end, target, type;
};

struct handler layout_read_handler(struct reader *table);

/* Whether or not it succeeds, the layout must be released. */
bool layout_plan(struct layout *layout, const struct class_file *file,
                 const struct class_method *method);
void layout_release(struct layout *layout);

uint32_t layout_label(struct layout *layout, uint32_t old_offset);
/* The new offset of the instruction itself, after any probe. */
uint32_t layout_instruction(struct layout *layout, uint32_t old_offset);
