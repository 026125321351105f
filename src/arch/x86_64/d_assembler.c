/* See arch/d_assembler.h. `base` is %rbx, the accumulator %rax, and `pointer` %rdx. */
#include "arch/d_assembler.h"

#include <Zydis/Zydis.h>
#include <string.h>

#define REGISTER(name)                                                                             \
    ((ZydisEncoderOperand){.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = ZYDIS_REGISTER_##name})
#define EMIT(code, mnemonic, ...)                                                                  \
    emit(code, ZYDIS_MNEMONIC_##mnemonic, (ZydisEncoderOperand[3]){__VA_ARGS__})

enum {
    FUNCTION_ALIGNMENT = 16,
    EXIT_BYTES = 2 /* of emit_exit() */
};

static ZydisEncoderOperand constant(int64_t value)
{
    return (ZydisEncoderOperand){.type = ZYDIS_OPERAND_TYPE_IMMEDIATE, .imm.s = value};
}

static ZydisEncoderOperand word_at(enum d_asm_register from, int32_t offset)
{
    return (ZydisEncoderOperand){
        .type = ZYDIS_OPERAND_TYPE_MEMORY,
        .mem = {.base = from == D_ASM_BASE ? ZYDIS_REGISTER_RBX : ZYDIS_REGISTER_RDX,
                .displacement = offset,
                .size = sizeof(uint64_t)}};
}

static void encode(GByteArray *code, const ZydisEncoderRequest *request)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZyanUSize size = sizeof bytes;
    if (!ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(request, bytes, &size)))
        g_error("cannot encode %s", ZydisMnemonicGetString(request->mnemonic));
    g_byte_array_append(code, bytes, size);
}

/* The operands end with one that is all zeros. */
static void emit(GByteArray *code, ZydisMnemonic mnemonic, const ZydisEncoderOperand *operands)
{
    ZydisEncoderRequest request = {.machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
                                   .mnemonic = mnemonic};
    while (operands->type != ZYDIS_OPERAND_TYPE_UNUSED)
        request.operands[request.operand_count++] = *operands++;
    encode(code, &request);
}

/* It ends in a distance of 32 bits. Returns the offset of its end, from which that is measured. */
static guint emit_jump(GByteArray *code, ZydisMnemonic mnemonic)
{
    encode(code, &(ZydisEncoderRequest){.machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
                                        .mnemonic = mnemonic,
                                        .branch_type = ZYDIS_BRANCH_TYPE_NEAR,
                                        .branch_width = ZYDIS_BRANCH_WIDTH_32,
                                        .operand_count = 1,
                                        .operands = {constant(0)}});
    return code->len;
}

static void aim(GByteArray *code, guint mark, guint target)
{
    int32_t distance = (int32_t)target - (int32_t)mark;
    memcpy(code->data + mark - sizeof distance, &distance, sizeof distance);
}

static void emit_exit(GByteArray *code)
{
    EMIT(code, POP, REGISTER(RBX));
    EMIT(code, RET, {0});
}

/* Just before the entry is an exit, to which d_asm_call() can jump. The push aligns the stack. */
guint d_asm_function(GByteArray *code)
{
    while ((code->len + EXIT_BYTES) % FUNCTION_ALIGNMENT)
        EMIT(code, INT3, {0});
    emit_exit(code);
    guint entry = code->len;
    g_assert(entry % FUNCTION_ALIGNMENT == 0);
    EMIT(code, PUSH, REGISTER(RBX));
    EMIT(code, MOV, REGISTER(RBX), REGISTER(RDI));
    return entry;
}

void d_asm_return(GByteArray *code, uint32_t result)
{
    EMIT(code, MOV, REGISTER(EAX), constant((int32_t)result));
    emit_exit(code);
}

void d_asm_constant(GByteArray *code, int32_t value)
{
    EMIT(code, MOV, REGISTER(RAX), constant(value));
}

void d_asm_add(GByteArray *code, int32_t value)
{
    EMIT(code, ADD, REGISTER(RAX), constant(value));
}

void d_asm_extend(GByteArray *code, unsigned bits, bool is_signed)
{
    EMIT(code, SHL, REGISTER(RAX), constant(64 - bits));
    if (is_signed)
        EMIT(code, SAR, REGISTER(RAX), constant(64 - bits));
    else
        EMIT(code, SHR, REGISTER(RAX), constant(64 - bits));
}

void d_asm_load(GByteArray *code, enum d_asm_register from, int32_t offset)
{
    EMIT(code, MOV, REGISTER(RAX), word_at(from, offset));
}

void d_asm_operate(GByteArray *code, enum d_asm_operation operation, int32_t offset)
{
    static const ZydisMnemonic mnemonics[] = {
        [D_ASM_ADD] = ZYDIS_MNEMONIC_ADD,       [D_ASM_SUBTRACT] = ZYDIS_MNEMONIC_SUB,
        [D_ASM_MULTIPLY] = ZYDIS_MNEMONIC_IMUL, [D_ASM_AND] = ZYDIS_MNEMONIC_AND,
        [D_ASM_OR] = ZYDIS_MNEMONIC_OR,         [D_ASM_XOR] = ZYDIS_MNEMONIC_XOR,
        [D_ASM_EQUAL] = ZYDIS_MNEMONIC_SETZ,    [D_ASM_NOT_EQUAL] = ZYDIS_MNEMONIC_SETNZ,
        [D_ASM_LESS] = ZYDIS_MNEMONIC_SETL,     [D_ASM_LESS_OR_EQUAL] = ZYDIS_MNEMONIC_SETLE,
        [D_ASM_BELOW] = ZYDIS_MNEMONIC_SETB,    [D_ASM_BELOW_OR_EQUAL] = ZYDIS_MNEMONIC_SETBE,
    };
    bool compares = operation >= D_ASM_EQUAL;
    emit(code, compares ? ZYDIS_MNEMONIC_CMP : mnemonics[operation],
         (ZydisEncoderOperand[3]){REGISTER(RAX), word_at(D_ASM_BASE, offset)});
    if (compares) {
        emit(code, mnemonics[operation], (ZydisEncoderOperand[2]){REGISTER(AL)});
        EMIT(code, MOVZX, REGISTER(EAX), REGISTER(AL));
    }
}

void d_asm_store(GByteArray *code, enum d_asm_register to, int32_t offset)
{
    EMIT(code, MOV, word_at(to, offset), REGISTER(RAX));
}

void d_asm_point(GByteArray *code, int32_t offset)
{
    EMIT(code, MOV, REGISTER(RDX), word_at(D_ASM_BASE, offset));
}

void d_asm_index(GByteArray *code)
{
    ZydisEncoderOperand element = word_at(D_ASM_POINTER, 0);
    element.mem.index = ZYDIS_REGISTER_RAX;
    element.mem.scale = sizeof(uint64_t);
    EMIT(code, LEA, REGISTER(RDX), element);
}

void d_asm_call(GByteArray *code, int32_t offset, uint64_t argument, guint entry, uint32_t result)
{
    EMIT(code, MOV, REGISTER(RDI), REGISTER(RBX));
    EMIT(code, MOV, REGISTER(RSI), constant((int64_t)argument));
    EMIT(code, CALL, word_at(D_ASM_POINTER, offset));
    EMIT(code, TEST, REGISTER(AL), REGISTER(AL));
    EMIT(code, MOV, REGISTER(EAX), constant((int32_t)result));
    aim(code, emit_jump(code, ZYDIS_MNEMONIC_JNZ), entry - EXIT_BYTES);
}

guint d_asm_jump(GByteArray *code)
{
    return emit_jump(code, ZYDIS_MNEMONIC_JMP);
}

guint d_asm_jump_if(GByteArray *code, bool is_below, int32_t limit)
{
    EMIT(code, CMP, REGISTER(RAX), constant(limit));
    return emit_jump(code, is_below ? ZYDIS_MNEMONIC_JB : ZYDIS_MNEMONIC_JNB);
}

void d_asm_land(GByteArray *code, guint mark)
{
    aim(code, mark, code->len);
}
