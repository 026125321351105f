/* Works out the number of each system call, to hook only those that the agent has to watch. */
#include "patch/x86_64/analysis/code.h"
#include "segment/waits.h"

#define UNKNOWN    NONE
#define UNDECIDED  (NONE - 1) /* only loops have been found so far */
#define JUMP_SIZE  5
#define STEP_LIMIT 400

struct search {
    const struct code *code;
    const struct function *function;
    GHashTable *visited; /* pairs of a branch target and a register */
    int steps;
};

static bool is_watched(const struct code *code, uint32_t number)
{
    static const uint32_t watched[] = {WATCHED_SYSCALLS, UNKNOWN, UNDECIDED};
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        if (number == watched[i])
            return true;
    return wait_kind_of(number) != WAIT_NONE || code->options->every_syscall;
}

bool syscalls_makes_task(uint32_t number)
{
    return number == SYS_clone || number == SYS_clone3 || number == SYS_fork || number == SYS_vfork;
}

/* Any one number stands for several that are not watched. */
static uint32_t either(const struct code *code, uint32_t first, uint32_t second)
{
    if (first == UNDECIDED || second == UNDECIDED || first == second)
        return MIN(first, second) == UNDECIDED ? MAX(first, second) : MIN(first, second);
    return is_watched(code, first) || is_watched(code, second) ? UNKNOWN : first;
}

static bool survives_call(ZydisRegister whole)
{
    return whole == ZYDIS_REGISTER_RBX || whole == ZYDIS_REGISTER_RBP ||
           (whole >= ZYDIS_REGISTER_R12 && whole <= ZYDIS_REGISTER_R15);
}

static uint32_t value_before(struct search *search, uint32_t at, ZydisRegister whole);

static uint32_t value_after(struct search *search, uint32_t at, ZydisRegister whole)
{
    enum kind kind = code_kind(search->code, at);
    if (++search->steps > STEP_LIMIT || (kind_is_call(kind) && !survives_call(whole)) ||
        (kind == KIND_SYSCALL && whole == ZYDIS_REGISTER_RAX))
        return UNKNOWN;
    struct instruction instruction;
    decode_fully(search->code, at, &instruction);
    if (!decode_writes(&instruction, whole))
        return value_before(search, at, whole);
    const ZydisDecodedOperand *source = &instruction.operands[1];
    if (instruction.info.operand_width < 32)
        return UNKNOWN;
    if (instruction.info.mnemonic == ZYDIS_MNEMONIC_XOR && decode_register(source) == whole)
        return 0;
    if (instruction.info.mnemonic != ZYDIS_MNEMONIC_MOV ||
        source->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return UNKNOWN;
    return source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE
               ? (uint32_t)source->imm.value.u
               : value_before(search, at, decode_register(source));
}

static uint32_t value_from_branches(struct search *search, uint32_t target, ZydisRegister whole)
{
    const struct code *code = search->code;
    uint32_t value = UNDECIDED;
    for (size_t i = 0; i < code->crossings->len; i++) {
        struct crossing crossing = g_array_index(code->crossings, struct crossing, i);
        if (crossing.to == target && ranges_function(code, crossing.from) != search->function)
            return UNKNOWN;
    }
    FOR_EACH_PART(range, code, search->function)
    {
        FOR_EACH_INSTRUCTION(at, code, range)
        {
            if (value != UNKNOWN && code_target(code, at) == target)
                value = either(code, value, value_after(search, at, whole));
        }
    }
    return value;
}

static uint32_t value_before(struct search *search, uint32_t at, ZydisRegister whole)
{
    const struct code *code = search->code;
    uint32_t value = UNDECIDED;
    if (code_has(code, at, MARK_PINNED))
        return UNKNOWN;
    if (code_has(code, at, MARK_TARGET)) {
        if (!g_hash_table_add(search->visited, GSIZE_TO_POINTER((size_t)whole << 32 | at)))
            return UNDECIDED;
        value = value_from_branches(search, at, whole);
    }
    if (value != UNKNOWN && code_has(code, at, MARK_FALLEN_INTO))
        value = either(code, value, value_after(search, code_previous(code, at), whole));
    return value;
}

/* Unwinders and debuggers know a signal trampoline by its bytes. */
static void protect_trampoline(struct code *code, struct function *function, uint32_t at)
{
    uint32_t first = code_has(code, at, MARK_FALLEN_INTO) ? code_previous(code, at) : at;
    code_mark(code, first, MARK_FIXED);
    code_mark(code, at, MARK_FIXED);
    if (first == code_range(code, function->range)->start) {
        function->flags |= PLAN_NOT_CALLED;
        function->refusal = REFUSAL_NOT_CALLED;
    }
    /* Its unwind entry covers a return address just behind it: see agent/tasks/signals.c. */
    const struct code_range *range = ranges_find(code, at);
    uint32_t behind = code_next(code, at);
    if (range->unwind_start == UNWIND_NO_CALLER && behind == range->end && behind < code->size &&
        decode_cell(code, behind) && code_kind(code, behind) == KIND_NOP &&
        code->cells[behind].size >= JUMP_SIZE &&
        !code_has(code, behind, MARK_CODE | MARK_PINNED | MARK_PADDING | MARK_DATA))
        g_array_append_val(code->signal_returns, behind);
}

void syscalls_find(struct code *code)
{
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    const struct function *unmapping = NULL;
    for (size_t i = 0; i < code->syscalls->len; i++) {
        uint32_t at = g_array_index(code->syscalls, uint32_t, i);
        struct function *function = ranges_function(code, at);
        if (!function)
            continue;
        function->flags |= PLAN_HAS_SYSCALL;
        g_hash_table_remove_all(visited);
        struct search search = {code, function, visited, 0};
        struct event_site site = {at, value_before(&search, at, ZYDIS_REGISTER_RAX)};
        /* A thread that unmaps its own stack and exits has none left for a hook. */
        bool has_stack = site.value != SYS_exit || function != unmapping;
        unmapping = site.value == SYS_munmap ? function : NULL;
        if (site.value == SYS_rt_sigreturn)
            protect_trampoline(code, function, at);
        else if (is_watched(code, site.value) && has_stack)
            g_array_append_val(code->watched_calls, site);
    }
}
