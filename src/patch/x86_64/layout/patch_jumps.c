/*
 * Finds room for patch jumps. The ways to do so are tried in the order of what they cost at run
 * time. Instructions are only ever added to those that move, and one that has moved never gains a
 * patch jump, so room that has been given out stays given.
 */
#include "patch/x86_64/layout/layout.h"

struct change {
    uint32_t at;
    uint16_t state;
};

struct placer {
    struct layout *layout;
    const struct code *code;
    GArray *unsettled; /* places of patch jumps that may lack room */
    GArray *changes;   /* struct change, for taking back an attempt */
};

static void set_state(struct placer *placer, uint32_t at, unsigned state)
{
    struct change change = {at, placer->layout->states[at]};
    g_array_append_val(placer->changes, change);
    placer->layout->states[at] = state;
}

static void take_back(struct placer *placer)
{
    for (size_t i = placer->changes->len; i-- > 0;) {
        struct change change = g_array_index(placer->changes, struct change, i);
        placer->layout->states[change.at] = change.state;
    }
}

static bool is_pinned(const struct layout *layout, uint32_t at)
{
    const struct code *code = layout->code;
    return (code_has(code, at, MARK_PINNED) && !layout_has(layout, at, STATE_RELEASED)) ||
           layout_has(layout, at, STATE_OVERLAPPED) ||
           (code_has(code, at, MARK_FALLEN_INTO) &&
            kind_is_call(code_kind(code, code_previous(code, at))));
}

/* Whether it needs a patch jump even if the instruction before it moves. */
static bool is_anchored(const struct layout *layout, uint32_t at)
{
    return is_pinned(layout, at) || layout_next_short_source(layout, at, NONE) != NONE;
}

/* The unmoved instruction that falls into this one, or NONE. */
static uint32_t unmoved_previous(const struct layout *layout, uint32_t at)
{
    if (!code_has(layout->code, at, MARK_FALLEN_INTO))
        return NONE;
    uint32_t previous = code_previous(layout->code, at);
    return layout_is_copied(layout, previous) ? NONE : previous;
}

static void review(struct placer *placer, uint32_t at)
{
    const struct layout *layout = placer->layout;
    if (at == NONE || !layout_is_copied(layout, at))
        return;
    bool needed = unmoved_previous(layout, at) != NONE || is_anchored(layout, at);
    if (needed == layout_has(layout, at, STATE_PATCH_JUMP))
        return;
    set_state(placer, at, layout->states[at] ^ STATE_PATCH_JUMP);
    if (needed)
        g_array_append_val(placer->unsettled, at);
}

static void move(struct placer *placer, uint32_t at)
{
    uint32_t next = code_next(placer->code, at);
    for (uint32_t byte = at; byte < next; byte++)
        set_state(placer, byte, placer->layout->states[byte]);
    layout_move(placer->layout, at, 0);
    review(placer, at);
    review(placer, next);
    review(placer, code_target(placer->code, at));
}

static bool is_unused(const struct layout *layout, uint32_t at)
{
    return layout_has(layout, at, STATE_VACANT) || code_has(layout->code, at, MARK_PADDING);
}

unsigned patch_jumps_room(const struct layout *layout, uint32_t jump, unsigned limit)
{
    unsigned room = 1;
    while (room < limit && is_unused(layout, jump + room) &&
           !layout_has(layout, jump + room, STATE_PATCH_JUMP | STATE_CLAIMED))
        room++;
    return room;
}

static bool is_settled(const struct layout *layout, uint32_t jump)
{
    return !layout_has(layout, jump, STATE_PATCH_JUMP) ||
           patch_jumps_room(layout, jump, LONG_JUMP_SIZE) == LONG_JUMP_SIZE ||
           layout_patch_jump(layout, jump);
}

/* What ends the room of a patch jump. */
static uint32_t obstacle(const struct layout *layout, uint32_t jump)
{
    return jump + patch_jumps_room(layout, jump, LONG_JUMP_SIZE);
}

/* Moves the patch jump to the instruction before. */
static bool widen_backwards(struct placer *placer, uint32_t jump)
{
    uint32_t previous = unmoved_previous(placer->layout, jump);
    if (previous == NONE || !layout_can_move(placer->layout, previous) ||
        is_anchored(placer->layout, jump))
        return false;
    move(placer, previous);
    return true;
}

/* Whether only moved code falls into an instruction that is yet to move. */
static bool continues_copy(const struct layout *layout, uint32_t at)
{
    return code_has(layout->code, at, MARK_FALLEN_INTO) && !layout_is_copied(layout, at) &&
           unmoved_previous(layout, at) == NONE && !is_anchored(layout, at);
}

static bool widen_forwards(struct placer *placer, uint32_t jump)
{
    uint32_t next = obstacle(placer->layout, jump);
    if (!continues_copy(placer->layout, next) || !layout_can_move(placer->layout, next))
        return false;
    move(placer, next);
    return true;
}

/* The copy pushes the original return address, at the price of a mispredicted return. */
static bool widen_over_call(struct placer *placer, uint32_t jump)
{
    uint32_t next = obstacle(placer->layout, jump);
    if (!continues_copy(placer->layout, next) || !kind_is_call(code_kind(placer->code, next)) ||
        code_has(placer->code, next, MARK_FIXED) || layout_has(placer->layout, next, STATE_KEPT))
        return false;
    move(placer, next);
    return true;
}

/* Moves the short branches that anchor an instruction, each of which has room for a short jump. */
static bool move_sources(struct placer *placer, uint32_t at)
{
    const struct layout *layout = placer->layout;
    uint32_t source = layout_next_short_source(layout, at, NONE);
    if (source == NONE || is_pinned(layout, at) || !layout_can_move_short_sources(layout, at))
        return false;
    for (; source != NONE; source = layout_next_short_source(layout, at, source))
        move(placer, source);
    return true;
}

static bool dissolve(struct placer *placer, uint32_t jump)
{
    uint32_t previous = unmoved_previous(placer->layout, jump);
    return (previous == NONE || layout_can_move(placer->layout, previous)) &&
           move_sources(placer, jump);
}

/* Takes in a branch target that follows. Long branches to it are pointed at its copy. */
static bool widen_over_target(struct placer *placer, uint32_t jump)
{
    const struct layout *layout = placer->layout;
    uint32_t next = obstacle(layout, jump);
    if (!layout_can_move(layout, next) || is_pinned(layout, next) ||
        layout_has(layout, next, STATE_CLAIMED) || unmoved_previous(layout, next) != NONE ||
        !layout_can_move_short_sources(layout, next))
        return false;
    bool changed = move_sources(placer, next);
    if (layout_is_copied(layout, next))
        return changed;
    move(placer, next);
    return true;
}

/* A patch jump whose five bytes reach into those of an island at `at`, or NONE. */
static uint32_t jump_near(const struct layout *layout, uint32_t at)
{
    for (uint32_t jump = at - MIN(at, LONG_JUMP_SIZE - 1); jump < at + LONG_JUMP_SIZE; jump++)
        if (layout_has(layout, jump, STATE_PATCH_JUMP))
            return jump;
    return NONE;
}

static bool is_free(const struct layout *layout, uint32_t at)
{
    for (uint32_t byte = at; byte < at + LONG_JUMP_SIZE; byte++)
        if (!is_unused(layout, byte) || layout_has(layout, byte, STATE_CLAIMED))
            return false;
    return jump_near(layout, at) == NONE;
}

static bool move_all_over(struct placer *placer, uint32_t at)
{
    for (uint32_t byte = at; byte < at + LONG_JUMP_SIZE; byte++) {
        if (is_unused(placer->layout, byte))
            continue;
        uint32_t start = byte;
        while (code_has(placer->code, start, MARK_INSIDE))
            start--;
        if (!layout_can_move(placer->layout, start) || code_next(placer->code, start) <= byte)
            return false;
        move(placer, start);
    }
    for (uint32_t jump; (jump = jump_near(placer->layout, at)) != NONE;)
        if (!widen_backwards(placer, jump))
            return false;
    return is_free(placer->layout, at);
}

enum effort {
    EFFORT_NONE,    /* use bytes that are free already */
    EFFORT_ENLARGE, /* move more next to what has moved, which adds no jump */
    EFFORT_ANY,
};

static int jumps_gained(const struct placer *placer)
{
    int gained = 0;
    const struct change *changes = (const struct change *)placer->changes->data;
    for (size_t i = 0; i < placer->changes->len; i++) {
        bool is_first = true;
        for (size_t j = 0; j < i; j++)
            is_first &= changes[j].at != changes[i].at;
        if (is_first)
            gained += layout_has(placer->layout, changes[i].at, STATE_PATCH_JUMP) -
                      !!(changes[i].state & STATE_PATCH_JUMP);
    }
    return gained;
}

static bool claim_island(struct placer *placer, uint32_t at, enum effort effort)
{
    if (at >= placer->code->size)
        return false;
    if (!is_free(placer->layout, at)) {
        if (effort == EFFORT_NONE)
            return false;
        size_t unsettled = placer->unsettled->len;
        g_array_set_size(placer->changes, 0);
        if (!move_all_over(placer, at) || (effort == EFFORT_ENLARGE && jumps_gained(placer) > 0)) {
            take_back(placer);
            g_array_set_size(placer->unsettled, unsettled);
            return false;
        }
    }
    for (uint32_t byte = at; byte < at + LONG_JUMP_SIZE; byte++)
        placer->layout->states[byte] |= STATE_CLAIMED;
    return true;
}

static void set_patch_jump(struct placer *placer, uint32_t at, struct patch_jump jump)
{
    g_hash_table_insert(placer->layout->patch_jumps, GUINT_TO_POINTER(at),
                        g_memdup2(&jump, sizeof jump));
}

/* Whether an island here would lie against something that has moved. */
static bool borders_copy(const struct layout *layout, uint32_t at)
{
    return (at && layout_has(layout, at - 1, STATE_VACANT | STATE_CLAIMED)) ||
           (at >= LONG_JUMP_SIZE && layout_has(layout, at - LONG_JUMP_SIZE, STATE_PATCH_JUMP)) ||
           layout_has(layout, at + LONG_JUMP_SIZE, STATE_VACANT);
}

static bool use_island(struct placer *placer, uint32_t jump, enum effort effort)
{
    if (patch_jumps_room(placer->layout, jump, SHORT_JUMP_SIZE) < SHORT_JUMP_SIZE)
        return false;
    uint32_t origin = jump + SHORT_JUMP_SIZE;
    for (uint32_t at = origin - MIN(origin, SHORT_REACH); at < origin + SHORT_REACH; at++) {
        if (effort == EFFORT_ENLARGE && !borders_copy(placer->layout, at))
            continue;
        if (claim_island(placer, at, effort)) {
            set_patch_jump(placer, jump, (struct patch_jump){.island = at});
            return true;
        }
    }
    return false;
}

static bool overlap_on(struct placer *placer, uint32_t jump, uint8_t distance)
{
    uint32_t island = jump + SHORT_JUMP_SIZE + (int8_t)distance;
    if (!claim_island(placer, island, EFFORT_ANY))
        return false;
    set_patch_jump(placer, jump, (struct patch_jump){.island = island, .overlaps = true});
    return true;
}

/* Prefixes that a jump ignores give a choice of distances. */
static bool overlap_on_prefix(struct placer *placer, uint32_t jump)
{
    static const uint8_t prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x40, 0x41, 0x42, 0x43,
                                       0x44, 0x45, 0x46, 0x47, 0x48, 0x49, 0x4a, 0x4b,
                                       0x4c, 0x4d, 0x4e, 0x4f, 0x64, 0x65};
    uint32_t next = jump + 1;
    const struct patch_jump *known = layout_patch_jump(placer->layout, next);
    struct patch_jump form = known ? *known : (struct patch_jump){.island = NONE};
    unsigned size = known ? SHORT_JUMP_SIZE : LONG_JUMP_SIZE;
    uint32_t extra = next + size;
    if (known && form.island + SHORT_REACH <= extra)
        return false;
    if (continues_copy(placer->layout, extra) && layout_can_move(placer->layout, extra))
        move(placer, extra);
    if (patch_jumps_room(placer->layout, next, size + 1) <= size)
        return false;
    for (size_t i = 0; i < sizeof prefixes; i++) {
        if (overlap_on(placer, jump, prefixes[i])) {
            placer->layout->states[extra] |= STATE_CLAIMED;
            form.prefix = prefixes[i];
            set_patch_jump(placer, next, form);
            return true;
        }
    }
    return false;
}

static bool use_overlap(struct placer *placer, uint32_t jump)
{
    struct layout *layout = placer->layout;
    uint32_t next = jump + 1;
    uint16_t state = layout->states[next];
    if (next >= placer->code->size || !is_settled(layout, next) ||
        (is_unused(layout, next) && !(state & STATE_PATCH_JUMP)))
        return false;
    bool done;
    if (state & STATE_PATCH_JUMP) {
        layout->states[next] |= STATE_OVERLAPPED;
        done = overlap_on(placer, jump, layout_patch_jump(layout, next) ? SHORT_JUMP : LONG_JUMP) ||
               overlap_on_prefix(placer, jump);
    } else {
        layout->states[next] |= STATE_KEPT;
        done = overlap_on(placer, jump, placer->code->bytes[next]);
    }
    if (!done)
        layout->states[next] = state;
    return done;
}

/* A function that nothing points to is reached only by instructions that can be redirected. */
static bool release(struct placer *placer, uint32_t jump)
{
    const struct code *code = placer->code;
    const struct function *function = ranges_function(code, jump);
    if (code_range(code, function->range)->start != jump ||
        code_has(code, jump, MARK_TAKEN | MARK_CASE) ||
        layout_has(placer->layout, jump, STATE_RELEASED | STATE_OVERLAPPED))
        return false;
    placer->layout->states[jump] |= STATE_RELEASED;
    review(placer, jump);
    return true;
}

/* Tiny functions that lie close together have room for an island only where an entry gives it up.
 */
static bool release_entry_near(struct placer *placer, uint32_t jump)
{
    uint32_t end = MIN(jump + SHORT_REACH, placer->code->size);
    for (uint32_t at = jump - MIN(jump, SHORT_REACH); at < end; at++)
        if (layout_has(placer->layout, at, STATE_PATCH_JUMP) && release(placer, at))
            return true;
    return false;
}

static bool widen(struct placer *placer, uint32_t jump)
{
    return widen_forwards(placer, jump) || widen_backwards(placer, jump);
}

static bool improve(struct placer *placer, uint32_t jump)
{
    return widen(placer, jump) || use_island(placer, jump, EFFORT_NONE) ||
           use_island(placer, jump, EFFORT_ENLARGE) || dissolve(placer, jump) ||
           widen_over_target(placer, jump) || use_island(placer, jump, EFFORT_ANY) ||
           widen_over_call(placer, jump);
}

/* An overlapping jump has other choices if a patch jump follows it, and yet others if that patch
 * jump is a short one. */
static bool prepare_overlap(struct placer *placer, uint32_t jump)
{
    uint32_t next = jump + 1;
    if (layout_is_copied(placer->layout, next))
        return layout_has(placer->layout, next, STATE_PATCH_JUMP) &&
               !layout_patch_jump(placer->layout, next) &&
               (use_island(placer, next, EFFORT_NONE) || use_island(placer, next, EFFORT_ANY));
    if (!layout_can_move(placer->layout, next))
        return false;
    move(placer, next);
    return true;
}

/* An overlapping jump can use an island in only a few places, so it chooses before other patch
 * jumps do. */
static bool improve_if_cramped(struct placer *placer, uint32_t jump)
{
    if (patch_jumps_room(placer->layout, jump, SHORT_JUMP_SIZE) == SHORT_JUMP_SIZE)
        return false;
    return improve(placer, jump) ||
           (!is_settled(placer->layout, jump + 1) && improve(placer, jump + 1)) ||
           use_overlap(placer, jump) || prepare_overlap(placer, jump);
}

static bool rescue(struct placer *placer, uint32_t jump)
{
    return improve(placer, jump) || use_overlap(placer, jump) || release(placer, jump);
}

static bool rescue_at_any_price(struct placer *placer, uint32_t jump)
{
    return rescue(placer, jump) || release_entry_near(placer, jump);
}

/* Applies a step to each unsettled patch jump for as long as it helps. Leaves those that it did
 * not. */
static void settle(struct placer *placer, bool (*step)(struct placer *, uint32_t))
{
    GArray *left = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (size_t i = 0; i < placer->unsettled->len; i++) {
        uint32_t jump = g_array_index(placer->unsettled, uint32_t, i);
        while (!is_settled(placer->layout, jump)) {
            g_array_set_size(placer->changes, 0);
            if (!step(placer, jump)) {
                g_array_append_val(left, jump);
                break;
            }
        }
    }
    g_array_unref(placer->unsettled);
    placer->unsettled = left;
}

/* Whether all from `head` to `end` can move, and be reached with no new patch jump. */
static bool can_move_loop(const struct layout *layout, uint32_t head, uint32_t end)
{
    for (uint32_t at = head; at < end; at = code_next(layout->code, at)) {
        if (!layout_can_move(layout, at) || (at != head && is_pinned(layout, at)))
            return false;
        for (uint32_t from = NONE;
             at != head && (from = layout_next_short_source(layout, at, from)) != NONE;)
            if (from < head || from >= end)
                return false;
    }
    return true;
}

/*
 * A small loop that has moved in part would take two jumps more on each turn, and could so take
 * twice its time. That befalls one which begins at a function's entry or ends just before a return.
 */
static void move_split_loops(struct placer *placer, const struct code_range *range)
{
    const struct layout *layout = placer->layout;
    FOR_EACH_INSTRUCTION(at, placer->code, range)
    {
        uint32_t head = code_target(placer->code, at), end = code_next(placer->code, at);
        if (head < range->start || head > at || at - head > SHORT_REACH ||
            !(layout_is_copied(layout, head) || layout_is_copied(layout, at)) ||
            !can_move_loop(layout, head, end))
            continue;
        g_array_set_size(placer->changes, 0);
        for (uint32_t inner = head; inner < end; inner = code_next(placer->code, inner))
            move(placer, inner);
    }
}

static int compare_descending(const void *left, const void *right)
{
    return tables_compare(right, left);
}

void patch_jumps_place(struct layout *layout)
{
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    struct placer placer = {.layout = layout,
                            .code = layout->code,
                            .unsettled = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                            .changes = changes};
    FOR_EACH_RANGE(range, layout->code)
    {
        for (uint32_t at = range->start; at < range->end && range_is_decoded(range); at++)
            if (layout_has(layout, at, STATE_MOVED))
                review(&placer, at);
    }
    settle(&placer, widen);
    /* An overlapping jump depends on the patch jump after it. */
    g_array_sort(placer.unsettled, compare_descending);
    settle(&placer, improve_if_cramped);
    settle(&placer, improve);
    FOR_EACH_RANGE(range, layout->code)
    {
        move_split_loops(&placer, range);
    }
    settle(&placer, rescue);
    /* What one patch jump was given may have opened a way for another. */
    settle(&placer, rescue_at_any_price);
    for (size_t i = 0; i < placer.unsettled->len; i++)
        layout_fail(layout, g_array_index(placer.unsettled, uint32_t, i));
    g_array_unref(placer.unsettled);
}
