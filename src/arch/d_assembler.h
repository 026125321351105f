/*
 * Writes the machine code of D clauses. Each processor's folder implements this in d_assembler.c.
 *
 * The code is for a small abstract machine with three 64-bit registers: `base`, which is the
 * function's one argument, an accumulator, and `pointer`. A call overwrites the last two. The code
 * may be moved to any address, and touches no vector register.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum d_asm_register {
    D_ASM_BASE,
    D_ASM_POINTER
};

/* A comparison gives 0 or 1. */
enum d_asm_operation {
    D_ASM_ADD,
    D_ASM_SUBTRACT,
    D_ASM_MULTIPLY,
    D_ASM_AND,
    D_ASM_OR,
    D_ASM_XOR,
    D_ASM_EQUAL,
    D_ASM_NOT_EQUAL,
    D_ASM_LESS,
    D_ASM_LESS_OR_EQUAL,
    D_ASM_BELOW, /* these two are unsigned */
    D_ASM_BELOW_OR_EQUAL,
};

/* Each of these appends to `code`. */

/* Begins a function of the C calling convention, and returns the offset of its entry. */
guint d_asm_function(GByteArray *code);
void d_asm_return(GByteArray *code, uint32_t result);

/* These set the accumulator. */
void d_asm_constant(GByteArray *code, int32_t value);
void d_asm_add(GByteArray *code, int32_t value);
void d_asm_extend(GByteArray *code, unsigned bits, bool is_signed);
void d_asm_load(GByteArray *code, enum d_asm_register from, int32_t offset);
/* Its right operand is the word at base + offset. */
void d_asm_operate(GByteArray *code, enum d_asm_operation operation, int32_t offset);

void d_asm_store(GByteArray *code, enum d_asm_register to, int32_t offset);
/* pointer = the word at base + offset */
void d_asm_point(GByteArray *code, int32_t offset);
/* pointer += 8 * accumulator */
void d_asm_index(GByteArray *code);

/*
 * Calls the function whose address is at pointer + offset, with `base` and `argument`. That returns
 * a bool. If it is true, the function that began at `entry` returns `result`.
 */
void d_asm_call(GByteArray *code, int32_t offset, uint64_t argument, guint entry, uint32_t result);

/* Each jump leads forwards. It returns a mark for d_asm_land(), which makes it lead to the end. */
guint d_asm_jump(GByteArray *code);
/* If the accumulator is below the limit as an unsigned number, or with `is_below` false if not. */
guint d_asm_jump_if(GByteArray *code, bool is_below, int32_t limit);
void d_asm_land(GByteArray *code, guint mark);
