/*
 * What D scripts need to know of the processor: its registers, and where a probe's arguments are.
 * Each processor's folder implements this in three files:
 *
 *   guest_d_registers.c   reads registers. It is part of the agent, and of the command too.
 *   d_operands.c          knows the syntax of USDT notes, DWARF's numbers and the calling
 *                         convention. It is part of the command.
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
    int8_t size;         /* in bytes; negative if it is signed, and 0 if it cannot be located */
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

/* Returns false for a register that a probe cannot read. */
bool d_register_from_dwarf(uint64_t dwarf_number, uint8_t *number);

enum {
    D_ABI_DESCRIBED_BYTES = 16
};

/* What the calling convention needs to know of a parameter or a result. */
struct d_abi_value {
    uint64_t size;
    uint16_t
        integer_bytes; /* a bit for each of the first bytes that is in an integer or a pointer */
};

static inline void d_abi_value_add_integer(struct d_abi_value *value, uint64_t offset,
                                           uint64_t size)
{
    for (uint64_t at = offset; at < D_ABI_DESCRIBED_BYTES && at - offset < size; at++)
        value->integer_bytes |= 1 << at;
}

/* What the parameters of a call have taken so far. */
struct d_abi_call {
    unsigned integers, floats;
    uint64_t stack_bytes;
};

struct d_abi_call d_abi_call_begin(const struct d_abi_value *result);
/* Where the next parameter is at the function's entry. If it is wider than a word, its size is 0.
 */
struct d_operand d_abi_call_next(struct d_abi_call *call, const struct d_abi_value *parameter);
/* The same for the result, at the function's return. */
struct d_operand d_abi_result(const struct d_abi_value *result);
