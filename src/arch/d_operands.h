/*
 * What D scripts need to know of the processor: its registers, and where a probe's arguments are.
 * Each processor's folder implements this in three files:
 *
 *   guest_d_registers.c   reads registers. It is part of the agent, and of the command too.
 *   d_operands.c          decodes the operands of USDT notes. It is part of the command.
 *   d_registers.d         names the subscripts of uregs[] for scripts.
 *
 * A register's number is its subscript in uregs[]. It means nothing outside these files.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct registers;

enum {
    D_NO_REGISTER = UINT8_MAX
};

/*
 * Where one argument of a probe is. Its value is the sum
 *
 *     displacement + (base >> shift) + index * scale
 *
 * or, with `in_memory`, what the program has at that address.
 */
struct d_operand {
    int64_t displacement;
    int8_t size;         /* in bytes; negative if the value is signed */
    uint8_t base, index; /* registers, or D_NO_REGISTER */
    uint8_t scale, shift;
    uint8_t in_memory;
};

/*
 * `pc` is the address of the probe's instruction. Without `registers`, all others read as 0.
 * Returns false if no register has this number.
 */
bool d_register_read(const struct registers *registers, uint64_t pc, uint64_t number,
                     uint64_t *value);
bool d_register_is_stack_pointer(unsigned number);
/* At a function's first instruction, the address of an integer argument that is on the stack. */
uint64_t d_stack_argument_address(const struct registers *registers, unsigned index);

/* Gives the address of a symbol in the process, or returns false. */
typedef bool d_symbol_lookup(const char *name, const void *self, uint64_t *address);

/*
 * Decodes what follows the @ of a USDT note's argument, which is in the assembler's syntax. It may
 * change `text`, and leaves the operand's size alone.
 */
bool d_operand_parse(char *text, d_symbol_lookup *lookup, const void *self,
                     struct d_operand *operand);
