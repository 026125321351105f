/* Decides which regions are functions and which are cold parts of others, and names them. */
#include "patch/x86_64/code.h"
#include "symbols/pointers.h"

#define MANY (NONE - 1)

/* How the rest of the module leads to one region. */
struct approaches {
    uint32_t source;     /* the region that jumps to it: NONE, one index, or MANY */
    uint32_t returns_to; /* a region into whose middle it jumps */
    bool conditional;    /* some branch or fall leads to it, and not only jumps */
};

static uint32_t index_of(const struct code *code, const struct region *region)
{
    return region - code_region(code, 0);
}

static struct approaches *find_approaches(const struct code *code)
{
    struct approaches *all = g_new(struct approaches, code->regions->len);
    for (size_t i = 0; i < code->regions->len; i++)
        all[i] = (struct approaches){NONE, NONE, false};
    for (size_t i = 0; i < code->crossings->len; i++) {
        struct crossing crossing = g_array_index(code->crossings, struct crossing, i);
        uint32_t from = index_of(code, regions_find(code, crossing.from));
        const struct region *region = regions_find(code, crossing.to);
        struct approaches *to = &all[index_of(code, region)];
        to->source = to->source == NONE || to->source == from ? from : MANY;
        to->conditional |= code_kind(code, crossing.from) != KIND_JUMP;
        if (crossing.to != region->start)
            all[from].returns_to = index_of(code, region);
    }
    return all;
}

static uint32_t region_named_like_parent(const struct code *code, const struct region *part)
{
    size_t length = symbol_cold_parent_length(part->symbol->name);
    FOR_EACH_REGION(region, code)
    {
        if (region->symbol && strncmp(region->symbol->name, part->symbol->name, length) == 0 &&
            !region->symbol->name[length])
            return index_of(code, region);
    }
    return NONE;
}

/* Compilers write the FDE of a cold part straight after that of its function. */
static bool unwinds_after(const struct region *part, const struct region *parent)
{
    return parent->unwind_index != NONE && part->unwind_index == parent->unwind_index + 1;
}

static bool looks_split_off(const struct code *code, const struct region *region,
                            struct approaches approaches)
{
    if (approaches.source >= MANY ||
        (code_has(code, region->start, MARK_TAKEN) && !code_has(code, region->start, MARK_CASE) &&
         region->unwind_start == UNWIND_AFTER_CALL) ||
        (region->symbol && region->symbol->kind <= SYMBOL_FUNCTION))
        return false;
    const struct region *source = code_region(code, approaches.source);
    if (approaches.returns_to == approaches.source || region->unwind_start != UNWIND_AFTER_CALL)
        return true;
    if (region->source == REGION_OPEN)
        return approaches.conditional;
    return unwinds_after(region, source) &&
           (approaches.conditional || region->start < source->start);
}

/* The region that this one is a part of, or NONE. */
static uint32_t find_parent(const struct code *code, const struct region *region,
                            struct approaches approaches, const GArray *by_unwind_index)
{
    /* LLVM also calls `.cold` the functions that it outlines. */
    if (code_has(code, region->start, MARK_CALLED))
        return NONE;
    if (looks_split_off(code, region, approaches))
        return approaches.source;
    bool by_table = code_has(code, region->start, MARK_CASE);
    if (!region->named_cold &&
        (region->symbol || (region->unwind_start != UNWIND_MID_FRAME && !by_table)))
        return NONE;
    if (approaches.source < MANY)
        return approaches.source;
    if (approaches.returns_to != NONE)
        return approaches.returns_to;
    uint32_t before = region->unwind_index - 1 < by_unwind_index->len
                          ? g_array_index(by_unwind_index, uint32_t, region->unwind_index - 1)
                          : 0;
    if (before && (region->named_cold || code_region(code, before - 1)->jumps_indirectly))
        return before - 1;
    return region->named_cold ? region_named_like_parent(code, region) : NONE;
}

/* For each FDE, one more than the index of its region, or 0. */
static GArray *index_by_unwind_order(const struct code *code)
{
    GArray *indexes = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    FOR_EACH_REGION(region, code)
    {
        if (region->unwind_index == NONE)
            continue;
        g_array_set_size(indexes, MAX(indexes->len, region->unwind_index + 1));
        g_array_index(indexes, uint32_t, region->unwind_index) = index_of(code, region) + 1;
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
static bool is_plt_entry(const struct code *code, const struct region *region)
{
    uint32_t at = region->start;
    if (code_kind(code, at) == KIND_ENDBR)
        at = code_next(code, at);
    return !region->symbol && !binary_section(code->binary, ".text") &&
           code->cells[at].operand == OPERAND_MEMORY_0 &&
           code->bytes[code_next(code, at) - 6] == 0xff;
}

static void join_regions(struct code *code)
{
    g_autofree struct approaches *approaches = find_approaches(code);
    g_autoptr(GArray) by_unwind_index = index_by_unwind_order(code);
    g_autofree uint32_t *parents = g_new(uint32_t, code->regions->len);
    memset(parents, 0xff, code->regions->len * sizeof *parents);
    FOR_EACH_REGION(region, code)
    {
        uint32_t index = index_of(code, region);
        if (region->source > REGION_OPEN || is_plt_entry(code, region))
            continue;
        uint32_t parent = find_parent(code, region, approaches[index], by_unwind_index);
        if (parent != NONE && root_of(parents, parent) != index) {
            parents[index] = parent;
            continue;
        }
        struct function function = {.region = index, .symbol = region->symbol};
        region->function = code->functions->len;
        g_array_append_val(code->functions, function);
    }
    FOR_EACH_REGION(region, code)
    {
        struct region *head = code_region(code, root_of(parents, index_of(code, region)));
        if (head != region && head->function != NONE) {
            region->function = head->function;
            region->next_part = head->next_part;
            head->next_part = index_of(code, region);
        }
    }
}

static struct function *function_starting_at(const struct code *code, uint32_t at)
{
    struct function *function = regions_function(code, at);
    return function && code_region(code, function->region)->start == at ? function : NULL;
}

void functions_resolved_by(const struct code *code, const struct function *resolver, GArray *found)
{
    FOR_EACH_PART(region, code, resolver)
    {
        FOR_EACH_INSTRUCTION(at, code, region)
        {
            uint64_t address = decode_reference(code, at);
            const struct pointer *slot = pointers_at(code->pointers, address);
            if (code->cells[at].operand == OPERAND_MEMORY_0 && code_kind(code, at) == KIND_PLAIN)
                address = slot ? slot->value : 0;
            const struct function *function =
                address ? function_starting_at(code, code_place(code, address)) : NULL;
            if (function && function != resolver)
                g_array_append_val(found, code_region(code, function->region)->function);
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
        if (!own || (own->kind != SYMBOL_RESOLVER && !own->exported) ||
            (own->kind == SYMBOL_RESOLVER && symbol_compare_names(resolver->symbol, own) < 0))
            function->symbol = resolver->symbol;
    }
}

static bool leaves_somehow(const struct code *code, const struct region *region)
{
    FOR_EACH_INSTRUCTION(at, code, region)
    {
        enum kind kind = code_kind(code, at);
        if (kind_is_return(kind) || kind == KIND_JUMP_INDIRECT || kind == KIND_JUMP)
            return true;
    }
    return false;
}

static bool is_never_called(const struct code *code, const struct region *region)
{
    uint32_t first = region->start;
    if (code_has(code, first, MARK_CALLED) || !region_is_decoded(region))
        return false;
    if (region->unwind_start == UNWIND_NO_CALLER || region->named_cold)
        return true;
    if (region->unwind_start == UNWIND_MID_FRAME)
        return !region->symbol || !region->symbol->exported;
    if (code->base + first == binary_header(code->binary)->e_entry)
        return !leaves_somehow(code, region);
    /* What makecontext has a fiber return to: it starts by dropping the stack. */
    if (code_kind(code, first) == KIND_ENDBR)
        first = code_next(code, first);
    return code_kind(code, first) == KIND_STACK_LOAD && !leaves_somehow(code, region);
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
    uint32_t entry = code_region(code, function->region)->start;
    FOR_EACH_PART(region, code, function)
    {
        FOR_EACH_INSTRUCTION(at, code, region)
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
    const struct region *head = code_region(code, function->region);
    function->level = LEVEL_COUNTED;
    if (function->symbol && function->symbol->kind == SYMBOL_RESOLVER)
        function->flags |= ROW_RESOLVER;
    if (code_has(code, head->start, MARK_TAKEN))
        function->flags |= ROW_ADDRESS_TAKEN;
    if (function->symbol && g_str_equal(function->symbol->name, "main"))
        function->flags |= PLAN_MAIN;
    if (is_never_called(code, head)) {
        function->flags |= PLAN_NOT_CALLED;
        function->refusal = REFUSAL_NOT_CALLED;
    } else if (head->table_holds_start) {
        function->refusal = "a jump table leads back to its first instruction";
    }
    FOR_EACH_PART(region, code, function)
    {
        if (region->undecodable) {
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

void functions_find(struct code *code)
{
    join_regions(code);
    for (size_t i = 0; i < code->functions->len; i++) {
        struct function *function = code_function(code, i);
        code_mark(code, code_region(code, function->region)->start, MARK_PINNED);
        judge(code, function);
    }
    for (size_t i = 0; i < code->functions->len; i++)
        if (code_function(code, i)->flags & ROW_RESOLVER)
            name_implementations(code, code_function(code, i));
    flag_start_up(code);
}
