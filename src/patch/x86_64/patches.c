/* Writes what goes over the module's own code. */
#include "patch/x86_64/assembler.h"
#include "patch/x86_64/stubs.h"

struct patcher {
    const struct layout *layout;
    const GArray *labels;
    struct draft *draft;
    const struct region *region;
};

/* A patch may use bytes that another function has left, and then needs that one patched too. */
static void add_patch(const struct patcher *patcher, uint32_t door, struct patch_row patch)
{
    const struct region *region = patcher->region;
    uint32_t end = patch.start + patch.head_size + (patch.target == NONE ? 0 : 4);
    for (uint32_t at = patch.start; at < end; at++)
        if ((at < region->start || at >= region->end) &&
            layout_has(patcher->layout, at, STATE_VACANT))
            stubs_depend(patcher->layout, patcher->draft, door, at);
    patch.function = region->function;
    patch.is_door = patch.start == door;
    g_array_append_val(patcher->draft->tables[TABLE_PATCHES], patch);
}

static struct patch_row patch_of(uint32_t start, uint32_t target, uint8_t first, uint8_t second,
                                 uint8_t head_size)
{
    return (struct patch_row){
        .start = start, .target = target, .head_size = head_size, .head = {first, second}};
}

/* A `ret` with enough padding after it goes to its hook without a stub between. */
static bool returns_in_place(const struct patcher *patcher, uint32_t at, uint32_t stub)
{
    const uint8_t *bytes = (const uint8_t *)patcher->draft->tables[TABLE_STUBS]->data + stub;
    return code_kind(patcher->layout->code, at) == KIND_RETURN && bytes[0] == 0xff &&
           bytes[1] == 0x25 && !layout_has(patcher->layout, at, STATE_PUNNED) &&
           doors_room(patcher->layout, at, HOOK_JUMP_SIZE) == HOOK_JUMP_SIZE;
}

static void write_short_door(const struct patcher *patcher, uint32_t at, const struct door *door,
                             uint32_t stub)
{
    uint32_t jump = at + (door->prefix != 0);
    uint8_t distance = door->island - (jump + SHORT_JUMP_SIZE);
    if (door->prefix)
        add_patch(patcher, at, patch_of(at, NONE, door->prefix, 0, 1));
    add_patch(patcher, at, patch_of(jump, NONE, SHORT_JUMP, distance, door->is_pun ? 1 : 2));
    add_patch(patcher, at, patch_of(door->island, stub, LONG_JUMP, 0, 1));
    if (door->is_pun && layout_has(patcher->layout, at + 1, STATE_DOOR))
        stubs_depend(patcher->layout, patcher->draft, at, at + 1);
}

static void write_door(const struct patcher *patcher, uint32_t at)
{
    uint32_t stub = stubs_label(patcher->labels, at)->outer;
    const struct door *door = layout_door(patcher->layout, at);
    if (door && door->island != NONE)
        write_short_door(patcher, at, door, stub);
    else if (door)
        add_patch(patcher, at, patch_of(at, stub, door->prefix, LONG_JUMP, 2));
    else if (returns_in_place(patcher, at, stub))
        add_patch(patcher, at, patch_of(at, HOOK_RETURN * sizeof(uint64_t), 0xff, 0x25, 2));
    else
        add_patch(patcher, at, patch_of(at, stub, LONG_JUMP, 0, 1));
}

void patches_redirect(const struct layout *layout, struct draft *draft, uint32_t at, uint32_t owner,
                      uint32_t target)
{
    struct patch_row patch = {.start = code_next(layout->code, at) - 4,
                              .function = regions_find(layout->code, owner)->function,
                              .target = target};
    g_array_append_val(draft->tables[TABLE_PATCHES], patch);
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
static void redirect_if_needed(const struct patcher *patcher, uint32_t at)
{
    const struct layout *layout = patcher->layout;
    const struct code *code = layout->code;
    uint32_t target = landing_of(layout, code_target(code, at));
    if (target == NONE || !layout_has(layout, target, STATE_MOVED) || code_is_short(code, at) ||
        code_has(code, at, MARK_FIXED) || stubs_goes_by_door(layout, at, target))
        return;
    const struct label *label = stubs_label(patcher->labels, target);
    if (label)
        patches_redirect(layout, patcher->draft, at, target,
                         stubs_enters(layout, at, target) ? label->outer : label->inner);
}

void patches_write(const struct layout *layout, const GArray *labels, struct draft *draft)
{
    struct patcher patcher = {layout, labels, draft, NULL};
    FOR_EACH_REGION(region, layout->code)
    {
        patcher.region = region;
        FOR_EACH_INSTRUCTION(at, layout->code, region)
        {
            if (layout_has(layout, at, STATE_DOOR))
                write_door(&patcher, at);
            else if (!layout_is_copied(layout, at) &&
                     (layout->states[at] & (STATE_COUNT | STATE_MOVED)) != STATE_COUNT)
                redirect_if_needed(&patcher, at);
        }
    }
}
