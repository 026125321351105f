/*
 * Recognises longjmp, the unwinder's last step and context switches by what they have in common:
 * they load %rsp with a value that is not their own frame's, and then leave.
 */
#include "patch/x86_64/analysis/code.h"

#define LEAVE 0xc9

/* What a function does with its own stack pointer. */
struct habits {
    bool has_frame_pointer;
    bool saves_stack;
    uint32_t copies; /* the registers that it is put in, a bit for each */
};

struct walk {
    struct code *code;
    const struct function *function;
    struct habits habits;
    GHashTable *visited;
};

static uint32_t bit_of(ZydisRegister whole)
{
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? 1u << (whole - ZYDIS_REGISTER_RAX)
               : 0;
}

/* The register whose value, perhaps plus a constant, a `mov` or `lea` copies. */
static ZydisRegister copied_register(const struct instruction *instruction)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_LEA)
        return source->mem.index == ZYDIS_REGISTER_NONE ? source->mem.base : ZYDIS_REGISTER_NONE;
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV ? decode_register(source)
                                                            : ZYDIS_REGISTER_NONE;
}

static bool reads_own_stack(const struct instruction *instruction)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
           source->type == ZYDIS_OPERAND_TYPE_MEMORY && source->mem.base == ZYDIS_REGISTER_RSP;
}

static void note_habit(struct habits *habits, const struct instruction *instruction)
{
    ZydisRegister destination = decode_register(&instruction->operands[0]);
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_XCHG)
        habits->saves_stack |= decode_writes(instruction, ZYDIS_REGISTER_RSP);
    if (copied_register(instruction) != ZYDIS_REGISTER_RSP || destination == ZYDIS_REGISTER_RSP)
        return;
    bool is_lea = instruction->info.mnemonic == ZYDIS_MNEMONIC_LEA;
    habits->has_frame_pointer |= destination == ZYDIS_REGISTER_RBP && !is_lea;
    /* An address below the stack pointer is that of a buffer. */
    if (!is_lea || instruction->operands[1].mem.disp.value >= 0) {
        habits->saves_stack = true;
        habits->copies |= bit_of(destination);
    }
}

static struct habits find_habits(const struct code *code, const struct function *function)
{
    struct habits habits = {0};
    FOR_EACH_PART(range, code, function)
    {
        FOR_EACH_INSTRUCTION(at, code, range)
        {
            struct instruction instruction;
            decode_fully(code, at, &instruction);
            note_habit(&habits, &instruction);
        }
    }
    return habits;
}

/* The instruction that last wrote a register in the straight code before `at`. */
static bool find_definition(const struct code *code, uint32_t at, ZydisRegister whole,
                            struct instruction *definition)
{
    while (code_has(code, at, MARK_FALLEN_INTO)) {
        at = code_previous(code, at);
        if (code_kind(code, at) >= KIND_BRANCH)
            return false;
        decode_fully(code, at, definition);
        if (decode_writes(definition, whole))
            return true;
    }
    return false;
}

/* Compilers leave a frame by `lea -N(%rbp), %rsp`, so that needs no look at the function. */
static bool is_plain_epilogue(const struct instruction *load)
{
    return load->info.mnemonic == ZYDIS_MNEMONIC_LEA && load->operands[1].mem.disp.value < 0 &&
           copied_register(load) == ZYDIS_REGISTER_RBP;
}

static bool restores_own_stack(const struct walk *walk, uint32_t at)
{
    struct instruction load, definition;
    decode_fully(walk->code, at, &load);
    if (is_plain_epilogue(&load) || reads_own_stack(&load))
        return true;
    ZydisRegister source = copied_register(&load);
    if (!bit_of(source))
        return false;
    bool was_copied = walk->habits.copies & bit_of(source);
    /* A function that realigns its stack keeps the old one, plus a word, in its frame. */
    if (was_copied && load.info.mnemonic == ZYDIS_MNEMONIC_LEA &&
        load.operands[1].mem.disp.value < 0)
        return true;
    if (!find_definition(walk->code, at, source, &definition))
        return was_copied;
    return copied_register(&definition) == ZYDIS_REGISTER_RSP ||
           (walk->habits.saves_stack && reads_own_stack(&definition));
}

static void add_way_out(struct walk *walk, uint32_t at)
{
    struct habits habits = walk->habits;
    struct event_site site = {
        at, (kind_is_return(code_kind(walk->code, at)) ? JUMP_BY_RETURN : 0) |
                (habits.saves_stack && !habits.has_frame_pointer ? JUMP_SAVES_STACK : 0)};
    g_array_append_val(walk->code->stack_jumps, site);
}

/*
 * Code that frees a variable-length array also loads %rsp, but it has a frame pointer and goes back
 * to that before it leaves. `straight` is whether nothing has branched or called since the load.
 */
static void find_ways_out(struct walk *walk, uint32_t at, bool straight)
{
    const struct code *code = walk->code;
    bool keeps_frame = walk->habits.has_frame_pointer;
    while (ranges_function(code, at) == walk->function && code_has(code, at, MARK_CODE) &&
           g_hash_table_add(walk->visited, GUINT_TO_POINTER(at))) {
        enum kind kind = code_kind(code, at);
        if (kind_is_return(kind) || kind == KIND_JUMP_INDIRECT)
            add_way_out(walk, at);
        if (!kind_falls_through(kind) && kind != KIND_JUMP)
            return;
        if (keeps_frame && code->bytes[at] == LEAVE)
            return;
        if (kind == KIND_STACK_LOAD && restores_own_stack(walk, at))
            return;
        if (keeps_frame && straight) {
            struct instruction instruction;
            decode_fully(code, at, &instruction);
            keeps_frame = !decode_writes(&instruction, ZYDIS_REGISTER_RBP);
        }
        straight &= kind < KIND_BRANCH;
        /* What is left of a function with a frame pointer is the ordinary way out. */
        if (keeps_frame && !straight)
            return;
        if (kind_is_conditional(kind))
            find_ways_out(walk, code_target(code, at), false);
        at = kind == KIND_JUMP ? code_target(code, at) : code_next(code, at);
    }
}

static void examine(struct code *code, const struct function *function)
{
    g_autoptr(GHashTable) visited = NULL;
    struct walk walk = {.code = code, .function = function};
    FOR_EACH_PART(range, code, function)
    {
        if (!range->loads_stack)
            continue;
        FOR_EACH_INSTRUCTION(at, code, range)
        {
            if (code_kind(code, at) != KIND_STACK_LOAD)
                continue;
            struct instruction load;
            decode_fully(code, at, &load);
            if (is_plain_epilogue(&load))
                continue;
            if (!visited) {
                walk.visited = visited = g_hash_table_new(NULL, NULL);
                walk.habits = find_habits(code, function);
            }
            if (!restores_own_stack(&walk, at))
                find_ways_out(&walk, code_next(code, at), true);
        }
    }
}

void stack_jumps_find(struct code *code)
{
    for (size_t i = 0; i < code->functions->len; i++)
        examine(code, code_function(code, i));
    g_array_sort(code->stack_jumps, tables_compare);
}
