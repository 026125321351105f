/*
 * Follows control from every known start, so that only bytes that can run count as code. Where it
 * has to guess, it errs towards pinning: a pin that is not needed only makes patching harder.
 */
#include "patch/x86_64/analysis/code.h"
#include "symbols/pointers.h"

#define INT3              0xcc
#define START_CODE_LIMIT  64 /* bytes from the entry point within which `main` is named */
#define DATA_USE_DISTANCE 8  /* instructions after a `lea` that are searched for a use */
#define WIDEST_OPERAND    64

struct trace {
    struct code *code;
    GArray *pending; /* places still to follow */
    GArray *splits;  /* places where ranges of unknown size turn out to have a start */
};

static void take_address(struct code *code, uint32_t at)
{
    if (at != NONE)
        code_mark(code, at, MARK_PINNED | MARK_TAKEN);
}

static void mark_data(struct code *code, uint32_t at, uint64_t size)
{
    for (uint32_t end = at + MIN(size, code->size - at); at < end; at++)
        code_mark(code, at, MARK_DATA);
}

static void reach(struct trace *trace, uint32_t at)
{
    if (at < trace->code->size && !code_has(trace->code, at, MARK_CODE))
        g_array_append_val(trace->pending, at);
}

/* For control that comes from another range, or by a call. */
static void enter(struct trace *trace, uint32_t at, bool by_call)
{
    if (at >= trace->code->size)
        return;
    if (by_call && code_has(trace->code, at, MARK_CALLED))
        return;
    enum range_source source = ranges_find(trace->code, at)->source;
    if (source == RANGE_GAP || (source == RANGE_OPEN && by_call))
        g_array_append_val(trace->splits, at);
    if (by_call)
        code_mark(trace->code, at, MARK_CALLED | MARK_PINNED);
    reach(trace, at);
}

/* Whether the address that an instruction puts in a register is soon used to reach memory. */
static bool is_dereferenced(const struct code *code, uint32_t at)
{
    struct instruction instruction;
    decode_fully(code, at, &instruction);
    ZydisRegister pointer = decode_register(&instruction.operands[0]);
    for (int i = 0; i < DATA_USE_DISTANCE && pointer != ZYDIS_REGISTER_NONE; i++) {
        at = code_next(code, at);
        if (!code->cells[at].size)
            break;
        decode_fully(code, at, &instruction);
        for (size_t j = 0; j < instruction.info.operand_count; j++) {
            const ZydisDecodedOperand *operand = &instruction.operands[j];
            if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && code_kind(code, at) != KIND_NOP &&
                operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
                (operand->mem.base == pointer || operand->mem.index == pointer))
                return true;
        }
        if (code_kind(code, at) >= KIND_JUMP || decode_writes(&instruction, pointer))
            break;
    }
    return false;
}

/* The bytes that an instruction reads or writes at the address that it names, or 0. */
static size_t bytes_accessed(const struct code *code, uint32_t at, uint64_t address)
{
    struct instruction instruction;
    decode_fully(code, at, &instruction);
    for (size_t i = 0; i < instruction.info.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &instruction.operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
            (operand->mem.base == ZYDIS_REGISTER_RIP ||
             (operand->mem.base == ZYDIS_REGISTER_NONE &&
              (uint64_t)operand->mem.disp.value == address)))
            return CLAMP(operand->size / 8, 1, WIDEST_OPERAND);
    }
    return 0;
}

static void note_reference(struct code *code, uint32_t at)
{
    uint64_t address = decode_reference(code, at);
    uint32_t place = address ? code_place(code, address) : NONE;
    if (place == NONE)
        return;
    size_t size =
        code->cells[at].operand == OPERAND_ADDRESS ? 0 : bytes_accessed(code, at, address);
    if (size) {
        mark_data(code, place, size);
        return;
    }
    take_address(code, place);
    const struct code_range *range = ranges_find(code, place);
    if (place != range->start && code->cells[at].operand == OPERAND_ADDRESS &&
        is_dereferenced(code, at))
        code_mark(code, place, MARK_DATA);
}

static void note_target(struct trace *trace, const struct code_range *range, uint32_t at)
{
    struct code *code = trace->code;
    uint32_t target = code_target(code, at);
    if (target == NONE)
        return;
    bool inside = target >= range->start && target < range->end;
    if (code_kind(code, at) == KIND_CALL) {
        /* Calling the next instruction is a way to learn its address. */
        if (target != code_next(code, at) || !inside)
            enter(trace, target, true);
        return;
    }
    code_mark(code, target,
              MARK_TARGET | (code_is_short(code, at) ? MARK_SHORT_TARGET : 0) |
                  (code_skips_lock(code, at) ? MARK_SKIPPED_LOCK : 0));
    if (inside)
        reach(trace, target);
    else
        enter(trace, target, false);
}

/* Where a transaction goes when it aborts. */
static void note_odd(struct trace *trace, uint32_t at)
{
    struct instruction instruction;
    decode_fully(trace->code, at, &instruction);
    if (instruction.info.raw.imm[0].is_relative) {
        uint32_t target = code_place(trace->code, trace->code->base + code_next(trace->code, at) +
                                                      instruction.info.raw.imm[0].value.s);
        take_address(trace->code, target);
        reach(trace, target);
    }
}

static void note_instruction(struct trace *trace, struct code_range *range, uint32_t at)
{
    struct code *code = trace->code;
    struct cell cell = code->cells[at];
    code_mark(code, at, MARK_CODE);
    for (uint32_t i = 1; i < cell.size; i++)
        code_mark(code, at + i, MARK_INSIDE);
    if (cell.operand != OPERAND_NONE && cell.operand != OPERAND_RED_ZONE && cell.kind != KIND_NOP)
        note_reference(code, at);
    if (kind_has_target(cell.kind))
        note_target(trace, range, at);
    else if (cell.kind == KIND_ODD)
        note_odd(trace, at);
}

/* Whether it is in doubt that control comes back after an instruction. */
static bool may_not_return(enum kind kind)
{
    return kind_is_call(kind) || kind == KIND_SYSCALL || kind == KIND_ODD;
}

static void follow(struct trace *trace, uint32_t at)
{
    struct code *code = trace->code;
    struct code_range *range = ranges_find(code, at);
    while (range_is_decoded(range) && !code_has(code, at, MARK_CODE)) {
        range->unexplored = true;
        if (!decode_cell(code, at)) {
            range->undecodable = true;
            return;
        }
        note_instruction(trace, range, at);
        enum kind kind = code_kind(code, at);
        at = code_next(code, at);
        if (!kind_falls_through(kind) ||
            (may_not_return(kind) &&
             (at >= range->end || code_has(code, at, MARK_DATA) || !decode_cell(code, at))))
            return;
        code_mark(code, at, MARK_FALLEN_INTO);
        if (at >= range->end) {
            enter(trace, at, false);
            return;
        }
    }
}

static void follow_pending(struct trace *trace)
{
    while (trace->pending->len) {
        uint32_t at = g_array_index(trace->pending, uint32_t, trace->pending->len - 1);
        g_array_set_size(trace->pending, trace->pending->len - 1);
        follow(trace, at);
    }
}

static bool is_filler(const struct code *code, uint32_t at)
{
    /* A nop with an address in it is the signature of a restartable sequence. */
    return code->cells[at].size &&
           ((code_kind(code, at) == KIND_NOP && code->cells[at].operand == OPERAND_NONE) ||
            code->bytes[at] == INT3);
}

/* The end of the straight run of plausible instructions at `at`, or NONE if it looks like data. */
static uint32_t plausible_run_end(struct code *code, uint32_t at, uint32_t limit)
{
    while (at < limit && !code_has(code, at, MARK_CODE)) {
        if (code_has(code, at, MARK_DATA | MARK_INSIDE) || !decode_cell(code, at))
            return NONE;
        enum kind kind = code_kind(code, at);
        uint32_t target = code_target(code, at);
        if ((kind == KIND_ODD && code->bytes[at] != INT3) ||
            (kind_has_target(kind) &&
             (target == NONE || code_has(code, target, MARK_INSIDE | MARK_DATA))))
            return NONE;
        at = code_next(code, at);
        if (!kind_falls_through(kind))
            break;
    }
    return at <= limit && !code_has(code, at, MARK_INSIDE) ? at : NONE;
}

/* Code that is not known to run is left alone, but what it leads to must still work. */
static void pin_targets_of_run(struct code *code, uint32_t at, uint32_t end)
{
    bool falls = false;
    for (; at < end; at = code_next(code, at)) {
        take_address(code, code_target(code, at));
        if (code->cells[at].operand == OPERAND_ADDRESS ||
            code->cells[at].operand == OPERAND_ABSOLUTE)
            take_address(code, code_place(code, decode_reference(code, at)));
        if (!is_filler(code, at))
            falls = kind_falls_through(code_kind(code, at)) && !may_not_return(code_kind(code, at));
    }
    if (falls)
        take_address(code, end);
}

enum search {
    SEARCH_CASES, /* first, since what cases branch to needs no pin */
    SEARCH_LIKELY,
    SEARCH_TO_PIN,
};

/* Whether plausible instructions that nothing is seen to lead to should count as code. */
static bool is_likely_code(const struct code *code, const struct code_range *range, uint32_t at,
                           enum search search)
{
    if (code_has(code, at, MARK_CASE))
        return range->source != RANGE_GAP;
    return search == SEARCH_LIKELY && range->source == RANGE_BOUNDED &&
           (range->jumps_indirectly || range->named_cold ||
            range->unwind_start == UNWIND_MID_FRAME);
}

static uint32_t skip_data(const struct code *code, const struct code_range *range, uint32_t at)
{
    unsigned restart = MARK_CODE | (range->source == RANGE_BOUNDED ? MARK_CASE : MARK_PINNED);
    do
        at++;
    while (at < range->end && !code_has(code, at, restart));
    return at;
}

/* Looks at what control has not reached: either for code to follow, or at last for what to pin. */
static void search_unreached(struct trace *trace, const struct code_range *range,
                             enum search search)
{
    struct code *code = trace->code;
    for (uint32_t at = range->start; at < range->end;) {
        if (code_has(code, at, MARK_CODE) ||
            (is_filler(code, at) && !code_has(code, at, MARK_PINNED | MARK_DATA))) {
            at = code_next(code, at);
            continue;
        }
        uint32_t end = plausible_run_end(code, at, range->end);
        if (end == NONE) {
            at = skip_data(code, range, at);
        } else if (search == SEARCH_TO_PIN) {
            pin_targets_of_run(code, at, end);
            at = end;
        } else if (is_likely_code(code, range, at, search)) {
            code_mark(code, at, MARK_PINNED);
            follow(trace, at);
            follow_pending(trace);
        } else {
            at = end;
        }
    }
}

static bool explore_ranges(struct trace *trace)
{
    bool any = false;
    FOR_EACH_RANGE(range, trace->code)
    {
        if (range->unexplored)
            jump_tables_find(trace->code, range);
    }
    FOR_EACH_RANGE(range, trace->code)
    {
        if (!range->unexplored || !range_is_decoded(range))
            continue;
        any = true;
        range->unexplored = false;
        jump_tables_pin(trace->code, range);
        if (range->has_table || range->unwind_start == UNWIND_MID_FRAME)
            search_unreached(trace, range, SEARCH_CASES);
        search_unreached(trace, range, SEARCH_LIKELY);
    }
    return any;
}

/* The C library's start code passes `main` as the first argument of its first call. */
static uint32_t find_main(struct code *code)
{
    uint32_t start = code_place(code, binary_header(code->binary)->e_entry), main = NONE;
    for (uint32_t at = start; start != NONE && at < start + START_CODE_LIMIT && at < code->size &&
                              decode_cell(code, at) && code_kind(code, at) < KIND_BRANCH;
         at = code_next(code, at)) {
        struct instruction instruction;
        decode_fully(code, at, &instruction);
        if (!decode_writes(&instruction, ZYDIS_REGISTER_RDI))
            continue;
        uint64_t address = decode_reference(code, at);
        const struct pointer *slot = pointers_at(code->pointers, address);
        if (code->cells[at].operand == OPERAND_MEMORY_0)
            address = slot ? slot->value : 0;
        main = address ? code_place(code, address) : NONE;
    }
    return main;
}

static void mark_symbols(struct code *code)
{
    for (size_t i = 0; i < code->symbols->symbols->len; i++) {
        const struct symbol *symbol = &g_array_index(code->symbols->symbols, struct symbol, i);
        uint32_t at = code_place(code, symbol->address);
        if (symbol->kind == SYMBOL_DATA)
            mark_data(code, at, MAX(symbol->size, 1));
        if (symbol->exported)
            take_address(code, at);
    }
}

static void enter_all(struct trace *trace, GArray *addresses)
{
    for (size_t i = 0; i < addresses->len; i++) {
        uint32_t at = code_place(trace->code, g_array_index(addresses, uint64_t, i));
        take_address(trace->code, at);
        enter(trace, at, true);
    }
    g_array_unref(addresses);
}

static void enter_from_skipped(struct trace *trace)
{
    g_autoptr(GArray) targets = skim_long_jumps(trace->code);
    for (size_t i = 0; i < targets->len; i++) {
        take_address(trace->code, g_array_index(targets, uint32_t, i));
        enter(trace, g_array_index(targets, uint32_t, i), false);
    }
}

static void add_roots(struct trace *trace)
{
    struct code *code = trace->code;
    mark_symbols(code);
    for (size_t i = 0; i < code->pointers->len; i++) {
        uint64_t value = g_array_index(code->pointers, struct pointer, i).value;
        take_address(code, value ? code_place(code, value) : NONE);
    }
    take_address(code, code_place(code, binary_header(code->binary)->e_entry));
    enter_all(trace, pointers_initializers(code->binary, code->pointers));
    enter_all(trace, pointers_finalizers(code->binary, code->pointers));
    enter_from_skipped(trace);
    code->main = find_main(code);
    take_address(code, code->main);
    enter(trace, code->main, true);
    for (size_t i = 0; i < code->landing_pads->len; i++) {
        uint32_t at = code_place(code, g_array_index(code->landing_pads, uint64_t, i));
        if (at != NONE)
            code_mark(code, at, MARK_PINNED);
        reach(trace, at);
    }
    FOR_EACH_RANGE(range, code)
    {
        if (range->source <= RANGE_OPEN)
            follow(trace, range->start);
    }
}

/* Filler after an instruction that does not go on, up to the next code. */
static void mark_padding(struct code *code, uint32_t start)
{
    unsigned used = MARK_CODE | MARK_INSIDE | MARK_PINNED | MARK_DATA | MARK_TARGET;
    uint32_t end = start;
    while (end < code->size && !code_has(code, end, used) && is_filler(code, end))
        end = code_next(code, end);
    if (end == start ||
        (end < code->size && !code_has(code, end, MARK_CODE | MARK_PADDING) && end % 16))
        return;
    for (uint32_t at = start; at < end && !code_has(code, at, used); at++)
        code_mark(code, at, MARK_PADDING);
}

/* Instructions that share bytes with each other or with data cannot move. */
static void fix_if_shared(struct code *code, uint32_t at)
{
    uint32_t next = code_next(code, at);
    unsigned marks = code->cells[at].marks & (MARK_INSIDE | MARK_DATA);
    for (uint32_t i = at + 1; i < next; i++)
        marks |= code->cells[i].marks & (MARK_CODE | MARK_DATA);
    if (marks) {
        code_fix(code, at);
        code_mark(code, next, MARK_PINNED);
    }
}

static void add_crossing(struct code *code, uint32_t from, uint32_t to)
{
    struct crossing crossing = {from, to};
    g_array_append_val(code->crossings, crossing);
    code_mark(code, to, MARK_LOOP_HEAD);
}

static void summarize_range(struct code *code, struct code_range *range)
{
    FOR_EACH_INSTRUCTION(at, code, range)
    {
        enum kind kind = code_kind(code, at);
        uint32_t next = code_next(code, at);
        uint32_t target = kind == KIND_CALL ? NONE : code_target(code, at);
        fix_if_shared(code, at);
        range->uses_red_zone |= code->cells[at].operand == OPERAND_RED_ZONE;
        range->may_return |= kind_is_return(kind) || kind == KIND_JUMP_INDIRECT ||
                             (target != NONE && (target < range->start || target >= range->end));
        range->loads_stack |= kind == KIND_STACK_LOAD;
        if (kind == KIND_SYSCALL)
            g_array_append_val(code->syscalls, at);
        if (target != NONE && (target < range->start || target >= range->end))
            add_crossing(code, at, target);
        else if (target <= at)
            code_mark(code, target, MARK_LOOP_HEAD);
        if (!kind_falls_through(kind))
            mark_padding(code, next);
        else if (next >= range->end && next < code->size && code_has(code, next, MARK_FALLEN_INTO))
            add_crossing(code, at, next);
    }
}

void flow_trace(struct code *code)
{
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) splits = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct trace trace = {code, pending, splits};
    add_roots(&trace);
    do {
        follow_pending(&trace);
        ranges_split(code, splits);
    } while (explore_ranges(&trace));
    FOR_EACH_RANGE(range, code)
    {
        if (range_is_decoded(range))
            search_unreached(&trace, range, SEARCH_TO_PIN);
    }
    FOR_EACH_RANGE(range, code)
    summarize_range(code, range);
}
