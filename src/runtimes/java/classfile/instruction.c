#include "runtimes/java/classfile/instruction.h"

/* The size of each instruction, by opcode, sixteen to a row. 0 means that it varies. */
static const char SIZES[] = "1111111111111111"
                            "2323322222111111"
                            "1111111111111111"
                            "1111112222211111"
                            "1111111111111111"
                            "1111111111111111"
                            "1111111111111111"
                            "1111111111111111"
                            "1111311111111111"
                            "1111111113333333"
                            "3333333332001111"
                            "1133333335532311"
                            "3311043355";

/*
 * After the opcode, padding to a multiple of four, and the default displacement:
 *
 *   tableswitch    low  high   displacement...
 *   lookupswitch   count       (key displacement)...
 */
static uint64_t decode_switch(struct instruction *instruction, struct reader *operands)
{
    unsigned padding = 3 - instruction->offset % 4;
    read_span(operands, padding + 4);
    uint64_t cases;
    if (instruction->opcode == OP_TABLESWITCH) {
        uint32_t low = read_u4(operands);
        cases = (uint64_t)(read_u4(operands) - low) + 1;
        instruction->branch_stride = 4;
    } else {
        cases = read_u4(operands);
        instruction->branch_stride = 8;
    }
    instruction->branch_count = cases + 1;
    instruction->branch_width = 4;
    instruction->first_branch = 1 + padding;
    instruction->second_branch = instruction->first_branch + 12;
    return instruction->second_branch + 4 + cases * instruction->branch_stride -
           instruction->branch_stride;
}

/* Returns the instruction's size. */
static uint64_t decode(struct instruction *instruction, struct reader *operands)
{
    uint8_t opcode = instruction->opcode;
    if (opcode == OP_TABLESWITCH || opcode == OP_LOOKUPSWITCH)
        return decode_switch(instruction, operands);
    if (opcode == OP_WIDE)
        return read_u1(operands) == OP_IINC ? 6 : 4;
    unsigned size = SIZES[opcode] - '0';
    if ((opcode >= OP_IFEQ && opcode <= OP_JSR) || opcode >= OP_IFNULL) {
        instruction->branch_count = 1;
        instruction->branch_width = size - 1;
        instruction->first_branch = 1;
    }
    return size;
}

bool instruction_next(struct span code, struct instruction *instruction)
{
    struct reader reader = {.rest = code};
    uint32_t offset = instruction->offset + instruction->bytes.size;
    read_span(&reader, offset);
    struct reader operands = reader;
    *instruction = (struct instruction){.offset = offset, .opcode = read_u1(&operands)};
    if (instruction->opcode > OP_JSR_W)
        return false;
    instruction->bytes = read_span(&reader, decode(instruction, &operands));
    return !reader.failed && !operands.failed;
}

uint32_t instruction_branch_position(const struct instruction *instruction, uint32_t branch)
{
    if (branch == 0)
        return instruction->first_branch;
    return instruction->second_branch + (branch - 1) * instruction->branch_stride;
}

uint32_t instruction_branch_target(const struct instruction *instruction, uint32_t branch)
{
    struct reader reader = {.rest = instruction->bytes};
    read_span(&reader, instruction_branch_position(instruction, branch));
    if (instruction->branch_width == 2)
        return instruction->offset + (int16_t)read_u2(&reader);
    return instruction->offset + read_u4(&reader);
}

uint16_t instruction_constant(const struct instruction *instruction)
{
    struct reader reader = {.rest = instruction->bytes};
    read_u1(&reader);
    return read_u2(&reader);
}
