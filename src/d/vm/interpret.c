/* Runs a clause that has no machine code: see compiler/native.c. */
#include "d/vm/vm.h"

uint32_t vm_interpret(struct vm *vm, uint32_t at)
{
    const struct script_instruction *code =
        (const void *)((const uint8_t *)vm->program + vm->program->code);
    for (;; at++) {
        struct script_instruction instruction = code[at];
        switch (instruction.opcode) {
        case OP_END:
            return at;
        case OP_JUMP:
            at += instruction.k;
            break;
        case OP_JUMP_IF_ZERO:
            at += vm->registers[instruction.a] ? 0 : instruction.k;
            break;
        case OP_JUMP_IF_SET:
            at += vm->registers[instruction.a] ? instruction.k : 0;
            break;
        default:
            if (vm_operations[instruction.opcode](vm, instruction))
                return at;
        }
    }
}
