#include <Zydis/Zydis.h>
#include <string.h>

#include "arch/calls.h"

enum {
    MAX_PROLOGUE_INSTRUCTIONS = 40
};

static bool decode(const uint8_t *code, size_t size, ZydisDecodedInstruction *instruction,
                   ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT])
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, instruction, operands));
}

bool call_precedes(const uint8_t before[CALL_MAX_BYTES])
{
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    for (size_t length = 2; length <= CALL_MAX_BYTES; length++) {
        const uint8_t *start = before + CALL_MAX_BYTES - length;
        if ((*start == 0xe8 || *start == 0xff) && decode(start, length, &instruction, operands) &&
            instruction.mnemonic == ZYDIS_MNEMONIC_CALL && instruction.length == length)
            return true;
    }
    return false;
}

bool call_is_direct(const uint8_t before[CALL_MAX_BYTES], int64_t *distance)
{
    int32_t operand;
    memcpy(&operand, before + CALL_MAX_BYTES - sizeof operand, sizeof operand);
    *distance = operand;
    return before[CALL_MAX_BYTES - sizeof operand - 1] == 0xe8;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister wanted)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == wanted;
}

bool call_frame_varies(const uint8_t *code, size_t size)
{
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    for (size_t at = 0; decode(code + at, size - at, &instruction, operands);
         at += instruction.length) {
        ZydisMnemonic what = instruction.mnemonic;
        if (instruction.operand_count_visible == 2 &&
            is_register(&operands[0], ZYDIS_REGISTER_RSP) &&
            (what == ZYDIS_MNEMONIC_AND || (operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                                            !is_register(&operands[1], ZYDIS_REGISTER_RBP))))
            return true;
    }
    return false;
}

uint64_t call_frame_bytes(const uint8_t *code, size_t size)
{
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t bytes = 0;
    bool has_frame = false;
    for (size_t at = 0, count = 0;
         count < MAX_PROLOGUE_INSTRUCTIONS && decode(code + at, size - at, &instruction, operands);
         at += instruction.length, count++) {
        ZydisMnemonic what = instruction.mnemonic;
        if (!has_frame)
            has_frame = what == ZYDIS_MNEMONIC_MOV &&
                        is_register(&operands[0], ZYDIS_REGISTER_RBP) &&
                        is_register(&operands[1], ZYDIS_REGISTER_RSP);
        else if (what == ZYDIS_MNEMONIC_PUSH)
            bytes += sizeof(uint64_t);
        else if (what == ZYDIS_MNEMONIC_SUB && is_register(&operands[0], ZYDIS_REGISTER_RSP) &&
                 operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            bytes += operands[1].imm.value.u;
        else if (instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
            break;
    }
    return bytes;
}

/* HotSpot polls for a safepoint, with a comparison and a branch, just before it returns. */
bool call_frame_is_gone(const uint8_t ahead[CALL_EPILOGUE_BYTES])
{
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    for (size_t at = 0; decode(ahead + at, CALL_EPILOGUE_BYTES - at, &instruction, operands);
         at += instruction.length) {
        ZydisMnemonic what = instruction.mnemonic;
        if (what != ZYDIS_MNEMONIC_POP && what != ZYDIS_MNEMONIC_CMP &&
            what != ZYDIS_MNEMONIC_JNBE && what != ZYDIS_MNEMONIC_NOP)
            return what == ZYDIS_MNEMONIC_RET;
    }
    return false;
}
