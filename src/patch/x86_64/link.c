/* Turns a plan into bytes for one process. This runs at every start, so it only adds and copies. */
#include <string.h>

#include "patch/x86_64/assembler.h"
#include "patch/x86_64/leaves.h"

#define CALL_THROUGH 0x15

static uint32_t load32(const uint8_t *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static void store32(uint8_t *bytes, uint32_t value)
{
    memcpy(bytes, &value, sizeof value);
}

/* Makes a call or jump through the table of hooks, at `address`, direct if the hook is in reach. */
static void shorten_hook(const struct plan_placement *placement, uint8_t *bytes, uint64_t address)
{
    uint64_t end = address + HOOK_JUMP_SIZE;
    uint64_t slot = end + (int32_t)load32(bytes + 2) - placement->stub_address;
    int64_t distance = placement->hooks[slot / sizeof(uint64_t)] - end;
    if (distance != (int32_t)distance)
        return;
    /* A prefix that changes nothing fills the spare byte. */
    bytes[0] = 0x67;
    bytes[1] = bytes[1] == CALL_THROUGH ? 0xe8 : 0xe9;
    store32(bytes + 2, distance);
}

static void link_enter(const struct plan_placement *placement, uint8_t *bytes)
{
    uint32_t id = placement->function_ids[load32(bytes + 1)];
    store32(bytes + 1, id);
    if (!id) {
        bytes[0] = 0xeb;
        bytes[1] = ENTER_SIZE - 2;
    }
}

static void apply_fixup(const struct plan_placement *placement, uint64_t base,
                        struct fixup_row fixup, uint8_t *stubs)
{
    uint8_t *bytes = stubs + fixup.offset;
    uint32_t value = load32(bytes);
    uint64_t address = base + value;
    switch (fixup.kind) {
    case FIXUP_DISTANCE:
        store32(bytes, address - placement->stub_address);
        break;
    case FIXUP_ADDRESS:
        memcpy(bytes, &address, sizeof address);
        break;
    case FIXUP_ENTER:
        link_enter(placement, bytes);
        break;
    case FIXUP_LEAF:
        leaves_link(bytes, placement->function_ids);
        break;
    case FIXUP_HOOK:
        shorten_hook(placement, bytes, placement->stub_address + fixup.offset);
        break;
    case FIXUP_FUNCTION:
        store32(bytes, placement->function_ids[value]);
        break;
    case FIXUP_PROBE:
        store32(bytes, placement->probe_arguments[value]);
        break;
    case FIXUP_COUNTER:
        store32(bytes, placement->counter_offset + value);
        break;
    }
}

static void link_patch(const struct plan_placement *placement, uint64_t base,
                       const struct patch_row *row, struct plan_patch *patch)
{
    *patch = (struct plan_patch){.address = base + row->start, .size = row->head_size};
    memcpy(patch->bytes, row->head, sizeof row->head);
    if (row->target == NONE)
        return;
    patch->size += 4;
    store32(patch->bytes + row->head_size,
            placement->stub_address + row->target - (patch->address + patch->size));
    if (row->target < sizeof placement->hooks)
        shorten_hook(placement, patch->bytes, patch->address);
}

static uint8_t *functions_to_patch(const struct plan *plan, const uint8_t *uses)
{
    const struct function_row *functions = plan->rows[TABLE_FUNCTIONS];
    uint8_t *patched = g_malloc(plan->counts[TABLE_FUNCTIONS]);
    for (size_t i = 0; i < plan->counts[TABLE_FUNCTIONS]; i++)
        patched[i] = uses[i] != PLAN_UNUSED || (functions[i].flags & ROW_ESSENTIAL);
    tables_close(plan, TABLE_NEEDS, patched);
    return patched;
}

GArray *plan_link(const struct plan *plan, const struct plan_placement *placement, uint8_t *stubs)
{
    uint64_t base = plan->summary->base + placement->bias;
    memcpy(stubs, plan->rows[TABLE_STUBS], plan->counts[TABLE_STUBS]);
    memcpy(stubs, placement->hooks, sizeof placement->hooks);
    const struct fixup_row *fixups = plan->rows[TABLE_FIXUPS];
    for (size_t i = 0; i < plan->counts[TABLE_FIXUPS]; i++)
        apply_fixup(placement, base, fixups[i], stubs);

    g_autofree uint8_t *patched = functions_to_patch(plan, placement->uses);
    const struct patch_row *rows = plan->rows[TABLE_PATCHES];
    GArray *patches = g_array_new(FALSE, FALSE, sizeof(struct plan_patch));
    g_array_set_size(patches, plan->counts[TABLE_PATCHES]);
    size_t count = 0;
    for (size_t i = 0; i < plan->counts[TABLE_PATCHES]; i++)
        if (patched[rows[i].function])
            link_patch(placement, base, &rows[i],
                       &g_array_index(patches, struct plan_patch, count++));
    return g_array_set_size(patches, count);
}
