/* Wherever the quick decoder answers for a valid instruction, the full one must agree. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <Zydis/Zydis.h>
#include <cmocka.h>

#include "patch/x86_64/quick_decode.h"

#define ADDRESS 0x7000000000

static struct disassembly_reference reference_of(const ZydisDecodedInstruction *instruction,
                                                 const ZydisDecodedOperand *operands)
{
    struct disassembly_reference reference = {0};
    for (const ZydisDecodedOperand *operand = operands;
         operand < operands + instruction->operand_count_visible; operand++) {
        bool is_branch = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative;
        if (is_branch ||
            (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP))
            ZydisCalcAbsoluteAddress(instruction, operand, ADDRESS, &reference.target);
        reference.is_jump |= is_branch && instruction->mnemonic != ZYDIS_MNEMONIC_CALL;
    }
    return reference;
}

/* Returns whether there was anything to compare. */
static bool compare(const uint8_t *bytes)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct disassembly_reference quick;
    unsigned length = quick_decode(bytes, ADDRESS, &quick);
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!length || ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, QUICK_DECODE_READS,
                                                      &instruction, operands)))
        return false;
    struct disassembly_reference full = reference_of(&instruction, operands);
    if (length != instruction.length || quick.target != full.target ||
        quick.is_jump != full.is_jump)
        fail_msg("%02x %02x %02x %02x %02x", bytes[0], bytes[1], bytes[2], bytes[3], bytes[4]);
    return true;
}

static void every_opcode_and_operand(G_GNUC_UNUSED void **state)
{
    static const char *const starts[] = {"",     "\x66",     "\xf2",     "\xf3",    "\x41",
                                         "\x48", "\x66\x41", "\x66\x48", "\xf3\x48"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned compared = 0;
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(starts); i++) {
        for (unsigned pair = 0; pair <= UINT16_MAX; pair++) {
            uint32_t words[QUICK_DECODE_READS / sizeof(uint32_t)];
            for (size_t j = 0; j < G_N_ELEMENTS(words); j++)
                words[j] = g_rand_int(random);
            uint8_t *at = mempcpy(words, starts[i / 2], strlen(starts[i / 2]));
            if (i % 2)
                *at++ = 0x0f;
            at[0] = (uint8_t)(pair >> 8);
            at[1] = (uint8_t)pair;
            compared += compare((const uint8_t *)words);
        }
    }
    assert_in_range(compared, 500000, UINT32_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_opcode_and_operand)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
