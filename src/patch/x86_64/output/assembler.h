/* Appends to a draft's stubs, and notes what each byte stands for. See segment/stubs.h. */
#pragma once

#include "patch/tables.h"
#include "segment/x86_64/templates.h"

uint32_t assembler_offset(const struct draft *draft);
void assembler_bytes(struct draft *draft, const uint8_t *bytes, size_t size);
/* Pads so that what comes `ahead` bytes later begins a multiple of `alignment`. */
void assembler_align(struct draft *draft, unsigned alignment, unsigned ahead);

/* What is written next copies `size` bytes at a place, or is calltime's own if that is 0. */
void assembler_origin(struct draft *draft, uint32_t at, uint32_t size, bool verbatim);

/* Where a template's entry, its HOLE_TARGET and its HOLE_ORDINARY have come to lie in the stubs. */
struct placed_template {
    uint32_t entry, target, ordinary;
};

/* Appends a template that comes before the instruction `at`. `value` fills its 32-bit holes. */
struct placed_template assembler_template(struct draft *draft, unsigned id, uint32_t at,
                                          uint32_t value, enum hook_event event);
/* Appends a jump, as part of what came before. Returns the offset of its distance. */
uint32_t assembler_jump(struct draft *draft);

/* The four bytes from `offset` on, which end an instruction, lead to another offset in the stubs.
 * Nothing is done if `offset` is NONE. */
void assembler_aim(struct draft *draft, uint32_t offset, uint32_t target);
/* They become the distance from `end` to a target in the module, given from the plan's base. */
void assembler_set_module_distance(struct draft *draft, uint32_t offset, uint32_t end,
                                   uint32_t target);
