/* As much of the JVM's instruction set as it takes to move code. */
#pragma once

#include "runtimes/java/classfile/bytes.h"

enum opcode {
    OP_NOP = 0x00,
    OP_BIPUSH = 0x10,
    OP_SIPUSH = 0x11,
    OP_LDC = 0x12,
    OP_LDC_W = 0x13,
    OP_LDC2_W = 0x14,
    OP_ALOAD_1 = 0x2b,
    OP_POP = 0x57,
    OP_DUP = 0x59,
    OP_IINC = 0x84,
    OP_IFEQ = 0x99,
    OP_JSR = 0xa8,
    OP_TABLESWITCH = 0xaa,
    OP_LOOKUPSWITCH = 0xab,
    OP_IRETURN = 0xac,
    OP_ARETURN = 0xb0,
    OP_RETURN = 0xb1,
    OP_GETSTATIC = 0xb2,
    OP_PUTSTATIC = 0xb3,
    OP_INVOKEVIRTUAL = 0xb6,
    OP_INVOKESPECIAL = 0xb7,
    OP_INVOKESTATIC = 0xb8,
    OP_INVOKEINTERFACE = 0xb9,
    OP_NEW = 0xbb,
    OP_ARRAYLENGTH = 0xbe,
    OP_ATHROW = 0xbf,
    OP_MONITORENTER = 0xc2,
    OP_WIDE = 0xc4,
    OP_IFNULL = 0xc6,
    OP_IFNONNULL = 0xc7,
    OP_GOTO_W = 0xc8,
    OP_JSR_W = 0xc9,
};

struct instruction {
    uint32_t offset; /* in the method's code */
    struct span bytes;
    uint8_t opcode;
    /* Where its branch displacements are: the first, and for a switch the others, evenly spaced. */
    uint32_t branch_count;
    uint8_t branch_width;
    uint8_t first_branch;
    uint8_t second_branch;
    uint8_t branch_stride;
};

/*
 * Steps to the next instruction, or from a zeroed one to the first. Returns false at the end of the
 * code, where `offset` is its size, and at an invalid instruction, where it is less.
 */
bool instruction_next(struct span code, struct instruction *instruction);

/* The position of a displacement within the instruction, and the offset that it leads to. */
uint32_t instruction_branch_position(const struct instruction *instruction, uint32_t branch);
uint32_t instruction_branch_target(const struct instruction *instruction, uint32_t branch);

/* The constant-pool index that follows the opcode. */
uint16_t instruction_constant(const struct instruction *instruction);

static inline bool instruction_returns(const struct instruction *instruction)
{
    return instruction->opcode >= OP_IRETURN && instruction->opcode <= OP_RETURN;
}

/* Whether its constant is a reference to the method that it calls. */
static inline bool instruction_invokes(const struct instruction *instruction)
{
    return instruction->opcode >= OP_INVOKEVIRTUAL && instruction->opcode <= OP_INVOKEINTERFACE;
}
