/*
 * Hooks work in %r10 and %r11, and saving them is a quarter of their instructions. The ABI lets any
 * function clobber both, but callers may know better: GCC keeps values in registers that a callee
 * is seen to leave alone, assembly has conventions of its own, and %r10 carries a nested function's
 * static chain. So hooks save them in a function that is *relied on*, which is one that:
 *
 * - may read either before it has written it, as one would that takes an argument there;
 * - has a caller that may read either afterwards, or callers that are not known; or
 * - is called by a function that is relied on.
 *
 * No caller can count on a function that calls code which the compiler could not see, so the last
 * two do not apply to those.
 */
#include "patch/x86_64/analysis/code.h"

#define STEP_LIMIT 20000

/* What the paths from some place do with a register before they write it. */
enum reading {
    READS_NOT,
    READS_MAYBE, /* it reaches a system call, or a jump to an unknown place */
    READS
};

struct usage {
    enum reading reading; /* from the function's entry */
    bool clobbers, is_relied_on;
    uint32_t cases_walk; /* the walk that last went to the cases of its tables */
};

/* A call that is reached from its caller's entry with a register not yet written. */
struct early_call {
    uint32_t caller, callee;
};

struct search {
    const struct code *code;
    struct usage *usages; /* for each function */
    GArray *early_calls;
    /* The current walk. */
    uint32_t number;
    uint32_t *visits; /* for each place, the walk that last came to it */
    GArray *pending;
    bool met_table, met_write;
    ZydisRegister whole;
    uint32_t entered; /* the function at whose entry it began, or NONE if it began after a call */
};

static uint32_t index_at(const struct code *code, uint32_t place)
{
    return place == NONE ? NONE : ranges_find(code, place)->function;
}

static uint32_t start_of(const struct code *code, uint32_t index)
{
    return code_range(code, code_function(code, index)->range)->start;
}

static bool is_import(const struct code *code, uint32_t at)
{
    uint32_t target = code_target(code, at);
    return target == NONE
               ? code->cells[at].operand == OPERAND_MEMORY_0 && code_kind(code, at) >= KIND_CALL
               : ranges_find(code, target)->source == RANGE_FOREIGN;
}

/* `call *(%rax)` is how a TLS descriptor is called, and that keeps every register. */
static bool calls_unseen_code(const struct search *search, uint32_t at)
{
    const struct code *code = search->code;
    enum kind kind = code_kind(code, at);
    if (kind == KIND_CALL_INDIRECT)
        return code->cells[at].size > 2 || code->bytes[at + 1] != 0x10;
    uint32_t target = code_target(code, at), callee = index_at(code, target);
    return kind >= KIND_BRANCH &&
           (is_import(code, at) || (callee != NONE && search->usages[callee].clobbers &&
                                    target == start_of(code, callee)));
}

static void visit(struct search *search, uint32_t at)
{
    if (search->visits[at] == search->number || !code_has(search->code, at, MARK_CODE))
        return;
    search->visits[at] = search->number;
    g_array_append_val(search->pending, at);
}

/* A table may lead to any pinned place that is not only a return address. */
static void visit_cases(struct search *search, uint32_t index)
{
    const struct code *code = search->code;
    if (search->usages[index].cases_walk == search->number)
        return;
    search->usages[index].cases_walk = search->number;
    search->met_table = true;
    FOR_EACH_PART(range, code, code_function(code, index))
    {
        bool follows_call = false;
        FOR_EACH_INSTRUCTION(at, code, range)
        {
            if (code_has(code, at, follows_call ? MARK_CASE | MARK_TAKEN : MARK_PINNED))
                visit(search, at);
            follows_call = kind_is_call(code_kind(code, at));
        }
    }
}

/* From an entry the walk ends at a call. After a call it goes on, for a value that is kept. */
static enum reading pass_call(struct search *search, uint32_t at)
{
    const struct code *code = search->code;
    uint32_t target = code_target(code, at), callee = index_at(code, target);
    bool is_direct = code_kind(code, at) == KIND_CALL && !is_import(code, at);
    if (is_direct && (callee == NONE || target != start_of(code, callee)))
        return READS;
    if (search->entered != NONE) {
        if (is_direct)
            g_array_append_vals(search->early_calls, &(struct early_call){search->entered, callee},
                                1);
        return READS_NOT;
    }
    if (!calls_unseen_code(search, at))
        visit(search, code_next(code, at));
    if (is_direct)
        return search->usages[callee].reading;
    /* An indirect call may take a static chain. */
    return !is_import(code, at) && search->whole == ZYDIS_REGISTER_R10 ? READS_MAYBE : READS_NOT;
}

static enum reading step(struct search *search, uint32_t at)
{
    const struct code *code = search->code;
    enum kind kind = code_kind(code, at);
    enum register_use use =
        code->names_scratch[at] ? decode_use(code, at, search->whole) : USE_NONE;
    search->met_write |= use != USE_NONE && use != USE_READS;
    if (use != USE_NONE)
        return use == USE_READS ? READS : READS_NOT;
    if (kind_is_call(kind))
        return pass_call(search, at);
    if (kind_falls_through(kind))
        visit(search, code_next(code, at));
    if (kind == KIND_SYSCALL) /* its fourth argument is in %r10 */
        return READS_MAYBE;
    if ((!kind_has_target(kind) && kind != KIND_JUMP_INDIRECT) || is_import(code, at))
        return READS_NOT;
    if (code_target(code, at) != NONE)
        visit(search, code_target(code, at));
    else if (ranges_find(code, at)->has_table && index_at(code, at) != NONE)
        visit_cases(search, index_at(code, at));
    else
        return READS_MAYBE;
    return READS_NOT;
}

/* Goes only to places that the current walk has not been to. */
static enum reading walk_from(struct search *search, uint32_t place)
{
    enum reading found = READS_NOT;
    search->met_table = search->met_write = false;
    g_array_set_size(search->pending, 0);
    visit(search, place);
    for (guint i = 0; i < search->pending->len; i++) {
        enum reading reading = step(search, g_array_index(search->pending, uint32_t, i));
        found = MAX(found, reading);
        if (i == STEP_LIMIT || (found != READS_NOT && search->entered == NONE))
            return READS;
    }
    /* The read may be in a case of another table, which only a path with the write leads to. */
    return search->met_table && search->met_write ? MIN(found, READS_MAYBE) : found;
}

static void find_readers(struct search *search)
{
    struct usage *usages = search->usages;
    for (uint32_t i = 0; i < search->code->functions->len; i++) {
        search->entered = i;
        for (search->whole = ZYDIS_REGISTER_R10; search->whole <= ZYDIS_REGISTER_R11;
             search->whole++) {
            search->number++;
            enum reading reading = walk_from(search, start_of(search->code, i));
            usages[i].reading = MAX(usages[i].reading, reading);
        }
    }
    /* A function may hand its own argument on to a callee, without naming the register. */
    for (bool changed = true; changed;) {
        changed = false;
        for (guint i = 0; i < search->early_calls->len; i++) {
            struct early_call call = g_array_index(search->early_calls, struct early_call, i);
            if (usages[call.callee].reading == READS && usages[call.caller].reading != READS) {
                usages[call.caller].reading = READS;
                changed = true;
            }
        }
    }
}

static bool has_instruction(const struct search *search, uint32_t index,
                            bool (*matches)(const struct search *, uint32_t at))
{
    FOR_EACH_PART(range, search->code, code_function(search->code, index))
    {
        FOR_EACH_INSTRUCTION(at, search->code, range)
        {
            if (matches(search, at))
                return true;
        }
    }
    return false;
}

/* Callees mostly come first in a file, so a few rounds find nearly all. */
static void find_clobberers(struct search *search)
{
    for (int round = 0; round < 3; round++)
        for (uint32_t i = 0; i < search->code->functions->len; i++)
            if (!search->usages[i].clobbers && search->usages[i].reading != READS)
                search->usages[i].clobbers = has_instruction(search, i, calls_unseen_code);
}

static void add_successors(const struct search *search, const struct code_range *range,
                           GArray *functions)
{
    const struct code *code = search->code;
    FOR_EACH_INSTRUCTION(at, code, range)
    {
        uint32_t callee = index_at(code, code_target(code, at));
        if (callee != NONE && callee != range->function)
            g_array_append_val(functions, callee);
    }
    if (range->end < code->size && code_has(code, range->end, MARK_FALLEN_INTO))
        g_array_append_vals(functions, &(uint32_t){index_at(code, range->end)}, 1);
}

static bool may_name_scratch(const struct search *search, uint32_t at)
{
    return search->code->names_scratch[at];
}

/* Adds the callees across which a function may keep a value. A walk that has found no use of it
 * need not be repeated for the next call. */
static void add_kept_across(struct search *search, uint32_t index, GArray *functions)
{
    const struct code *code = search->code;
    search->number++;
    FOR_EACH_PART(range, code, code_function(code, index))
    {
        FOR_EACH_INSTRUCTION(at, code, range)
        {
            if (code_kind(code, at) != KIND_CALL || calls_unseen_code(search, at) ||
                walk_from(search, code_next(code, at)) == READS_NOT)
                continue;
            g_array_append_vals(functions, &(uint32_t){index_at(code, code_target(code, at))}, 1);
            search->number++;
        }
    }
}

/* Other modules keep to the ABI. Generated code need not, with a helper whose address it has. */
static bool has_known_callers(const struct code *code, uint32_t index)
{
    const struct function *function = code_function(code, index);
    uint32_t start = start_of(code, index);
    return function->is_ifunc_choice || (function->symbol && function->symbol->exported) ||
           (code_has(code, start, MARK_CALLED | MARK_TARGET) && !code_has(code, start, MARK_TAKEN));
}

static void find_relied_on(struct search *search)
{
    const struct code *code = search->code;
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    FOR_EACH_RANGE(range, code)
    {
        if (range->function == NONE || range->undecodable)
            add_successors(search, range, found);
    }
    search->entered = NONE;
    for (uint32_t i = 0; i < code->functions->len; i++) {
        if (search->usages[i].reading != READS_NOT || !has_known_callers(code, i))
            g_array_append_val(found, i);
        if (has_instruction(search, i, may_name_scratch))
            for (search->whole = ZYDIS_REGISTER_R10; search->whole <= ZYDIS_REGISTER_R11;
                 search->whole++)
                add_kept_across(search, i, found);
    }
    for (guint i = 0; i < found->len; i++) {
        uint32_t index = g_array_index(found, uint32_t, i);
        struct usage *usage = index == NONE ? NULL : &search->usages[index];
        if (!usage || usage->is_relied_on || (usage->clobbers && usage->reading == READS_NOT))
            continue;
        usage->is_relied_on = true;
        FOR_EACH_PART(range, code, code_function(code, index))
        {
            add_successors(search, range, found);
        }
    }
}

/* A function that others jump into returns for them, and so must keep whatever they keep. */
static bool follow_crossings(const struct search *search)
{
    const struct code *code = search->code;
    bool changed = false;
    for (size_t i = 0; i < code->crossings->len; i++) {
        struct crossing crossing = g_array_index(code->crossings, struct crossing, i);
        uint32_t from = index_at(code, crossing.from), to = index_at(code, crossing.to);
        if (from != NONE && to != NONE && search->usages[from].is_relied_on &&
            !search->usages[to].is_relied_on && crossing.to != start_of(code, to))
            changed = search->usages[to].is_relied_on = true;
    }
    return changed;
}

void scratch_find_free(struct code *code)
{
    g_autofree struct usage *usages = g_new0(struct usage, code->functions->len);
    g_autofree uint32_t *visits = g_new0(uint32_t, code->size + CODE_SLACK);
    g_autoptr(GArray) early_calls = g_array_new(FALSE, FALSE, sizeof(struct early_call));
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct search search = {code, usages, early_calls, .visits = visits, .pending = pending};
    find_readers(&search);
    find_clobberers(&search);
    find_relied_on(&search);
    while (follow_crossings(&search))
        continue;
    for (uint32_t i = 0; i < code->functions->len; i++)
        code_function(code, i)->clobbers_scratch = !usages[i].is_relied_on;
}
