/* A place in the walk up a stack, and the ways of stepping to the caller that need no tables. */
#pragma once

#include "arch/frame_registers.h"
#include "stacks/core/view.h"

struct cursor {
    struct view *view;
    struct frame_registers registers;
    bool interrupted; /* the pc is the next instruction to run, and not a return address */
};

enum step {
    STEP_DONE,
    STEP_OUTERMOST, /* this frame is the thread's first */
    STEP_FAILED
};

static inline uint64_t cursor_pc(const struct cursor *cursor)
{
    return cursor->registers.values[register_pc];
}

static inline uint64_t cursor_sp(const struct cursor *cursor)
{
    return cursor->registers.values[register_sp];
}

static inline bool cursor_knows(const struct cursor *cursor, unsigned number)
{
    return number < FRAME_REGISTER_COUNT && cursor->registers.known >> number & 1;
}

/* 0 if it is not known. */
static inline uint64_t cursor_fp(const struct cursor *cursor)
{
    return cursor_knows(cursor, register_fp) ? cursor->registers.values[register_fp] : 0;
}

static inline void cursor_set(struct cursor *cursor, unsigned number, uint64_t value)
{
    cursor->registers.values[number] = value;
    cursor->registers.known |= 1U << number;
}

/* Returns through the address in a slot of the stack. If `saved_fp`, the caller's frame pointer
 * lies just below that slot. */
static inline enum step cursor_return(struct cursor *cursor, uint64_t slot, bool saved_fp)
{
    uint64_t pc, fp = 0;
    if (!view_stack_word(cursor->view, slot, &pc) ||
        (saved_fp && !view_stack_word(cursor->view, slot - sizeof fp, &fp)))
        return STEP_FAILED;
    cursor_set(cursor, register_pc, pc);
    cursor_set(cursor, register_sp, slot + sizeof pc);
    if (saved_fp)
        cursor_set(cursor, register_fp, fp);
    cursor->interrupted = false;
    return STEP_DONE;
}

static inline enum step cursor_follow_fp(struct cursor *cursor)
{
    uint64_t fp = cursor_fp(cursor);
    return fp >= cursor_sp(cursor) ? cursor_return(cursor, fp + sizeof fp, true) : STEP_FAILED;
}
