#include "runtimes/java/classfile/leaf.h"

#include "runtimes/java/classfile/instruction.h"

/* A leaf's calls cannot be timed, so it must be too short for the clock to resolve. */
#define MAX_LEAF_SIZE 100

static bool is_plain_constant(const struct class_file *file, uint16_t index)
{
    enum constant_tag tag = class_file_constant_tag(file, index);
    return tag == CONSTANT_INTEGER || tag == CONSTANT_FLOAT || tag == CONSTANT_LONG ||
           tag == CONSTANT_DOUBLE || tag == CONSTANT_STRING;
}

static bool fits_in_leaf(const struct class_file *file, const struct instruction *instruction)
{
    for (uint32_t branch = 0; branch < instruction->branch_count; branch++)
        if (instruction_branch_target(instruction, branch) <= instruction->offset)
            return false;
    switch (instruction->opcode) {
    case OP_LDC:
        return is_plain_constant(file, instruction->bytes.data[1]);
    case OP_LDC_W:
    case OP_LDC2_W:
        return is_plain_constant(file, instruction_constant(instruction));
    case OP_GETSTATIC:
    case OP_PUTSTATIC:
        return span_equal(class_file_field_class(file, instruction_constant(instruction)),
                          file->name);
    case OP_JSR:
        return false;
    case OP_ARRAYLENGTH:
    case OP_IFNULL:
    case OP_IFNONNULL:
        return true;
    default:
        return instruction->opcode < OP_INVOKEVIRTUAL;
    }
}

bool leaf_is(const struct class_file *file, const struct class_method *method)
{
    struct span code = method->code.instructions;
    if (code.size == 0 || code.size > MAX_LEAF_SIZE || method->code.handlers.size ||
        method->access & ACCESS_SYNCHRONIZED)
        return false;
    for (struct instruction instruction = {0}; instruction_next(code, &instruction);)
        if (!fits_in_leaf(file, &instruction))
            return false;
    return true;
}
