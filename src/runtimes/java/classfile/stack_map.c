#include "runtimes/java/classfile/stack_map.h"

/* The first byte of a frame. Below FRAME_RESERVED it also holds the distance from the last. */
enum frame_type {
    FRAME_SAME = 0,
    FRAME_ONE_ITEM = 64,
    FRAME_RESERVED = 128,
    FRAME_ONE_ITEM_EXTENDED = 247,
    FRAME_SAME_EXTENDED = 251, /* those below it drop locals, and those above add some */
    FRAME_FULL = 255,
};

#define SHORT_DISTANCES 64

enum item_type {
    ITEM_OBJECT = 7,
    ITEM_UNINITIALIZED = 8, /* followed by the offset of its `new` */
};

struct mover {
    struct reader in;
    struct writer *out;
    struct layout *layout;
    /* One past the offset of the last frame. Distances count from there. */
    uint32_t old_base;
    uint32_t new_base;
};

static void move_items(struct mover *mover, unsigned count)
{
    for (; count > 0 && !mover->in.failed; count--) {
        uint8_t type = read_u1(&mover->in);
        write_u1(mover->out, type);
        if (type == ITEM_OBJECT)
            write_u2(mover->out, read_u2(&mover->in));
        else if (type == ITEM_UNINITIALIZED)
            write_u2(mover->out, layout_instruction(mover->layout, read_u2(&mover->in)));
    }
}

static void move_counted_items(struct mover *mover)
{
    uint16_t count = read_u2(&mover->in);
    write_u2(mover->out, count);
    move_items(mover, count);
}

static void write_frame_start(struct mover *mover, uint8_t type, uint32_t old_offset)
{
    uint32_t offset = layout_label(mover->layout, old_offset);
    write_u1(mover->out, type);
    write_u2(mover->out, offset - mover->new_base);
    mover->old_base = old_offset + 1;
    mover->new_base = offset + 1;
}

/* Short frames become extended ones, whose distance has room to grow. */
static void move_frame(struct mover *mover)
{
    uint8_t type = read_u1(&mover->in);
    uint32_t distance = type < FRAME_RESERVED ? type % SHORT_DISTANCES : read_u2(&mover->in);
    if (type < FRAME_RESERVED)
        type = type < FRAME_ONE_ITEM ? FRAME_SAME_EXTENDED : FRAME_ONE_ITEM_EXTENDED;
    write_frame_start(mover, type, mover->old_base + distance);

    if (type < FRAME_ONE_ITEM_EXTENDED) {
        mover->in.failed = true;
    } else if (type == FRAME_ONE_ITEM_EXTENDED) {
        move_items(mover, 1);
    } else if (type == FRAME_FULL) {
        move_counted_items(mover); /* locals */
        move_counted_items(mover); /* operand stack */
    } else if (type > FRAME_SAME_EXTENDED) {
        move_items(mover, type - FRAME_SAME_EXTENDED);
    }
}

void stack_map_write(struct writer *out, struct span old_table, struct layout *layout,
                     const struct probe_constants *constants)
{
    struct mover mover = {.in = {.rest = old_table}, .out = out, .layout = layout};
    unsigned count = old_table.size > 0 ? read_u2(&mover.in) : 0;
    write_u2(out, count + layout->guarded + layout->plan.delegates);
    if (layout->plan.delegates) {
        write_u1(out, FRAME_ONE_ITEM + DELEGATION_BRANCH_TARGET);
        write_u1(out, ITEM_OBJECT);
        write_u2(out, constants->class);
        mover.new_base = DELEGATION_BRANCH_TARGET + 1;
    }
    for (; count > 0 && !mover.in.failed; count--)
        move_frame(&mover);
    if (mover.in.failed || mover.old_base > layout->old_size)
        layout->invalid = true;

    if (layout->guarded) {
        write_frame_start(&mover, FRAME_FULL, layout->old_size);
        write_u2(out, 0); /* no locals, which suits every instruction that the handler covers */
        write_u2(out, 1);
        write_u1(out, ITEM_OBJECT);
        write_u2(out, constants->throwable);
    }
}
