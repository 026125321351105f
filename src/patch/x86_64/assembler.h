/* Appends calltime's own instruction sequences to a draft's stubs. See segment/hooks.h. */
#pragma once

#include "patch/tables.h"

#define ENTER_SIZE     11
#define HOOK_JUMP_SIZE 6

#define ASSEMBLE(draft, ...)                                                                       \
    assembler_bytes(draft, (const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__})

uint32_t assembler_offset(const struct draft *draft);
void assembler_bytes(struct draft *draft, const uint8_t *bytes, size_t size);
void assembler_int32(struct draft *draft, uint32_t value);
/* What is written next needs completing when the plan is linked. */
void assembler_fix_next(struct draft *draft, enum fixup_kind kind);
/* The four bytes from `offset` on become the distance from `end` to another offset in the stubs. */
void assembler_set_distance(struct draft *draft, uint32_t offset, uint32_t end, uint32_t target);
/* The same for a target in the module, given from the plan's base. */
void assembler_set_module_distance(struct draft *draft, uint32_t offset, uint32_t end,
                                   uint32_t target);

void assembler_hook_table(struct draft *draft);
/* With HOOK_ENTER or HOOK_ENTER_BEGUN. */
void assembler_enter(struct draft *draft, uint32_t function, enum hook hook);
void assembler_return(struct draft *draft);
void assembler_event(struct draft *draft, enum hook_event event, uint32_t argument);
/* Adds one to a counter, or %rcx for the rounds of a string instruction. */
void assembler_count(struct draft *draft, uint32_t counter, bool rounds, bool keep_flags);
/* Pushes an address in the module as a `call` just before it would. */
void assembler_return_address(struct draft *draft, uint32_t place);
