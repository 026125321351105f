/*
 * Finds room for doors. The ways to do so are tried in the order of what they cost at run time.
 * Instructions are only ever added to those that move, and one that has moved never gains a door,
 * so room that has been given out stays given.
 */
#include "patch/x86_64/layout.h"

struct change {
    uint32_t at;
    uint16_t state;
};

struct doors {
    struct layout *layout;
    const struct code *code;
    GArray *unsettled; /* places of doors that may lack room */
    GArray *changes;   /* struct change, for taking back an attempt */
};

static void set_state(struct doors *doors, uint32_t at, unsigned state)
{
    struct change change = {at, doors->layout->states[at]};
    g_array_append_val(doors->changes, change);
    doors->layout->states[at] = state;
}

static void take_back(struct doors *doors)
{
    for (size_t i = doors->changes->len; i-- > 0;) {
        struct change change = g_array_index(doors->changes, struct change, i);
        doors->layout->states[change.at] = change.state;
    }
}

static bool is_pinned(const struct layout *layout, uint32_t at)
{
    const struct code *code = layout->code;
    return (code_has(code, at, MARK_PINNED) && !layout_has(layout, at, STATE_RELEASED)) ||
           layout_has(layout, at, STATE_PUNNED) ||
           (code_has(code, at, MARK_FALLEN_INTO) &&
            kind_is_call(code_kind(code, code_previous(code, at))));
}

/* Whether it needs a door even if the instruction before it moves. */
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

static void review(struct doors *doors, uint32_t at)
{
    const struct layout *layout = doors->layout;
    if (at == NONE || !layout_is_copied(layout, at))
        return;
    bool needed = unmoved_previous(layout, at) != NONE || is_anchored(layout, at);
    if (needed == layout_has(layout, at, STATE_DOOR))
        return;
    set_state(doors, at, layout->states[at] ^ STATE_DOOR);
    if (needed)
        g_array_append_val(doors->unsettled, at);
}

static void move(struct doors *doors, uint32_t at)
{
    uint32_t next = code_next(doors->code, at);
    for (uint32_t byte = at; byte < next; byte++)
        set_state(doors, byte, doors->layout->states[byte]);
    layout_move(doors->layout, at, 0);
    review(doors, at);
    review(doors, next);
    review(doors, code_target(doors->code, at));
}

static bool is_unused(const struct layout *layout, uint32_t at)
{
    return layout_has(layout, at, STATE_VACANT) || code_has(layout->code, at, MARK_PADDING);
}

unsigned doors_room(const struct layout *layout, uint32_t door, unsigned limit)
{
    unsigned room = 1;
    while (room < limit && is_unused(layout, door + room) &&
           !layout_has(layout, door + room, STATE_DOOR | STATE_CLAIMED))
        room++;
    return room;
}

static bool is_settled(const struct layout *layout, uint32_t door)
{
    return !layout_has(layout, door, STATE_DOOR) ||
           doors_room(layout, door, LONG_JUMP_SIZE) == LONG_JUMP_SIZE || layout_door(layout, door);
}

/* What ends the room of a door. */
static uint32_t obstacle(const struct layout *layout, uint32_t door)
{
    return door + doors_room(layout, door, LONG_JUMP_SIZE);
}

/* Moves the door to the instruction before. */
static bool widen_backwards(struct doors *doors, uint32_t door)
{
    uint32_t previous = unmoved_previous(doors->layout, door);
    if (previous == NONE || !layout_can_move(doors->layout, previous) ||
        is_anchored(doors->layout, door))
        return false;
    move(doors, previous);
    return true;
}

/* Whether only moved code falls into an instruction that is yet to move. */
static bool continues_copy(const struct layout *layout, uint32_t at)
{
    return code_has(layout->code, at, MARK_FALLEN_INTO) && !layout_is_copied(layout, at) &&
           unmoved_previous(layout, at) == NONE && !is_anchored(layout, at);
}

static bool widen_forwards(struct doors *doors, uint32_t door)
{
    uint32_t next = obstacle(doors->layout, door);
    if (!continues_copy(doors->layout, next) || !layout_can_move(doors->layout, next))
        return false;
    move(doors, next);
    return true;
}

/* The copy pushes the original return address, at the price of a mispredicted return. */
static bool widen_over_call(struct doors *doors, uint32_t door)
{
    uint32_t next = obstacle(doors->layout, door);
    if (!continues_copy(doors->layout, next) || !kind_is_call(code_kind(doors->code, next)) ||
        code_has(doors->code, next, MARK_FIXED) || layout_has(doors->layout, next, STATE_KEPT))
        return false;
    move(doors, next);
    return true;
}

/* Moves the short branches that anchor an instruction, each of which has room for a short jump. */
static bool move_sources(struct doors *doors, uint32_t at)
{
    const struct layout *layout = doors->layout;
    uint32_t source = layout_next_short_source(layout, at, NONE);
    if (source == NONE || is_pinned(layout, at) || !layout_can_move_short_sources(layout, at))
        return false;
    for (; source != NONE; source = layout_next_short_source(layout, at, source))
        move(doors, source);
    return true;
}

static bool dissolve(struct doors *doors, uint32_t door)
{
    uint32_t previous = unmoved_previous(doors->layout, door);
    return (previous == NONE || layout_can_move(doors->layout, previous)) &&
           move_sources(doors, door);
}

/* Takes in a branch target that follows. Long branches to it are pointed at its copy. */
static bool widen_over_target(struct doors *doors, uint32_t door)
{
    const struct layout *layout = doors->layout;
    uint32_t next = obstacle(layout, door);
    if (!layout_can_move(layout, next) || is_pinned(layout, next) ||
        layout_has(layout, next, STATE_CLAIMED) || unmoved_previous(layout, next) != NONE ||
        !layout_can_move_short_sources(layout, next))
        return false;
    bool changed = move_sources(doors, next);
    if (layout_is_copied(layout, next))
        return changed;
    move(doors, next);
    return true;
}

/* A door whose five bytes reach into those of an island at `at`, or NONE. */
static uint32_t door_near(const struct layout *layout, uint32_t at)
{
    for (uint32_t door = at - MIN(at, LONG_JUMP_SIZE - 1); door < at + LONG_JUMP_SIZE; door++)
        if (layout_has(layout, door, STATE_DOOR))
            return door;
    return NONE;
}

static bool is_free(const struct layout *layout, uint32_t at)
{
    for (uint32_t byte = at; byte < at + LONG_JUMP_SIZE; byte++)
        if (!is_unused(layout, byte) || layout_has(layout, byte, STATE_CLAIMED))
            return false;
    return door_near(layout, at) == NONE;
}

static bool move_all_over(struct doors *doors, uint32_t at)
{
    for (uint32_t byte = at; byte < at + LONG_JUMP_SIZE; byte++) {
        if (is_unused(doors->layout, byte))
            continue;
        uint32_t start = byte;
        while (code_has(doors->code, start, MARK_INSIDE))
            start--;
        if (!layout_can_move(doors->layout, start) || code_next(doors->code, start) <= byte)
            return false;
        move(doors, start);
    }
    for (uint32_t door; (door = door_near(doors->layout, at)) != NONE;)
        if (!widen_backwards(doors, door))
            return false;
    return is_free(doors->layout, at);
}

enum effort {
    EFFORT_NONE,    /* use bytes that are free already */
    EFFORT_ENLARGE, /* move more next to what has moved, which adds no jump */
    EFFORT_ANY,
};

static int doors_gained(const struct doors *doors)
{
    int gained = 0;
    const struct change *changes = (const struct change *)doors->changes->data;
    for (size_t i = 0; i < doors->changes->len; i++) {
        bool is_first = true;
        for (size_t j = 0; j < i; j++)
            is_first &= changes[j].at != changes[i].at;
        if (is_first)
            gained += layout_has(doors->layout, changes[i].at, STATE_DOOR) -
                      !!(changes[i].state & STATE_DOOR);
    }
    return gained;
}

static bool claim_island(struct doors *doors, uint32_t at, enum effort effort)
{
    if (at >= doors->code->size)
        return false;
    if (!is_free(doors->layout, at)) {
        if (effort == EFFORT_NONE)
            return false;
        size_t unsettled = doors->unsettled->len;
        g_array_set_size(doors->changes, 0);
        if (!move_all_over(doors, at) || (effort == EFFORT_ENLARGE && doors_gained(doors) > 0)) {
            take_back(doors);
            g_array_set_size(doors->unsettled, unsettled);
            return false;
        }
    }
    for (uint32_t byte = at; byte < at + LONG_JUMP_SIZE; byte++)
        doors->layout->states[byte] |= STATE_CLAIMED;
    return true;
}

static void set_door(struct doors *doors, uint32_t at, struct door door)
{
    g_hash_table_insert(doors->layout->doors, GUINT_TO_POINTER(at), g_memdup2(&door, sizeof door));
}

/* Whether an island here would lie against something that has moved. */
static bool borders_copy(const struct layout *layout, uint32_t at)
{
    return (at && layout_has(layout, at - 1, STATE_VACANT | STATE_CLAIMED)) ||
           (at >= LONG_JUMP_SIZE && layout_has(layout, at - LONG_JUMP_SIZE, STATE_DOOR)) ||
           layout_has(layout, at + LONG_JUMP_SIZE, STATE_VACANT);
}

static bool use_island(struct doors *doors, uint32_t door, enum effort effort)
{
    if (doors_room(doors->layout, door, SHORT_JUMP_SIZE) < SHORT_JUMP_SIZE)
        return false;
    uint32_t origin = door + SHORT_JUMP_SIZE;
    for (uint32_t at = origin - MIN(origin, SHORT_REACH); at < origin + SHORT_REACH; at++) {
        if (effort == EFFORT_ENLARGE && !borders_copy(doors->layout, at))
            continue;
        if (claim_island(doors, at, effort)) {
            set_door(doors, door, (struct door){.island = at});
            return true;
        }
    }
    return false;
}

static bool pun_on(struct doors *doors, uint32_t door, uint8_t distance)
{
    uint32_t island = door + SHORT_JUMP_SIZE + (int8_t)distance;
    if (!claim_island(doors, island, EFFORT_ANY))
        return false;
    set_door(doors, door, (struct door){.island = island, .is_pun = true});
    return true;
}

/* Prefixes that a jump ignores give a choice of distances. */
static bool pun_on_prefix(struct doors *doors, uint32_t door)
{
    static const uint8_t prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x40, 0x41, 0x42, 0x43,
                                       0x44, 0x45, 0x46, 0x47, 0x48, 0x49, 0x4a, 0x4b,
                                       0x4c, 0x4d, 0x4e, 0x4f, 0x64, 0x65};
    uint32_t next = door + 1;
    const struct door *known = layout_door(doors->layout, next);
    struct door form = known ? *known : (struct door){.island = NONE};
    unsigned size = known ? SHORT_JUMP_SIZE : LONG_JUMP_SIZE;
    uint32_t extra = next + size;
    if (known && form.island + SHORT_REACH <= extra)
        return false;
    if (continues_copy(doors->layout, extra) && layout_can_move(doors->layout, extra))
        move(doors, extra);
    if (doors_room(doors->layout, next, size + 1) <= size)
        return false;
    for (size_t i = 0; i < sizeof prefixes; i++) {
        if (pun_on(doors, door, prefixes[i])) {
            doors->layout->states[extra] |= STATE_CLAIMED;
            form.prefix = prefixes[i];
            set_door(doors, next, form);
            return true;
        }
    }
    return false;
}

static bool use_pun(struct doors *doors, uint32_t door)
{
    struct layout *layout = doors->layout;
    uint32_t next = door + 1;
    uint16_t state = layout->states[next];
    if (next >= doors->code->size || !is_settled(layout, next) ||
        (is_unused(layout, next) && !(state & STATE_DOOR)))
        return false;
    bool done;
    if (state & STATE_DOOR) {
        layout->states[next] |= STATE_PUNNED;
        done = pun_on(doors, door, layout_door(layout, next) ? SHORT_JUMP : LONG_JUMP) ||
               pun_on_prefix(doors, door);
    } else {
        layout->states[next] |= STATE_KEPT;
        done = pun_on(doors, door, doors->code->bytes[next]);
    }
    if (!done)
        layout->states[next] = state;
    return done;
}

/* A function that nothing points to is reached only by instructions that can be redirected. */
static bool release(struct doors *doors, uint32_t door)
{
    const struct code *code = doors->code;
    const struct function *function = regions_function(code, door);
    if (code_region(code, function->region)->start != door ||
        code_has(code, door, MARK_TAKEN | MARK_CASE) ||
        layout_has(doors->layout, door, STATE_RELEASED | STATE_PUNNED))
        return false;
    doors->layout->states[door] |= STATE_RELEASED;
    review(doors, door);
    return true;
}

static bool widen(struct doors *doors, uint32_t door)
{
    return widen_forwards(doors, door) || widen_backwards(doors, door);
}

static bool improve(struct doors *doors, uint32_t door)
{
    return widen(doors, door) || use_island(doors, door, EFFORT_NONE) ||
           use_island(doors, door, EFFORT_ENLARGE) || dissolve(doors, door) ||
           widen_over_target(doors, door) || use_island(doors, door, EFFORT_ANY) ||
           widen_over_call(doors, door);
}

/* A pun has other choices if a door follows it, and yet others if that door is a short one. */
static bool prepare_pun(struct doors *doors, uint32_t door)
{
    uint32_t next = door + 1;
    if (layout_is_copied(doors->layout, next))
        return layout_has(doors->layout, next, STATE_DOOR) && !layout_door(doors->layout, next) &&
               (use_island(doors, next, EFFORT_NONE) || use_island(doors, next, EFFORT_ANY));
    if (!layout_can_move(doors->layout, next))
        return false;
    move(doors, next);
    return true;
}

/* A pun can use an island in only a few places, so it chooses before other doors do. */
static bool improve_if_cramped(struct doors *doors, uint32_t door)
{
    if (doors_room(doors->layout, door, SHORT_JUMP_SIZE) == SHORT_JUMP_SIZE)
        return false;
    return improve(doors, door) ||
           (!is_settled(doors->layout, door + 1) && improve(doors, door + 1)) ||
           use_pun(doors, door) || prepare_pun(doors, door);
}

static bool rescue(struct doors *doors, uint32_t door)
{
    return improve(doors, door) || use_pun(doors, door) || release(doors, door);
}

/* Applies a step to each unsettled door for as long as it helps. Leaves those that it did not. */
static void settle(struct doors *doors, bool (*step)(struct doors *, uint32_t))
{
    GArray *left = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (size_t i = 0; i < doors->unsettled->len; i++) {
        uint32_t door = g_array_index(doors->unsettled, uint32_t, i);
        while (!is_settled(doors->layout, door)) {
            g_array_set_size(doors->changes, 0);
            if (!step(doors, door)) {
                g_array_append_val(left, door);
                break;
            }
        }
    }
    g_array_unref(doors->unsettled);
    doors->unsettled = left;
}

static int compare_descending(const void *left, const void *right)
{
    return tables_compare(right, left);
}

void doors_place(struct layout *layout)
{
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    struct doors doors = {.layout = layout,
                          .code = layout->code,
                          .unsettled = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                          .changes = changes};
    FOR_EACH_REGION(region, layout->code)
    {
        for (uint32_t at = region->start; at < region->end && region_is_decoded(region); at++)
            if (layout_has(layout, at, STATE_MOVED))
                review(&doors, at);
    }
    settle(&doors, widen);
    /* A pun depends on the door after it. */
    g_array_sort(doors.unsettled, compare_descending);
    settle(&doors, improve_if_cramped);
    settle(&doors, improve);
    settle(&doors, rescue);
    /* What one door was given may have opened a way for another. */
    settle(&doors, rescue);
    for (size_t i = 0; i < doors.unsettled->len; i++)
        layout_fail(layout, g_array_index(doors.unsettled, uint32_t, i));
    g_array_unref(doors.unsettled);
}
