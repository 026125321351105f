/* A chosen function that ends in a jump is closed by the `ret` of another, which needs its hook. */
#include "patch/x86_64/analysis/code.h"
#include "symbols/pointers.h"

static void add_jump(const struct code *code, struct draft *draft, uint32_t from, uint32_t target)
{
    uint32_t to = target == NONE ? NONE : ranges_find(code, target)->function;
    if (to != NONE && to != from)
        draft_edge(draft, TABLE_TAIL_JUMPS, from, to);
}

/* For a jump through a word that is found relative to %rip. Returns false if it is a variable. */
static bool add_jump_through_slot(const struct code *code, struct draft *draft, uint32_t from,
                                  uint32_t at)
{
    const struct pointer *slot = pointers_at(code->pointers, decode_reference(code, at));
    if (slot && slot->value)
        add_jump(code, draft, from, code_place(code, slot->value));
    if (slot && slot->symbol)
        draft_edge(draft, TABLE_TAIL_IMPORTS, from, draft_string(draft, slot->symbol));
    return slot && slot->symbol;
}

static void add_jump_through_plt(struct code *code, struct draft *draft, uint32_t from, uint32_t at)
{
    if (decode_cell(code, at) && code_kind(code, at) == KIND_ENDBR)
        at = code_next(code, at);
    if (decode_cell(code, at) && code_kind(code, at) == KIND_JUMP_INDIRECT &&
        code->cells[at].operand == OPERAND_MEMORY_0)
        add_jump_through_slot(code, draft, from, at);
}

/* A switch adds a table's address to an entry just before it jumps, or indexes a table itself. */
static bool is_switch(const struct code *code, const struct code_range *range, uint32_t at)
{
    if (!range->has_table || !code_has(code, at, MARK_FALLEN_INTO))
        return false;
    struct instruction before;
    decode_fully(code, code_previous(code, at), &before);
    return code->cells[at].operand == OPERAND_ABSOLUTE ||
           (before.info.mnemonic == ZYDIS_MNEMONIC_ADD &&
            decode_register(&before.operands[0]) != ZYDIS_REGISTER_RSP);
}

static void add_indirect_jumps(struct code *code, struct draft *draft,
                               const struct code_range *range)
{
    FOR_EACH_INSTRUCTION(at, code, range)
    {
        if (code_kind(code, at) != KIND_JUMP_INDIRECT)
            continue;
        if (code->cells[at].operand == OPERAND_MEMORY_0
                ? !add_jump_through_slot(code, draft, range->function, at)
                : !is_switch(code, range, at))
            code_function(code, range->function)->flags |= ROW_JUMPS_ANYWHERE;
    }
}

static void add_exports(const struct code *code, struct draft *draft)
{
    for (size_t i = 0; i < code->symbols->symbols->len; i++) {
        const struct symbol *symbol = &g_array_index(code->symbols->symbols, struct symbol, i);
        if (!symbol->exported)
            continue;
        uint32_t function = ranges_find(code, code_place(code, symbol->address))->function;
        if (function != NONE)
            draft_edge(draft, TABLE_EXPORTS, function, draft_string(draft, symbol->name));
    }
}

/* A jump to an ifunc is recorded as one to its resolver, which so stands for all its choices. */
static void add_resolved(const struct code *code, struct draft *draft, uint32_t resolver)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    functions_resolved_by(code, code_function(code, resolver), found);
    for (size_t i = 0; i < found->len; i++)
        draft_edge(draft, TABLE_TAIL_JUMPS, resolver, g_array_index(found, uint32_t, i));
}

void tail_jumps_record(struct code *code, struct draft *draft)
{
    for (size_t i = 0; i < code->crossings->len; i++) {
        struct crossing crossing = g_array_index(code->crossings, struct crossing, i);
        uint32_t from = ranges_find(code, crossing.from)->function;
        if (from == NONE)
            continue;
        if (ranges_find(code, crossing.to)->function == NONE)
            add_jump_through_plt(code, draft, from, crossing.to);
        else
            add_jump(code, draft, from, crossing.to);
    }
    FOR_EACH_RANGE(range, code)
    {
        if (range->function != NONE)
            add_indirect_jumps(code, draft, range);
    }
    for (size_t i = 0; i < code->functions->len; i++)
        if (code_function(code, i)->flags & ROW_RESOLVER)
            add_resolved(code, draft, i);
    add_exports(code, draft);
}
