/* Reduces each instruction to the few bits that planning needs. */
#include "patch/machine.h"
#include "patch/x86_64/analysis/code.h"

#define RED_ZONE_SIZE    128
#define RSP_NUMBER       4
#define RANGES_AT_ONCE   256
#define BYTES_PER_THREAD (256 << 10)
#define MAX_THREADS      8

static unsigned flag_groups(ZydisAccessedFlagsMask mask, ZydisAccessedFlagsMask result)
{
    return (mask & ZYDIS_CPUFLAG_CF ? FLAGS_CARRY : 0) |
           (mask & ZYDIS_CPUFLAG_OF ? FLAGS_OVERFLOW : 0) | (mask & result ? FLAGS_RESULT : 0);
}

/* A shift by %cl and a repeated comparison leave the flags alone if the count is zero. */
static bool may_keep_flags(const ZydisDecodedInstruction *info)
{
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_ROTATE:
        return !info->raw.imm[0].size && info->opcode != 0xd0 && info->opcode != 0xd1;
    case ZYDIS_CATEGORY_STRINGOP:
    case ZYDIS_CATEGORY_SYSCALL:
        return true;
    default:
        return false;
    }
}

static void describe_flags(const ZydisDecodedInstruction *info, struct cell *cell)
{
    const ZydisAccessedFlags *flags = info->cpu_flags;
    if (!flags || cell->kind == KIND_SYSCALL)
        return;
    cell->reads = flag_groups(flags->tested, ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF |
                                                 ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF);
    if (!may_keep_flags(info))
        cell->writes = flag_groups(flags->modified | flags->set_0 | flags->set_1 | flags->undefined,
                                   ZYDIS_CPUFLAG_ZF);
}

static bool is_based_on_rsp(const ZydisDecodedInstruction *info)
{
    bool extended = info->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX    ? !info->raw.vex.B
                    : info->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX ? !info->raw.evex.B
                                                                        : info->raw.rex.B;
    return (info->attributes & ZYDIS_ATTRIB_HAS_SIB) && info->raw.sib.base == RSP_NUMBER &&
           !extended;
}

static bool loads_stack(const ZydisDecodedInstruction *info)
{
    if (info->operand_width != 64 || info->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
        return false;
    bool in_reg = info->raw.modrm.reg == RSP_NUMBER && !info->raw.rex.R;
    bool in_rm = info->raw.modrm.mod == 3 && info->raw.modrm.rm == RSP_NUMBER && !info->raw.rex.B;
    switch (info->opcode) {
    case 0x8b: /* mov to a register */
        return in_reg;
    case 0x8d: /* lea */
        return in_reg && !is_based_on_rsp(info);
    case 0x89: /* mov from a register */
        return in_rm;
    case 0x87: /* xchg */
        return in_reg || in_rm;
    case 0x5c: /* pop */
    case 0x94: /* xchg with %rax */
        return !info->raw.rex.B;
    default:
        return false;
    }
}

static enum kind kind_of_transfer(const ZydisDecodedInstruction *info)
{
    bool direct = info->raw.imm[0].is_relative;
    if (info->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return KIND_ODD;
    if (direct && (info->raw.imm[0].size == 8) != (info->length < 5))
        return KIND_ODD;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_RET:
        return info->raw.imm[0].size ? KIND_RETURN_POPPING : KIND_RETURN;
    case ZYDIS_MNEMONIC_CALL:
        return direct ? KIND_CALL : KIND_CALL_INDIRECT;
    case ZYDIS_MNEMONIC_JMP:
        return direct ? KIND_JUMP : KIND_JUMP_INDIRECT;
    default:
        return info->opcode >= 0xe0 ? KIND_LOOP : KIND_BRANCH;
    }
}

static enum kind kind_of(const ZydisDecodedInstruction *info, const uint8_t *bytes)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return KIND_NOP;
    case ZYDIS_MNEMONIC_ENDBR64:
        return KIND_ENDBR;
    case ZYDIS_MNEMONIC_SYSCALL:
        return KIND_SYSCALL;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_IRETQ:
        return KIND_TRAP;
    case ZYDIS_MNEMONIC_XBEGIN:
        return KIND_ODD;
    case ZYDIS_MNEMONIC_XEND:
    case ZYDIS_MNEMONIC_XABORT:
        return KIND_PLAIN;
    default:
        break;
    }
    if (info->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE || info->raw.imm[0].is_relative)
        return kind_of_transfer(info);
    if ((info->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) || (bytes[0] == 0 && bytes[1] == 0) ||
        info->meta.category == ZYDIS_CATEGORY_IO ||
        info->meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
        info->meta.category == ZYDIS_CATEGORY_INTERRUPT)
        return KIND_ODD;
    if ((info->attributes & ZYDIS_ATTRIB_HAS_REP) && info->address_width == 64 &&
        info->meta.category == ZYDIS_CATEGORY_STRINGOP)
        return KIND_REPEAT;
    return loads_stack(info) ? KIND_STACK_LOAD : KIND_PLAIN;
}

static uint64_t absolute_address(const struct code *code, const ZydisDecodedInstruction *info)
{
    if (info->raw.imm[0].size >= 32 && !info->raw.imm[0].is_relative &&
        code_place(code, info->raw.imm[0].value.u) != NONE)
        return info->raw.imm[0].value.u;
    return info->raw.disp.size >= 32 && (uint64_t)info->raw.disp.value >= code->base
               ? info->raw.disp.value
               : 0;
}

static enum operand operand_of(const struct code *code, const ZydisDecodedInstruction *info)
{
    bool is_lea = info->mnemonic == ZYDIS_MNEMONIC_LEA;
    if (info->raw.disp.size == 32 && info->raw.modrm.mod == 0 && info->raw.modrm.rm == 5) {
        unsigned after = info->length - info->raw.disp.offset - 4;
        return is_lea ? OPERAND_ADDRESS : OPERAND_MEMORY_0 + MIN(after, 3);
    }
    /* A locked operation there is only a fence. */
    if (info->raw.disp.value < 0 && info->raw.disp.value >= -RED_ZONE_SIZE && !is_lea &&
        is_based_on_rsp(info) && info->raw.sib.index == RSP_NUMBER && !info->raw.rex.X &&
        !(info->attributes & ZYDIS_ATTRIB_HAS_LOCK))
        return OPERAND_RED_ZONE;
    return code->fixed_address && absolute_address(code, info) ? OPERAND_ABSOLUTE : OPERAND_NONE;
}

static bool decode_info(const struct code *code, uint32_t at, ZydisDecodedInstruction *info)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&code->decoder, NULL, code->bytes + at,
                                                      code->size - at, info));
}

/* It errs towards yes: vector registers with the same numbers count too. */
static bool may_name_scratch(const ZydisDecodedInstruction *info)
{
    if (info->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return true;
    bool has_modrm = info->attributes & ZYDIS_ATTRIB_HAS_MODRM,
         has_sib = info->attributes & ZYDIS_ATTRIB_HAS_SIB;
    unsigned base = has_sib     ? info->raw.sib.base
                    : has_modrm ? info->raw.modrm.rm
                                : info->opcode & 7;
    return (info->raw.rex.R && info->raw.modrm.reg / 2 == 1) ||
           (info->raw.rex.B && base / 2 == 1) || (info->raw.rex.X && info->raw.sib.index / 2 == 1);
}

static struct cell describe(const struct code *code, uint32_t at)
{
    ZydisDecodedInstruction info;
    if (!decode_info(code, at, &info))
        return (struct cell){0};
    struct cell cell = {.size = info.length,
                        .kind = kind_of(&info, code->bytes + at),
                        .operand = operand_of(code, &info)};
    describe_flags(&info, &cell);
    code->names_scratch[at] = may_name_scratch(&info);
    return cell;
}

bool decode_cell(struct code *code, uint32_t at)
{
    if (!code->cells[at].size) {
        struct cell cell = describe(code, at);
        cell.marks = code->cells[at].marks;
        code->cells[at] = cell;
    }
    return code->cells[at].size;
}

struct sweep {
    struct code *code;
    int next_range;
};

/* Returns false when no ranges are left. Each thread writes only the cells of its own. */
static bool sweep_some(struct sweep *sweep)
{
    struct code *code = sweep->code;
    size_t first = g_atomic_int_add(&sweep->next_range, RANGES_AT_ONCE);
    for (size_t i = first; i < MIN(first + RANGES_AT_ONCE, code->ranges->len); i++) {
        const struct code_range *range = code_range(code, i);
        for (uint32_t at = range->start; at < range->end && range_is_decoded(range);) {
            struct cell cell = code->cells[at] = describe(code, at);
            at += MAX(cell.size, 1);
        }
    }
    return first + RANGES_AT_ONCE < code->ranges->len;
}

static void *sweep_rest(void *sweep)
{
    while (sweep_some(sweep))
        continue;
    return NULL;
}

void decode_all(struct code *code)
{
    struct sweep sweep = {code, 0};
    GThread *threads[MAX_THREADS];
    size_t count = MIN(MIN(g_get_num_processors() - 1, MAX_THREADS), code->size / BYTES_PER_THREAD);
    for (size_t i = 0; i < count; i++)
        threads[i] = g_thread_try_new("decode", sweep_rest, &sweep, NULL);
    while (sweep_some(&sweep)) {
        size_t done = g_atomic_int_get(&sweep.next_range), total = code->ranges->len;
        if (code->options->progress && done < total)
            code->options->progress(binary_name(code->binary), done, total);
    }
    for (size_t i = 0; i < count; i++)
        if (threads[i])
            g_thread_join(threads[i]);
}

void decode_fully(const struct code *code, uint32_t at, struct instruction *instruction)
{
    memset(instruction, 0, sizeof *instruction);
    ZydisDecoderDecodeFull(&code->decoder, code->bytes + at, code->size - at, &instruction->info,
                           instruction->operands);
}

uint64_t decode_reference(const struct code *code, uint32_t at)
{
    enum operand operand = code->cells[at].operand;
    if (operand >= OPERAND_ADDRESS)
        return code->base + code_next(code, at) + code_int32(code, code_distance_field(code, at));
    ZydisDecodedInstruction info;
    return operand == OPERAND_ABSOLUTE && decode_info(code, at, &info)
               ? absolute_address(code, &info)
               : 0;
}

static ZydisRegister whole_of(ZydisRegister part)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

ZydisRegister decode_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? whole_of(operand->reg.value)
                                                        : ZYDIS_REGISTER_NONE;
}

bool decode_writes(const struct instruction *instruction, ZydisRegister whole_register)
{
    for (size_t i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if ((operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            decode_register(operand) == whole_register)
            return true;
    }
    return false;
}

enum register_use decode_use(const struct code *code, uint32_t at, ZydisRegister whole_register)
{
    struct instruction instruction;
    decode_fully(code, at, &instruction);
    const ZydisDecodedOperand *operands = instruction.operands;
    /* These give zero, whatever the register held. */
    bool clears = (instruction.info.mnemonic == ZYDIS_MNEMONIC_XOR ||
                   instruction.info.mnemonic == ZYDIS_MNEMONIC_SUB) &&
                  decode_register(&operands[0]) &&
                  operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                  operands[0].reg.value == operands[1].reg.value;
    enum register_use use = USE_NONE;
    for (size_t i = 0; i < instruction.info.operand_count && code_kind(code, at) != KIND_NOP; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        bool is_it = decode_register(operand) == whole_register;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY
                ? whole_of(operand->mem.base) == whole_register ||
                      whole_of(operand->mem.index) == whole_register
                : is_it && !clears && operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
            return USE_READS;
        /* These two are said to write, but leave the register alone if their source is zero. */
        if (is_it && operand->actions & ZYDIS_OPERAND_ACTION_WRITE &&
            instruction.info.mnemonic != ZYDIS_MNEMONIC_BSF &&
            instruction.info.mnemonic != ZYDIS_MNEMONIC_BSR)
            use = operand->size >= 32 ? USE_OVERWRITES : USE_WRITES_PART;
    }
    return use;
}

size_t machine_instruction_size(const uint8_t *bytes, size_t available)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction info;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, available, &info))
               ? info.length
               : 0;
}
