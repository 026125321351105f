#include "patch/x86_64/layout/layout.h"

void layout_init(struct layout *layout, struct code *code)
{
    *layout = (struct layout){
        .code = code,
        .states = g_new0(uint16_t, code->size + CODE_SLACK),
        .patch_jumps = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .failures = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    FOR_EACH_RANGE(range, code)
    {
        const struct function *function = code_function(code, range->function);
        if (function && function->level != LEVEL_UNTOUCHED && range->attention == ATTENTION_FULL)
            continue;
        FOR_EACH_INSTRUCTION(at, code, range)
        layout->states[at] = STATE_KEPT;
    }
}

void layout_clear(struct layout *layout)
{
    g_free(layout->states);
    g_hash_table_unref(layout->patch_jumps);
    g_array_unref(layout->failures);
}

void layout_fail(struct layout *layout, uint32_t at)
{
    g_array_append_val(layout->failures, at);
}

static bool can_force(const struct layout *layout, uint32_t at)
{
    const struct code *code = layout->code;
    if (!code_has(code, at, MARK_CODE) || code_has(code, at, MARK_FIXED) ||
        layout_has(layout, at, STATE_KEPT))
        return false;
    if (code_has(code, at, MARK_SKIPPED_LOCK) && !layout_has(layout, at - 2, STATE_MOVED))
        return false;
    /* An odd instruction is copied as it is, which a branch would not survive. */
    return code_kind(code, at) != KIND_ODD || code->cells[at].size < LONG_JUMP_SIZE;
}

bool layout_can_move(const struct layout *layout, uint32_t at)
{
    enum kind kind = code_kind(layout->code, at);
    return !kind_is_call(kind) && kind != KIND_SYSCALL && kind < KIND_TRAP && can_force(layout, at);
}

void layout_move(struct layout *layout, uint32_t at, unsigned hooks)
{
    if (!can_force(layout, at)) {
        layout_fail(layout, at);
        return;
    }
    layout->states[at] = (layout->states[at] & ~STATE_STAYS) | STATE_MOVED | hooks;
    for (uint32_t byte = at; byte < code_next(layout->code, at); byte++)
        layout->states[byte] |= STATE_VACANT;
}

uint32_t layout_next_short_source(const struct layout *layout, uint32_t target, uint32_t source)
{
    const struct code *code = layout->code;
    if (!code_has(code, target, MARK_SHORT_TARGET))
        return NONE;
    uint32_t reach = SHORT_REACH + LONG_JUMP_SIZE;
    for (uint32_t at = source == NONE ? target - MIN(target, reach) : source + 1;
         at < target + SHORT_REACH; at++) {
        if (kind_has_target(code_kind(code, at)) && code_has(code, at, MARK_CODE) &&
            !layout_has(layout, at, STATE_MOVED) && code_is_short(code, at) &&
            code_target(code, at) == target)
            return at;
    }
    return NONE;
}

bool layout_can_move_short_sources(const struct layout *layout, uint32_t target)
{
    for (uint32_t at = NONE; (at = layout_next_short_source(layout, target, at)) != NONE;)
        if (!layout_can_move(layout, at))
            return false;
    return true;
}

void layout_move_short_sources(struct layout *layout, uint32_t target)
{
    for (uint32_t at = NONE; (at = layout_next_short_source(layout, target, at)) != NONE;)
        layout_move(layout, at, 0);
}

static bool can_stay(const struct layout *layout, uint32_t at)
{
    const struct code *code = layout->code;
    return !layout_can_move(layout, at) && can_force(layout, at) && !layout_is_copied(layout, at) &&
           !code_has(code, at, MARK_PINNED) && layout_can_move_short_sources(layout, at) &&
           (!code_has(code, at, MARK_FALLEN_INTO) ||
            layout_can_move(layout, code_previous(code, at)));
}

void layout_hook(struct layout *layout, uint32_t at, unsigned hooks)
{
    if (!can_stay(layout, at)) {
        layout_move(layout, at, hooks);
        return;
    }
    layout->states[at] |= STATE_MOVED | STATE_STAYS | hooks;
    layout_move_short_sources(layout, at);
    if (code_has(layout->code, at, MARK_FALLEN_INTO))
        layout_move(layout, code_previous(layout->code, at), 0);
}

bool layout_follows_watched(const struct layout *layout, uint32_t at)
{
    unsigned wanted = STATE_WATCHED | STATE_STAYS;
    return code_has(layout->code, at, MARK_FALLEN_INTO) &&
           (layout->states[code_previous(layout->code, at)] & wanted) == wanted;
}
