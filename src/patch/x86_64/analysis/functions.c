/* Decides which ranges are functions and which are cold parts of others, and names them. */
#include "patch/x86_64/analysis/code.h"
#include "symbols/pointers.h"

#define MANY (NONE - 1)

/* How the rest of the module leads to one range. */
struct approaches {
    uint32_t source;     /* the range that jumps to it: NONE, one index, or MANY */
    uint32_t returns_to; /* a range into whose middle it jumps */
    bool conditional;    /* some branch or fall leads to it, and not only jumps */
};

static uint32_t index_of(const struct code *code, const struct code_range *range)
{
    return range - code_range(code, 0);
}

static struct approaches *find_approaches(const struct code *code)
{
    struct approaches *all = g_new(struct approaches, code->ranges->len);
    for (size_t i = 0; i < code->ranges->len; i++)
        all[i] = (struct approaches){NONE, NONE, false};
    for (size_t i = 0; i < code->crossings->len; i++) {
        struct crossing crossing = g_array_index(code->crossings, struct crossing, i);
        uint32_t from = index_of(code, ranges_find(code, crossing.from));
        const struct code_range *range = ranges_find(code, crossing.to);
        struct approaches *to = &all[index_of(code, range)];
        to->source = to->source == NONE || to->source == from ? from : MANY;
        to->conditional |= code_kind(code, crossing.from) != KIND_JUMP;
        if (crossing.to != range->start)
            all[from].returns_to = index_of(code, range);
    }
    return all;
}

static uint32_t range_named_like_parent(const struct code *code, const struct code_range *part)
{
    size_t length = symbol_cold_parent_length(part->symbol->name);
    FOR_EACH_RANGE(range, code)
    {
        if (range->symbol && strncmp(range->symbol->name, part->symbol->name, length) == 0 &&
            !range->symbol->name[length])
            return index_of(code, range);
    }
    return NONE;
}

/* Compilers write the FDE of a cold part straight after that of its function. */
static bool unwinds_after(const struct code_range *part, const struct code_range *parent)
{
    return parent->unwind_index != NONE && part->unwind_index == parent->unwind_index + 1;
}

static bool looks_split_off(const struct code *code, const struct code_range *range,
                            struct approaches approaches)
{
    if (approaches.source >= MANY ||
        (code_has(code, range->start, MARK_TAKEN) && !code_has(code, range->start, MARK_CASE) &&
         range->unwind_start == UNWIND_AFTER_CALL) ||
        (range->symbol && range->symbol->kind <= SYMBOL_FUNCTION))
        return false;
    const struct code_range *source = code_range(code, approaches.source);
    if (approaches.returns_to == approaches.source || range->unwind_start != UNWIND_AFTER_CALL)
        return true;
    if (range->source == RANGE_OPEN)
        return approaches.conditional;
    return unwinds_after(range, source) && (approaches.conditional || range->start < source->start);
}

/* The range that this one is a part of, or NONE. */
static uint32_t find_parent(const struct code *code, const struct code_range *range,
                            struct approaches approaches, const GArray *by_unwind_index)
{
    /* LLVM also calls `.cold` the functions that it outlines. */
    if (code_has(code, range->start, MARK_CALLED))
        return NONE;
    if (looks_split_off(code, range, approaches))
        return approaches.source;
    bool by_table = code_has(code, range->start, MARK_CASE);
    if (!range->named_cold &&
        (range->symbol || (range->unwind_start != UNWIND_MID_FRAME && !by_table)))
        return NONE;
    if (approaches.source < MANY)
        return approaches.source;
    if (approaches.returns_to != NONE)
        return approaches.returns_to;
    uint32_t before = range->unwind_index - 1 < by_unwind_index->len
                          ? g_array_index(by_unwind_index, uint32_t, range->unwind_index - 1)
                          : 0;
    if (before && (range->named_cold || code_range(code, before - 1)->jumps_indirectly))
        return before - 1;
    return range->named_cold ? range_named_like_parent(code, range) : NONE;
}

/* For each FDE, one more than the index of its range, or 0. */
static GArray *index_by_unwind_order(const struct code *code)
{
    GArray *indexes = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    FOR_EACH_RANGE(range, code)
    {
        if (range->unwind_index == NONE)
            continue;
        g_array_set_size(indexes, MAX(indexes->len, range->unwind_index + 1));
        g_array_index(indexes, uint32_t, range->unwind_index) = index_of(code, range) + 1;
    }
    return indexes;
}

static uint32_t root_of(const uint32_t *parents, uint32_t index)
{
    while (parents[index] != NONE)
        index = parents[index];
    return index;
}

/* In a file without sections, the PLT shows only by its shape. */
static bool is_plt_entry(const struct code *code, const struct code_range *range)
{
    uint32_t at = range->start;
    if (code_kind(code, at) == KIND_ENDBR)
        at = code_next(code, at);
    return !range->symbol && !binary_section(code->binary, ".text") &&
           code->cells[at].operand == OPERAND_MEMORY_0 &&
           code->bytes[code_next(code, at) - 6] == 0xff;
}

static void join_ranges(struct code *code)
{
    g_autofree struct approaches *approaches = find_approaches(code);
    g_autoptr(GArray) by_unwind_index = index_by_unwind_order(code);
    g_autofree uint32_t *parents = g_new(uint32_t, code->ranges->len);
    memset(parents, 0xff, code->ranges->len * sizeof *parents);
    FOR_EACH_RANGE(range, code)
    {
        uint32_t index = index_of(code, range);
        if (range->source > RANGE_OPEN || is_plt_entry(code, range))
            continue;
        uint32_t parent = find_parent(code, range, approaches[index], by_unwind_index);
        if (parent != NONE && root_of(parents, parent) != index) {
            parents[index] = parent;
            continue;
        }
        struct function function = {.range = index, .symbol = range->symbol};
        range->function = code->functions->len;
        g_array_append_val(code->functions, function);
    }
    FOR_EACH_RANGE(range, code)
    {
        struct code_range *head = code_range(code, root_of(parents, index_of(code, range)));
        if (head != range && head->function != NONE) {
            range->function = head->function;
            range->next_part = head->next_part;
            head->next_part = index_of(code, range);
        }
    }
}

static struct function *function_starting_at(const struct code *code, uint32_t at)
{
    struct function *function = ranges_function(code, at);
    return function && code_range(code, function->range)->start == at ? function : NULL;
}

void functions_resolved_by(const struct code *code, const struct function *resolver, GArray *found)
{
    FOR_EACH_PART(range, code, resolver)
    {
        FOR_EACH_INSTRUCTION(at, code, range)
        {
            uint64_t address = decode_reference(code, at);
            const struct pointer *slot = pointers_at(code->pointers, address);
            if (code->cells[at].operand == OPERAND_MEMORY_0 && code_kind(code, at) == KIND_PLAIN)
                address = slot ? slot->value : 0;
            const struct function *function =
                address ? function_starting_at(code, code_place(code, address)) : NULL;
            if (function && function != resolver)
                g_array_append_val(found, code_range(code, function->range)->function);
        }
    }
}

/* Users call `memset`, and have never heard of `__memset_avx2_unaligned_erms`. */
static void name_implementations(struct code *code, const struct function *resolver)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    functions_resolved_by(code, resolver, found);
    for (size_t i = 0; i < found->len; i++) {
        struct function *function = code_function(code, g_array_index(found, uint32_t, i));
        const struct symbol *own = function->symbol;
        if (function->flags & ROW_RESOLVER)
            continue;
        function->is_ifunc_choice = true;
        if (aliases_is_second_name(resolver->symbol->name)) {
            function->alias_symbol = resolver->symbol;
            continue;
        }
        if (!own || (own->kind != SYMBOL_RESOLVER && !own->exported) ||
            (own->kind == SYMBOL_RESOLVER && symbol_compare_names(resolver->symbol, own) < 0))
            function->symbol = resolver->symbol;
    }
}

static bool leaves_somehow(const struct code *code, const struct code_range *range)
{
    FOR_EACH_INSTRUCTION(at, code, range)
    {
        enum kind kind = code_kind(code, at);
        if (kind_is_return(kind) || kind == KIND_JUMP_INDIRECT || kind == KIND_JUMP)
            return true;
    }
    return false;
}

static bool is_never_called(const struct code *code, const struct code_range *range)
{
    uint32_t first = range->start;
    if (code_has(code, first, MARK_CALLED) || !range_is_decoded(range))
        return false;
    if (range->unwind_start == UNWIND_NO_CALLER || range->named_cold)
        return true;
    if (range->unwind_start == UNWIND_MID_FRAME)
        return !range->symbol || !range->symbol->exported;
    if (code->base + first == binary_header(code->binary)->e_entry)
        return !leaves_somehow(code, range);
    /* What makecontext has a fiber return to: it starts by dropping the stack. */
    if (code_kind(code, first) == KIND_ENDBR)
        first = code_next(code, first);
    return code_kind(code, first) == KIND_STACK_LOAD && !leaves_somehow(code, range);
}

static bool ends_epilogue(const struct code *code, uint32_t at)
{
    while (code_has(code, at, MARK_FALLEN_INTO)) {
        at = code_previous(code, at);
        struct instruction instruction;
        decode_fully(code, at, &instruction);
        if (code_kind(code, at) >= KIND_BRANCH)
            break;
        if (decode_writes(&instruction, ZYDIS_REGISTER_RSP))
            return true;
    }
    return false;
}

/* A jump to the entry is a loop, unless the function first takes its frame down for it. */
static void find_loops_to_entry(struct code *code, struct function *function)
{
    uint32_t entry = code_range(code, function->range)->start;
    FOR_EACH_PART(range, code, function)
    {
        FOR_EACH_INSTRUCTION(at, code, range)
        {
            if (code_kind(code, at) == KIND_CALL || code_target(code, at) != entry)
                continue;
            if (code_kind(code, at) == KIND_JUMP && ends_epilogue(code, at))
                code_mark(code, at, MARK_RECURSES);
            else
                function->loops_to_entry = true;
        }
    }
}

static void judge(struct code *code, struct function *function)
{
    const struct code_range *head = code_range(code, function->range);
    function->level = LEVEL_COUNTED;
    if (function->symbol && function->symbol->kind == SYMBOL_RESOLVER)
        function->flags |= ROW_RESOLVER;
    if (code_has(code, head->start, MARK_TAKEN))
        function->flags |= ROW_ADDRESS_TAKEN;
    function->is_tail_called =
        code_has(code, head->start, MARK_TAKEN | MARK_TARGET | MARK_FALLEN_INTO);
    if (function->symbol && g_str_equal(function->symbol->name, "main"))
        function->flags |= PLAN_MAIN;
    if (is_never_called(code, head)) {
        function->flags |= PLAN_NOT_CALLED;
        function->refusal = REFUSAL_NOT_CALLED;
    } else if (head->table_holds_start) {
        function->refusal = "a jump table leads back to its first instruction";
    }
    FOR_EACH_PART(range, code, function)
    {
        if (range->undecodable) {
            function->refusal = "it holds an unknown instruction";
            function->level = LEVEL_UNTOUCHED;
        }
    }
    if (code_has(code, head->start, MARK_TARGET))
        find_loops_to_entry(code, function);
}

static void flag_start_up(struct code *code)
{
    static const struct symbol main_symbol = {.name = "main", .kind = SYMBOL_FUNCTION};
    struct function *main = function_starting_at(code, code->main);
    if (main) {
        main->flags |= PLAN_MAIN;
        main->symbol = main->symbol ? main->symbol : &main_symbol;
    }
    g_autoptr(GArray) addresses = pointers_initializers(code->binary, code->pointers);
    for (size_t i = 0; i < addresses->len; i++) {
        struct function *function =
            function_starting_at(code, code_place(code, g_array_index(addresses, uint64_t, i)));
        if (function)
            function->flags |= PLAN_INITIALIZER;
    }
}

/* An implementation that only the second name's resolver chooses simply has that name. */
static void number_aliases(struct code *code)
{
    uint32_t next_row = code->functions->len;
    for (size_t i = 0; i < code->functions->len; i++) {
        struct function *function = code_function(code, i);
        if (function->alias_symbol && function->symbol && function->symbol->kind == SYMBOL_RESOLVER)
            function->alias = next_row++;
        else if (function->alias_symbol)
            function->symbol = function->alias_symbol;
    }
}

void functions_find(struct code *code)
{
    join_ranges(code);
    for (size_t i = 0; i < code->functions->len; i++) {
        struct function *function = code_function(code, i);
        code_mark(code, code_range(code, function->range)->start, MARK_PINNED);
        judge(code, function);
    }
    for (size_t i = 0; i < code->functions->len; i++)
        if (code_function(code, i)->flags & ROW_RESOLVER)
            name_implementations(code, code_function(code, i));
    number_aliases(code);
    flag_start_up(code);
}
