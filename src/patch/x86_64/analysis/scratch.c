/*
 * Hooks work in %r10 and %r11, and saving them is a quarter of their instructions. The ABI lets any
 * function clobber both, but callers may know better: GCC keeps values in registers that a callee
 * is seen to leave alone, assembly has conventions of its own, and %r10 carries a nested function's
 * static chain. So hooks save them unless two things hold.
 *
 * The function does not read either before it has written it, as one would that takes an argument
 * there or that saves them. And no caller can count on them: the function calls code that the
 * compiler could not see, or is itself only called from other modules.
 */
#include "patch/x86_64/analysis/code.h"

#define STEP_LIMIT  2000
#define DEPTH_LIMIT 8

enum answer {
    ANSWER_UNKNOWN,
    ANSWER_NO,
    ANSWER_YES
};

struct search {
    const struct code *code;
    uint8_t *answers; /* for each function, whether it reads them */
    uint32_t *visits; /* for each place, the walk that last came to it */
    uint32_t walk_count;
};

struct walk {
    const struct function *function;
    ZydisRegister whole;
    uint32_t number;
    int steps, depth;
};

static bool function_reads(struct search *search, uint32_t place, int depth);

static bool is_import(const struct code *code, uint32_t at)
{
    uint32_t target = code_target(code, at);
    return target == NONE
               ? code->cells[at].operand == OPERAND_MEMORY_0 && code_kind(code, at) >= KIND_CALL
               : ranges_find(code, target)->source == RANGE_FOREIGN;
}

/* Where a table leads is not known here, but if no instruction names the registers, none reads
 * them. */
static bool switch_reads(const struct code *code, const struct function *function, uint32_t at)
{
    bool reads = !ranges_find(code, at)->has_table;
    FOR_EACH_PART(range, code, function)
    {
        FOR_EACH_INSTRUCTION(each, code, range)
        reads |= code->names_scratch[each];
    }
    return reads;
}

static bool path_reads(struct search *search, struct walk *walk, uint32_t at)
{
    const struct code *code = search->code;
    for (; search->visits[at] != walk->number; at = code_next(code, at)) {
        if (ranges_function(code, at) != walk->function)
            return function_reads(search, at, walk->depth + 1);
        search->visits[at] = walk->number;
        enum register_use use =
            code->names_scratch[at] ? decode_use(code, at, walk->whole) : USE_NONE;
        enum kind kind = code_kind(code, at);
        if (!code_has(code, at, MARK_CODE) || use == USE_OVERWRITES)
            return false;
        /* A system call's fourth argument is in %r10. */
        if (use == USE_READS || ++walk->steps > STEP_LIMIT || kind == KIND_SYSCALL)
            return true;
        if (kind == KIND_CALL && !is_import(code, at))
            return function_reads(search, code_target(code, at), walk->depth + 1);
        if (kind == KIND_JUMP_INDIRECT && !is_import(code, at))
            return switch_reads(code, walk->function, at);
        if (kind_has_target(kind) && kind != KIND_CALL && !is_import(code, at) &&
            (code_target(code, at) == NONE || path_reads(search, walk, code_target(code, at))))
            return true;
        if (!kind_falls_through(kind) || kind_is_call(kind))
            return false;
    }
    return false;
}

/* For control that comes to `place` from another function. */
static bool function_reads(struct search *search, uint32_t place, int depth)
{
    const struct code *code = search->code;
    const struct function *function = ranges_function(code, place);
    if (!function || depth > DEPTH_LIMIT)
        return true;
    bool is_entry = code_range(code, function->range)->start == place;
    uint8_t *answer =
        is_entry ? &search->answers[function - code_function(code, 0)] : &(uint8_t){0};
    if (*answer == ANSWER_UNKNOWN) {
        *answer = ANSWER_NO; /* a recursive call adds no path of its own */
        for (ZydisRegister whole = ZYDIS_REGISTER_R10; whole <= ZYDIS_REGISTER_R11; whole++)
            if (path_reads(search, &(struct walk){function, whole, ++search->walk_count, 0, depth},
                           place))
                *answer = ANSWER_YES;
    }
    return *answer == ANSWER_YES;
}

/* `call *(%rax)` is how a TLS descriptor is called, and that keeps every register. */
static bool calls_unseen_code(const struct code *code, uint32_t at)
{
    enum kind kind = code_kind(code, at);
    if (kind == KIND_CALL_INDIRECT)
        return code->cells[at].size > 2 || code->bytes[at + 1] != 0x10;
    const struct function *callee = ranges_function(code, code_target(code, at));
    return kind >= KIND_BRANCH && (is_import(code, at) || (callee && callee->clobbers_scratch));
}

static bool is_known_to_clobber(const struct code *code, const struct function *function)
{
    const struct symbol *symbol = function->symbol;
    if (symbol && symbol->exported &&
        !code_has(code, code_range(code, function->range)->start,
                  MARK_CALLED | MARK_TARGET | MARK_FALLEN_INTO))
        return true;
    FOR_EACH_PART(range, code, function)
    {
        FOR_EACH_INSTRUCTION(at, code, range)
        {
            if (calls_unseen_code(code, at))
                return true;
        }
    }
    return false;
}

/* A function that others jump into returns for them, and so must keep whatever they keep. */
static bool follow_crossings(const struct code *code, bool *keeps)
{
    bool changed = false;
    for (size_t i = 0; i < code->crossings->len; i++) {
        struct crossing crossing = g_array_index(code->crossings, struct crossing, i);
        uint32_t from = ranges_find(code, crossing.from)->function;
        const struct code_range *to = ranges_find(code, crossing.to);
        if (from != NONE && to->function != NONE && keeps[from] && !keeps[to->function] &&
            crossing.to != code_range(code, code_function(code, to->function)->range)->start)
            changed = keeps[to->function] = true;
    }
    return changed;
}

void scratch_find_free(struct code *code)
{
    size_t count = code->functions->len;
    g_autofree uint8_t *answers = g_new0(uint8_t, count + 1);
    g_autofree uint32_t *visits = g_new0(uint32_t, code->size + CODE_SLACK);
    g_autofree bool *keeps = g_new0(bool, count + 1);
    struct search search = {code, answers, visits, 0};
    for (size_t i = 0; i < count; i++)
        keeps[i] =
            function_reads(&search, code_range(code, code_function(code, i)->range)->start, 0);
    while (follow_crossings(code, keeps))
        continue;

    /* Callees mostly come first in a file, so a few rounds find nearly all. */
    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < count; i++) {
            struct function *function = code_function(code, i);
            if (!function->clobbers_scratch && !keeps[i])
                function->clobbers_scratch = is_known_to_clobber(code, function);
        }
    }
}
