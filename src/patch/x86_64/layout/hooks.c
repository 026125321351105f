/* Decides which instructions carry hooks. */
#include "patch/x86_64/layout/layout.h"

/* Branches back to the start are no calls, so they must reach the copy behind the hook. */
static void move_loops_to_entry(struct layout *layout, const struct function *function,
                                uint32_t entry)
{
    for (uint32_t at = NONE; (at = layout_next_short_source(layout, entry, at)) != NONE;)
        if (ranges_function(layout->code, at) == function)
            layout_move(layout, at, 0);
}

static void hook_entry(struct layout *layout, const struct function *function)
{
    const struct code *code = layout->code;
    const struct code_range *head = code_range(code, function->range);
    uint32_t at = head->start, second = code_next(code, at);
    if (code_kind(code, at) == KIND_ENDBR && !function->loops_to_entry && second < head->end &&
        !code_has(code, second, MARK_TARGET | MARK_PINNED) && !layout_has(layout, at, STATE_PROBE))
        at = second;
    /* With a call straight after an endbr64, only that has to move. */
    if (at != head->start && !layout_can_move(layout, at))
        at = head->start;
    layout_move(layout, at, STATE_ENTER);
    if (function->loops_to_entry)
        move_loops_to_entry(layout, function, at);
}

static void hook_exits(struct layout *layout, const struct function *function)
{
    FOR_EACH_PART(range, layout->code, function)
    {
        FOR_EACH_INSTRUCTION(at, layout->code, range)
        {
            if (kind_is_return(code_kind(layout->code, at)))
                layout_move(layout, at, STATE_EXIT);
        }
    }
}

/*
 * The hook that follows is at the patch jump of the next instruction, and branches to that bypass
 * it. Only where that cannot be does the `syscall` itself move.
 */
static void hook_syscall(struct layout *layout, uint32_t at, uint32_t number)
{
    const struct code *code = layout->code;
    uint32_t next = code_next(code, at);
    if (!code_has(code, next, MARK_FALLEN_INTO) &&
        (number == SYS_exit || number == SYS_exit_group)) {
        layout_hook(layout, at, STATE_WATCHED);
    } else if (code_has(code, next, MARK_FALLEN_INTO) && !code_has(code, next, MARK_PINNED) &&
               code_kind(code, next) != KIND_SYSCALL && !code_has(code, next, MARK_FIXED) &&
               layout_can_move_short_sources(layout, next)) {
        layout_hook(layout, at, STATE_WATCHED);
        layout_move(layout, next, 0);
        layout_move_short_sources(layout, next);
    } else {
        layout_move(layout, at, STATE_WATCHED);
    }
}

static void hook_essentials(struct layout *layout, const GArray *sites, enum state hook)
{
    for (size_t i = 0; i < sites->len; i++) {
        struct event_site site = g_array_index(sites, struct event_site, i);
        struct function *function = ranges_function(layout->code, site.at);
        if (function->level == LEVEL_UNTOUCHED)
            continue;
        function->flags |= ROW_ESSENTIAL;
        if (hook == STATE_WATCHED)
            hook_syscall(layout, site.at, site.value);
        else
            layout_hook(layout, site.at, hook);
    }
}

void hooks_place(struct layout *layout)
{
    const struct code *code = layout->code;
    hook_essentials(layout, code->watched_calls, STATE_WATCHED);
    hook_essentials(layout, code->stack_jumps, STATE_STACK_JUMP);
    hook_essentials(layout, code->probes, STATE_PROBE);
    for (size_t i = 0; i < code->functions->len; i++) {
        const struct function *function = code_function(code, i);
        if (function->level >= LEVEL_HOOKED && !function->refusal) {
            hook_entry(layout, function);
            hook_exits(layout, function);
        }
        if (function->level == LEVEL_COUNTED)
            counters_place(layout, function);
    }
}
