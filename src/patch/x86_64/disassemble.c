#include "patch/disassemble.h"

#include <Zydis/Zydis.h>
#include <stdio.h>
#include <string.h>

#include "patch/x86_64/quick_decode.h"

#define MODRM_RIP_RELATIVE 5 /* with a `mod` of 0 */

static ZydisDecoder new_decoder(void)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return decoder;
}

static void *new_formatter(G_GNUC_UNUSED void *unused)
{
    static ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              ZYDIS_PADDING_DISABLED);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_DISP_PADDING,
                              ZYDIS_PADDING_DISABLED);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED);
    return &formatter;
}

static uint64_t target_of(const ZydisDecodedInstruction *instruction, uint64_t address)
{
    uint64_t next = address + instruction->length;
    if (instruction->raw.imm[0].is_relative)
        return next + instruction->raw.imm[0].value.s;
    if (instruction->raw.disp.size && instruction->raw.modrm.offset &&
        instruction->raw.modrm.mod == 0 && instruction->raw.modrm.rm == MODRM_RIP_RELATIVE)
        return next + instruction->raw.disp.value;
    return 0;
}

static const char *kind_of_move(const ZydisDecodedInstruction *instruction,
                                const ZydisDecodedOperand *operands)
{
    for (unsigned i = 0; i < instruction->operand_count_visible; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            return operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? "store" : "load";
    return "move";
}

/* Arithmetic on one real number is "float"; all else in the vector registers is "vector". */
static const char *kind_of_arithmetic(const ZydisDecodedInstruction *instruction,
                                      const ZydisDecodedOperand *operands)
{
    for (unsigned i = 0; i < instruction->operand_count_visible; i++) {
        if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;
        ZydisRegisterClass class = ZydisRegisterGetClass(operands[i].reg.value);
        if (class != ZYDIS_REGCLASS_XMM && class != ZYDIS_REGCLASS_YMM &&
            class != ZYDIS_REGCLASS_ZMM && class != ZYDIS_REGCLASS_MMX &&
            class != ZYDIS_REGCLASS_MASK)
            continue;
        const char *name = ZydisMnemonicGetString(instruction->mnemonic);
        bool packed_integer = name[name[0] == 'v'] == 'p';
        bool scalar = g_str_has_suffix(name, "ss") || g_str_has_suffix(name, "sd") ||
                      g_str_has_suffix(name, "2si");
        return scalar && !packed_integer ? "float" : "vector";
    }
    /* What is left of these sets, such as vzeroupper, only controls the unit. */
    ZydisInstructionCategory category = instruction->meta.category;
    return category == ZYDIS_CATEGORY_SSE || category == ZYDIS_CATEGORY_AVX ? "other" : "integer";
}

static const char *kind_of(const ZydisDecodedInstruction *instruction,
                           const ZydisDecodedOperand *operands)
{
    if (instruction->attributes & ZYDIS_ATTRIB_HAS_LOCK)
        return "atomic";
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return "branch";
    case ZYDIS_CATEGORY_UNCOND_BR:
        return "jump";
    case ZYDIS_CATEGORY_CALL:
        return "call";
    case ZYDIS_CATEGORY_RET:
        return "return";
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_POP:
        return "stack";
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_CMOV:
    case ZYDIS_CATEGORY_BROADCAST:
        return kind_of_move(instruction, operands);
    case ZYDIS_CATEGORY_STRINGOP:
        return "string";
    case ZYDIS_CATEGORY_X87_ALU:
    case ZYDIS_CATEGORY_FCMOV:
        return "float";
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_CET:
        return "nop";
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSTEM:
    case ZYDIS_CATEGORY_INTERRUPT:
        return "system";
    case ZYDIS_CATEGORY_MISC:
        if (instruction->mnemonic == ZYDIS_MNEMONIC_LEA)
            return "integer";
        return instruction->mnemonic == ZYDIS_MNEMONIC_LEAVE ? "stack" : "other";
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_XSAVE:
        return "other";
    default:
        return kind_of_arithmetic(instruction, operands);
    }
}

static unsigned traits_of(const ZydisDecodedInstruction *instruction,
                          const ZydisDecodedOperand *operands, const char *kind)
{
    static const char *const slow_kinds[] = {"call", "float", "vector", "string", "system", NULL};
    ZydisInstructionCategory category = instruction->meta.category;
    ZydisMnemonic mnemonic = instruction->mnemonic;
    unsigned traits = 0;
    if (category != ZYDIS_CATEGORY_UNCOND_BR && category != ZYDIS_CATEGORY_RET &&
        mnemonic != ZYDIS_MNEMONIC_UD2)
        traits |= DISASSEMBLY_FALLS_THROUGH;
    if (instruction->raw.imm[0].is_relative && category != ZYDIS_CATEGORY_CALL)
        traits |= DISASSEMBLY_JUMPS;
    /* The operands of `lea` and of a long `nop` have the form of an address, and are not read. */
    for (unsigned i = 0; i < instruction->operand_count_visible; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY && mnemonic != ZYDIS_MNEMONIC_LEA &&
            mnemonic != ZYDIS_MNEMONIC_NOP)
            traits |= DISASSEMBLY_ACCESSES_MEMORY | DISASSEMBLY_SLOW;
    if (mnemonic == ZYDIS_MNEMONIC_DIV || mnemonic == ZYDIS_MNEMONIC_IDIV ||
        mnemonic == ZYDIS_MNEMONIC_PAUSE || mnemonic == ZYDIS_MNEMONIC_MFENCE ||
        g_strv_contains(slow_kinds, kind))
        traits |= DISASSEMBLY_SLOW;
    if (instruction->attributes &
        (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
        traits |= DISASSEMBLY_INTERRUPTIBLE;
    if (mnemonic == ZYDIS_MNEMONIC_CMP || mnemonic == ZYDIS_MNEMONIC_TEST)
        traits |= DISASSEMBLY_COMPARES;
    return traits;
}

/* Conditions have several names. Compilers and binutils write `ja` where Zydis writes `jnbe`. */
static void rename_condition(char *text)
{
    static const char *const stems[] = {"j", "set", "cmov"};
    static const struct {
        const char *from, *to;
    } conditions[] = {{"z ", "e "},   {"nz ", "ne "}, {"nb ", "ae "},
                      {"nbe ", "a "}, {"nl ", "ge "}, {"nle ", "g "}};
    for (size_t i = 0; i < G_N_ELEMENTS(stems); i++) {
        if (!g_str_has_prefix(text, stems[i]))
            continue;
        char *condition = text + strlen(stems[i]);
        for (size_t j = 0; j < G_N_ELEMENTS(conditions); j++) {
            if (!g_str_has_prefix(condition, conditions[j].from))
                continue;
            const char *operands = condition + strlen(conditions[j].from);
            memmove(mempcpy(condition, conditions[j].to, strlen(conditions[j].to)), operands,
                    strlen(operands) + 1);
            return;
        }
    }
}

void disassemble(const uint8_t *bytes, size_t size, uint64_t address, struct disassembly *result)
{
    static GOnce formatter = G_ONCE_INIT;
    ZydisDecoder decoder = new_decoder();
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction, operands))) {
        *result = (struct disassembly){.size = 1, .kind = "other"};
        snprintf(result->text, sizeof result->text, ".byte 0x%02x", bytes[0]);
        return;
    }
    *result = (struct disassembly){
        .size = instruction.length,
        .kind = kind_of(&instruction, operands),
        .target = target_of(&instruction, address),
    };
    result->traits = traits_of(&instruction, operands, result->kind);
    ZydisFormatterFormatInstruction(g_once(&formatter, new_formatter, NULL), &instruction, operands,
                                    instruction.operand_count_visible, result->text,
                                    sizeof result->text, address, NULL);
    rename_condition(result->text);
}

/* Returns the length, which is 1 for a byte that starts no instruction. */
static unsigned decode_reference(const uint8_t *bytes, size_t size, uint64_t address,
                                 struct disassembly_reference *reference)
{
    ZydisDecoder decoder = new_decoder();
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    ZydisDecodedInstruction instruction;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &instruction))) {
        reference->target = 0;
        return 1;
    }
    reference->target = target_of(&instruction, address);
    reference->is_jump =
        instruction.raw.imm[0].is_relative && instruction.mnemonic != ZYDIS_MNEMONIC_CALL;
    return instruction.length;
}

void disassemble_references(const uint8_t *bytes, size_t size, uint64_t address, GArray *references)
{
    uint8_t padded[QUICK_DECODE_READS] = {0};
    for (size_t at = 0, length; at < size; at += length) {
        struct disassembly_reference reference;
        size_t left = size - at;
        length = quick_decode(left < sizeof padded ? memcpy(padded, bytes + at, left) : bytes + at,
                              address + at, &reference);
        if (!length || length > left)
            length = decode_reference(bytes + at, left, address + at, &reference);
        if (reference.target)
            g_array_append_val(references, reference);
    }
}
