/*
 * The quick hooks clobber the flags and the stack below %rsp, as the ABI lets a call do. Assembly
 * does not always keep to the ABI, so this finds where it does not.
 */
#include "patch/x86_64/analysis/code.h"

#define STEP_LIMIT 200

struct search {
    const struct code *code;
    bool when_unsure;
    int steps;
};

static bool reads_flags(struct search *search, uint32_t at, unsigned flags)
{
    const struct code *code = search->code;
    while (at != NONE && code_has(code, at, MARK_CODE)) {
        struct cell cell = code->cells[at];
        if (cell.reads & flags)
            return true;
        flags &= ~cell.writes;
        if (!flags || cell.kind == KIND_CALL_INDIRECT || cell.kind == KIND_TRAP)
            return false;
        if (++search->steps > STEP_LIMIT)
            return search->when_unsure;
        if (cell.kind == KIND_JUMP_INDIRECT)
            return search->when_unsure && cell.operand != OPERAND_MEMORY_0;
        if (kind_is_return(cell.kind) || cell.kind == KIND_CALL) {
            const struct function *function =
                ranges_function(code, cell.kind == KIND_CALL ? code_target(code, at) : at);
            return function &&
                   (cell.kind == KIND_CALL ? function->careful_entry : function->returns_flags);
        }
        if (kind_is_conditional(cell.kind) && reads_flags(search, code_target(code, at), flags))
            return true;
        at = cell.kind == KIND_JUMP ? code_target(code, at) : code_next(code, at);
    }
    return false;
}

bool liveness_of_flags(const struct code *code, uint32_t at, unsigned flags)
{
    return reads_flags(&(struct search){code, true, 0}, at, flags);
}

static bool is_seen_to_read_flags(const struct code *code, uint32_t at)
{
    return reads_flags(&(struct search){code, false, 0}, at, FLAGS_ALL);
}

/* Whether the first thing that a function does with the red zone is to read it. */
static bool starts_by_reading_red_zone(const struct code *code, const struct code_range *head)
{
    for (uint32_t at = head->start;
         head->uses_red_zone && code_has(code, at, MARK_CODE) && code_kind(code, at) < KIND_BRANCH;
         at = code_next(code, at)) {
        if (code->cells[at].operand != OPERAND_RED_ZONE)
            continue;
        struct instruction instruction;
        decode_fully(code, at, &instruction);
        return instruction.operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY ||
               (instruction.operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_READ);
    }
    return false;
}

static bool raise_to(bool *flag, bool value)
{
    bool changed = value && !*flag;
    *flag |= value;
    return changed;
}

static bool check_calls(const struct code *code, const struct code_range *range)
{
    bool changed = false;
    FOR_EACH_INSTRUCTION(at, code, range)
    {
        uint32_t next = code_next(code, at);
        if (code_kind(code, at) != KIND_CALL || !code_has(code, next, MARK_FALLEN_INTO))
            continue;
        bool flags = is_seen_to_read_flags(code, next);
        struct function *callee =
            flags || range->uses_red_zone ? ranges_function(code, code_target(code, at)) : NULL;
        /* What follows a call that never returns has nothing to do with it. */
        if (!callee || !code_range(code, callee->range)->may_return)
            continue;
        changed |= raise_to(&callee->returns_flags, flags);
        changed |= raise_to(&callee->careful_exit, true);
        changed |= raise_to(&callee->careful_entry, range->uses_red_zone);
    }
    return changed;
}

static bool check_crossing(const struct code *code, struct crossing crossing)
{
    const struct code_range *source = ranges_find(code, crossing.from);
    const struct code_range *target = ranges_find(code, crossing.to);
    struct function *from = code_function(code, source->function);
    struct function *to = code_function(code, target->function);
    if (!from || !to || from == to)
        return false;
    bool changed = raise_to(&to->returns_flags, from->returns_flags);
    changed |= raise_to(&to->careful_exit, from->careful_exit);
    changed |= raise_to(&to->careful_entry, from->careful_entry && from->careful_exit);
    changed |= raise_to(&to->careful_entry, source->uses_red_zone && target->uses_red_zone);
    return changed;
}

void liveness_find_careful(struct code *code)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < code->functions->len; i++) {
            struct function *function = code_function(code, i);
            const struct code_range *head = code_range(code, function->range);
            changed |=
                raise_to(&function->careful_entry, is_seen_to_read_flags(code, head->start) ||
                                                       starts_by_reading_red_zone(code, head));
            FOR_EACH_PART(range, code, function)
            changed |= check_calls(code, range);
        }
        for (size_t i = 0; i < code->crossings->len; i++)
            changed |= check_crossing(code, g_array_index(code->crossings, struct crossing, i));
    }
}
