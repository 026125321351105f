/* Writes what goes over the module's own code. */
#include "patch/x86_64/output/writer.h"

/* A patch may use bytes that another function has left, and then needs that one patched too. */
static void add_patch(struct writer *writer, uint32_t jump, struct patch_row patch)
{
    const struct code_range *range = writer->range;
    uint32_t end = patch.start + patch.head_size + (patch.target == NONE ? 0 : 4);
    for (uint32_t at = patch.start; at < end; at++)
        if ((at < range->start || at >= range->end) && layout_has(writer->layout, at, STATE_VACANT))
            writer_depend(writer, jump, at);
    patch.function = range->function;
    patch.is_patch_jump = patch.start == jump;
    writer_patch(writer, patch);
}

static struct patch_row patch_of(uint32_t start, uint32_t target, uint8_t first, uint8_t second,
                                 uint8_t head_size)
{
    return (struct patch_row){
        .start = start, .target = target, .head_size = head_size, .head = {first, second}};
}

static void write_short_patch_jump(struct writer *writer, uint32_t at,
                                   const struct patch_jump *jump, uint32_t stub)
{
    uint32_t start = at + (jump->prefix != 0);
    uint8_t distance = jump->island - (start + SHORT_JUMP_SIZE);
    if (jump->prefix)
        add_patch(writer, at, patch_of(at, NONE, jump->prefix, 0, 1));
    add_patch(writer, at, patch_of(start, NONE, SHORT_JUMP, distance, jump->overlaps ? 1 : 2));
    add_patch(writer, at, patch_of(jump->island, stub, LONG_JUMP, 0, 1));
    if (jump->overlaps && layout_has(writer->layout, at + 1, STATE_PATCH_JUMP))
        writer_depend(writer, at, at + 1);
}

static void write_patch_jump(struct writer *writer, uint32_t at)
{
    uint32_t stub = writer_label(writer, at)->outer;
    const struct patch_jump *jump = layout_patch_jump(writer->layout, at);
    if (jump && jump->island != NONE)
        write_short_patch_jump(writer, at, jump, stub);
    else if (jump)
        add_patch(writer, at, patch_of(at, stub, jump->prefix, LONG_JUMP, 2));
    else
        add_patch(writer, at, patch_of(at, stub, LONG_JUMP, 0, 1));
}

/* A direct call of an endbr64 may as well begin after it. */
static uint32_t landing_of(const struct layout *layout, uint32_t target)
{
    const struct code *code = layout->code;
    bool skips = target != NONE && code_kind(code, target) == KIND_ENDBR &&
                 !layout_has(layout, target, STATE_MOVED) && !code_has(code, target, MARK_TAKEN) &&
                 layout_has(layout, code_next(code, target), STATE_ENTER);
    return skips ? code_next(code, target) : target;
}

/* This saves a jump, and is how a loop to the entry avoids the hook. */
static void redirect_if_needed(struct writer *writer, uint32_t at)
{
    const struct layout *layout = writer->layout;
    const struct code *code = layout->code;
    uint32_t target = landing_of(layout, code_target(code, at));
    if (target == NONE || !layout_has(layout, target, STATE_MOVED) || code_is_short(code, at) ||
        code_has(code, at, MARK_FIXED) || writer_goes_by_patch_jump(writer, at, target))
        return;
    const struct label *label = writer_label(writer, target);
    if (label)
        writer_redirect(writer, at, target,
                        writer_enters(writer, at, target) ? label->outer : label->inner);
}

void patches_write(struct writer *writer)
{
    const struct layout *layout = writer->layout;
    FOR_EACH_RANGE(range, layout->code)
    {
        writer->range = range;
        FOR_EACH_INSTRUCTION(at, layout->code, range)
        {
            if (layout_has(layout, at, STATE_PATCH_JUMP))
                write_patch_jump(writer, at);
            else if (!layout_is_copied(layout, at) &&
                     (layout->states[at] & (STATE_COUNT | STATE_MOVED)) != STATE_COUNT)
                redirect_if_needed(writer, at);
        }
    }
}
