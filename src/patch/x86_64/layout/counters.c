/*
 * Counts basic blocks with few counters. Each conditional branch counts the times that it is not
 * taken, so a block that only earlier ones lead to needs no counter: its count is their sum. Loop
 * heads, pinned blocks and those that a call returns to have their own, which keeps counts exact
 * when a call throws, jumps away, exits or returns twice.
 */
#include "patch/x86_64/layout/layout.h"

struct block {
    uint32_t start, last;
};

static bool ends_block(enum kind kind)
{
    return kind >= KIND_BRANCH || kind == KIND_REPEAT;
}

/* Instructions that share bytes with others are left out. */
static struct block block_at(const struct code *code, const struct code_range *range,
                             uint32_t start)
{
    uint32_t last = start;
    for (;;) {
        uint32_t next = code_next(code, last);
        if (ends_block(code_kind(code, last)) || next >= range->end ||
            !code_has(code, next, MARK_CODE) || code_has(code, next, MARK_TARGET | MARK_PINNED))
            return (struct block){start, last};
        last = next;
    }
}

static uint32_t next_block(const struct code *code, const struct code_range *range,
                           struct block block)
{
    return code_seek(code, code_next(code, block.last), range->end);
}

/* Whether something other than moved code can lead to a block. */
static bool is_entered_in_place(const struct code *code, uint32_t start)
{
    return code_has(code, start, MARK_PINNED) ||
           (code_has(code, start, MARK_FALLEN_INTO) &&
            code_kind(code, code_previous(code, start)) >= KIND_CALL);
}

static uint32_t best_place_to_count(const struct layout *layout, struct block block)
{
    const struct code *code = layout->code;
    for (uint32_t at = block.start; at <= block.last && layout_can_move(layout, at);
         at = code_next(code, at))
        if (!liveness_of_flags(code, at, FLAGS_OVERFLOW | FLAGS_RESULT))
            return at;
    return block.start;
}

static void move_range(struct layout *layout, uint32_t first, uint32_t last)
{
    for (uint32_t at = first; at <= last; at = code_next(layout->code, at))
        if (layout_can_move(layout, at))
            layout_move(layout, at, 0);
}

/* Where in a block moving may begin. An endbr64 is for jumps to land on, so it stays. */
static uint32_t first_to_move(const struct code *code, struct block block)
{
    bool stays = code_kind(code, block.start) == KIND_ENDBR && block.start != block.last &&
                 code_kind(code, code_next(code, block.start)) < KIND_CALL;
    return stays ? code_next(code, block.start) : block.start;
}

static void count_block(struct layout *layout, const struct code_range *range, struct block block)
{
    const struct code *code = layout->code;
    struct block movable = {first_to_move(code, block), block.last};
    enum kind end = code_kind(code, block.last);
    bool in_place = is_entered_in_place(code, block.start);
    /* Control has to be back in place for a call, so there is no gain in moving up to one. */
    if (end < KIND_CALL || end == KIND_JUMP_INDIRECT || kind_is_return(end))
        move_range(layout, movable.start, block.last);
    if (kind_is_conditional(end) || end == KIND_REPEAT)
        layout_move(layout, block.last, STATE_COUNT_END);
    if (!in_place && !code_has(code, block.start, MARK_LOOP_HEAD) && block.start != range->start)
        return;
    bool is_entry = code_range(code, code_function(code, range->function)->range) == range &&
                    block.start == range->start;
    if (end == KIND_CALL && !code_has(code, block.last, MARK_FIXED) &&
        ((in_place && !is_entry) || block.start == block.last)) {
        layout->states[block.last] |= STATE_COUNT;
        return;
    }
    uint32_t at = best_place_to_count(layout, movable);
    move_range(layout, movable.start, at);
    layout_hook(layout, at, STATE_COUNT);
}

void counters_place(struct layout *layout, const struct function *function)
{
    const struct code *code = layout->code;
    FOR_EACH_PART(range, code, function)
    {
        FOR_EACH_INSTRUCTION(at, code, range)
        {
            if (code_has(code, at, MARK_INSIDE))
                layout_fail(layout, at);
        }
        for (uint32_t at = code_seek(code, range->start, range->end); at < range->end;) {
            struct block block = block_at(code, range, at);
            count_block(layout, range, block);
            at = next_block(code, range, block);
        }
    }
}

static enum block_end end_of(const struct code *code, struct block block)
{
    enum kind kind = code_kind(code, block.last);
    if (kind_is_conditional(kind))
        return BLOCK_BRANCHES;
    if (kind == KIND_REPEAT)
        return BLOCK_REPEATS;
    return kind < KIND_BRANCH ? BLOCK_FALLS : BLOCK_LEAVES;
}

/* The row's target is a place for now. */
static struct block_row describe_block(const struct layout *layout, const struct code_range *range,
                                       struct block block, uint32_t *counter_count)
{
    const struct code *code = layout->code;
    struct block_row row = {.start = block.start,
                            .size = code_next(code, block.last) - block.start,
                            .function = range->function,
                            .counter = NONE,
                            .end = end_of(code, block),
                            .end_counter = NONE,
                            .target = NONE};
    for (uint32_t at = block.start; at <= block.last; at = code_next(code, at))
        if (layout_has(layout, at, STATE_COUNT))
            row.counter = (*counter_count)++;
    if (layout_has(layout, block.last, STATE_COUNT_END))
        row.end_counter = (*counter_count)++;
    uint32_t target = code_target(code, block.last);
    if (code_kind(code, block.last) != KIND_CALL && target > block.last && target < range->end)
        row.target = target;
    return row;
}

void counters_record(const struct layout *layout, struct draft *draft)
{
    const struct code *code = layout->code;
    GArray *rows = draft->tables[TABLE_BLOCKS];
    uint32_t counter_count = 0;
    FOR_EACH_RANGE(range, code)
    {
        const struct function *function = code_function(code, range->function);
        if (!function || function->level != LEVEL_COUNTED)
            continue;
        size_t first = rows->len;
        for (uint32_t at = code_seek(code, range->start, range->end); at < range->end;) {
            struct block block = block_at(code, range, at);
            struct block_row row = describe_block(layout, range, block, &counter_count);
            g_array_append_val(rows, row);
            at = next_block(code, range, block);
        }
        struct block_row *all = (struct block_row *)rows->data;
        for (size_t i = first; i < rows->len; i++) {
            const struct block_row *target =
                bsearch(&all[i].target, all + i, rows->len - i, sizeof *all, tables_compare);
            all[i].target = target ? (uint32_t)(target - all) : NONE;
        }
    }
    draft_summary(draft)->counter_count = counter_count;
}
