/*
 * Where a method's instructions go once probes are inserted:
 *
 *   delegation             only in a class loader's loadClass: see probe_call.h
 *   enter
 *   ...original code, with `leave` before each return and `caught` at the start of each handler,
 *      and with the `enter` and `leave` of an intrinsic around each instruction that calls one...
 *   leave; athrow          a handler for everything, last in the table
 *
 * Whatever pointed at an instruction (a branch, a range, a frame) now points at the probes before
 * it. Only the method's `enter` is passed over, so that a loop back to the start is not a call.
 *
 * A leaf (leaf.h) has only a `count` in the place of its `enter`, and so has the call of an
 * intrinsic that is a leaf. A method that is not measured itself still counts the intrinsics that
 * it calls. It has nothing to close their calls after an exception, so it treats them all as
 * leaves. The call of an intrinsic that a class may override has a conditional count
 * (probe_call.h).
 */
#pragma once

#include "runtimes/java/classfile/probe_call.h"

/* What is to be inserted in a method. */
struct probe_plan {
    uint32_t id;                  /* 0 if the method is not measured itself */
    const struct callee *callees; /* one for each of the class's constants, or NULL */
    bool delegates;
    bool is_leaf;
};

struct placement {
    bool is_start;  /* of an instruction, or else the end of the code */
    uint32_t label; /* the new offset */
    struct callee callee;
    enum probe callee_probe; /* the one before the call */
    bool catches, leaves;
    uint8_t size_before; /* of the probes between the label and the instruction */
};

static inline bool placement_leaves_callee(const struct placement *placement)
{
    return placement->callee.id && placement->callee_probe == PROBE_ENTER;
}

struct layout {
    struct probe_plan plan;
    uint32_t old_size;
    uint32_t new_size;
    struct placement *placements; /* by old offset, up to and including old_size */
    /* The added handler covers from here up to itself, at layout_label(old_size). */
    uint32_t guarded_from;
    bool guarded;
    uint8_t added_stack;
    bool invalid; /* something pointed outside the code, or into an instruction */
};

struct handler {
    uint16_t start, end, target, type;
};

struct handler layout_read_handler(struct reader *table);

/* Whether the code has an instruction that calls one of these. */
bool layout_calls_any(const struct class_file *file, struct span code,
                      const struct callee *callees);

/* Whether or not it succeeds, the layout must be released. */
bool layout_plan(struct layout *layout, const struct class_file *file,
                 const struct class_method *method, struct probe_plan plan);
void layout_release(struct layout *layout);

uint32_t layout_label(struct layout *layout, uint32_t old_offset);
/* The new offset of the instruction itself, after any probe. */
uint32_t layout_instruction(struct layout *layout, uint32_t old_offset);
