/*
 * Which instructions move to the stubs, and how control gets to them.
 *
 * An instruction that needs a hook is moved: it runs as a copy, and its old bytes become vacant.
 * Where unmoved code can still arrive at a moved instruction there is a *patch jump*, a jump to the
 * copy. A patch jump needs five bytes. With fewer it is a short jump to an *island*, a long jump in
 * vacant bytes or padding nearby. With only one it is an *overlapping jump*: a short jump whose
 * distance is the next byte.
 */
#pragma once

#include "patch/x86_64/analysis/code.h"

#define LONG_JUMP_SIZE  5
#define SHORT_JUMP_SIZE 2
#define LONG_JUMP       0xe9
#define SHORT_JUMP      0xeb

enum state {
    /* Of an instruction's first byte. */
    STATE_MOVED = 1 << 0,
    STATE_STAYS = 1 << 1, /* only its hooks are in the stubs, and they jump back to it */
    STATE_PATCH_JUMP = 1 << 2,
    STATE_KEPT = 1 << 3,       /* may not move */
    STATE_RELEASED = 1 << 4,   /* an entry with no patch jump: all calls are pointed at the copy */
    STATE_OVERLAPPED = 1 << 5, /* a patch jump whose first byte an overlapping jump relies on */
    /* Of any byte. */
    STATE_VACANT = 1 << 6,
    STATE_CLAIMED = 1 << 7, /* by an island or a patch jump's prefix */
    /* The hooks of an instruction. */
    STATE_ENTER = 1 << 8,
    STATE_EXIT = 1 << 9,
    STATE_STACK_JUMP = 1 << 10,
    STATE_WATCHED = 1 << 11,
    STATE_PROBE = 1 << 12,
    STATE_COUNT = 1 << 13, /* its block's counter; on an unmoved call, on the way to the callee */
    STATE_COUNT_END = 1 << 14, /* the counter for a branch that is not taken, or for rounds */
};

/* A patch jump that is not a plain long jump. */
struct patch_jump {
    uint32_t island; /* or NONE */
    bool overlaps;
    uint8_t prefix; /* a harmless one that suits the overlapping jump before it, or 0 */
};

struct layout {
    struct code *code;
    uint16_t *states;
    GHashTable *patch_jumps; /* places to struct patch_jump */
    GArray *failures;        /* places that could not be given their hook or patch jump */
};

static inline bool layout_has(const struct layout *layout, uint32_t at, unsigned states)
{
    return layout->states[at] & states;
}

/* Whether it runs as a copy. */
static inline bool layout_is_copied(const struct layout *layout, uint32_t at)
{
    return (layout->states[at] & (STATE_MOVED | STATE_STAYS)) == STATE_MOVED;
}

static inline const struct patch_jump *layout_patch_jump(const struct layout *layout, uint32_t at)
{
    return g_hash_table_lookup(layout->patch_jumps, GUINT_TO_POINTER(at));
}

/* layout.c */

void layout_init(struct layout *layout, struct code *code);
void layout_clear(struct layout *layout);
void layout_fail(struct layout *layout, uint32_t at);
/* Whether moving it changes nothing that the program can see. Calls and system calls would. */
bool layout_can_move(const struct layout *layout, uint32_t at);
/* Moves an instruction, if need be even a call, and gives it hooks. Records any failure. */
void layout_move(struct layout *layout, uint32_t at, unsigned hooks);
/* The same, but leaves a call or system call in place if every way to it can pass the hooks. */
void layout_hook(struct layout *layout, uint32_t at, unsigned hooks);
/* The next unmoved short branch to `target` after `source`, which starts as NONE; or NONE. */
uint32_t layout_next_short_source(const struct layout *layout, uint32_t target, uint32_t source);
bool layout_can_move_short_sources(const struct layout *layout, uint32_t target);
void layout_move_short_sources(struct layout *layout, uint32_t target);
/* Whether a system call that stays in place, and is watched, comes just before. */
bool layout_follows_watched(const struct layout *layout, uint32_t at);

/* hooks.c: asks for the hooks of every function, as far as its level goes. */
void hooks_place(struct layout *layout);

/* counters.c */

void counters_place(struct layout *layout, const struct function *function);
/* Counters are numbered by the place of their STATE_COUNT or STATE_COUNT_END, in that order. */
void counters_record(const struct layout *layout, struct draft *draft);

/* patch_jumps.c: finds room for every patch jump, moving more where it must. Records failures. */
void patch_jumps_place(struct layout *layout);
/* The bytes that the patch jump could use, up to `limit`. */
unsigned patch_jumps_room(const struct layout *layout, uint32_t jump, unsigned limit);
