/* Turns a plan into bytes for one process. This runs at every start, so it only adds and copies. */
#include <string.h>

#include "patch/machine.h"
#include "patch/x86_64/layout/layout.h"
#include "segment/thread.h"
#include "segment/x86_64/templates.h"

/* No edge has this function, so a clone that is not measured always goes to its ordinary entry. */
#define NO_EDGE (ROW_HEADER - 1)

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

static void store_address(const struct plan_placement *placement, uint8_t *stubs,
                          struct plan_address address)
{
    memcpy(stubs + address.offset, &address.value, sizeof address.value);
    if (placement->addresses)
        g_array_append_val(placement->addresses, address);
}

static void fill_holes(const struct plan_placement *placement, uint64_t base,
                       const struct origin *origin, uint8_t *stubs, uint32_t function)
{
    const struct template *template = &templates[origin->template];
    for (const struct template_mark *mark = template->marks; mark->kind; mark++) {
        uint8_t *hole = stubs + origin->offset + mark->offset;
        switch (mark->kind) {
        case HOLE_FUNCTION:
            store32(hole, function);
            break;
        case HOLE_COLUMN:
            store32(hole, load32(hole) + edge_column(function) * EDGE_SIZE);
            break;
        case HOLE_PROBE:
            store32(hole, placement->probe_arguments[load32(hole)]);
            break;
        case HOLE_COUNTER:
            store32(hole, load32(hole) + placement->counter_offset);
            break;
        case HOLE_ADDRESS:
            store_address(placement, stubs,
                          (struct plan_address){hole - stubs, base + load32(hole)});
            break;
        }
    }
}

static void link_template(const struct plan_placement *placement, uint64_t base,
                          const struct origin *origin, uint8_t *stubs)
{
    const struct template *template = &templates[origin->template];
    uint8_t *start = stubs + origin->offset;
    unsigned index_at = template_find(template, HOLE_FUNCTION, 0);
    uint32_t function = index_at ? placement->function_ids[load32(start + index_at)] : 0;
    bool is_clone = template_find(template, HOLE_ORDINARY, 0);
    fill_holes(placement, base, origin, stubs, function || !is_clone ? function : NO_EDGE);
    if (index_at && !function && !is_clone) {
        unsigned from = template_find(template, LABEL_SKIP, 0);
        start[from] = SHORT_JUMP;
        start[from + 1] = template->size - (from + SHORT_JUMP_SIZE);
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

static void link_stubs(const struct plan *plan, const struct plan_placement *placement,
                       uint64_t base, uint8_t *stubs)
{
    const struct origin *origins = plan->rows[TABLE_ORIGINS];
    const uint32_t *fixups = plan->rows[TABLE_FIXUPS];
    struct stub_table table = {.base = base,
                               .origins = plan_stub_size(plan) -
                                          plan->counts[TABLE_ORIGINS] * sizeof *origins,
                               .origin_count = plan->counts[TABLE_ORIGINS],
                               .ordered_count = plan->summary->ordered_origins};
    memcpy(table.hooks, placement->hooks, sizeof table.hooks);
    memcpy(stubs, plan->rows[TABLE_STUBS], plan->counts[TABLE_STUBS]);
    memset(stubs + plan->counts[TABLE_STUBS], 0, table.origins - plan->counts[TABLE_STUBS]);
    memcpy(stubs, &table, sizeof table);
    memcpy(stubs + table.origins, origins, table.origin_count * sizeof *origins);
    for (size_t i = 0; i < plan->counts[TABLE_FIXUPS]; i++)
        store32(stubs + fixups[i], base + load32(stubs + fixups[i]) - placement->stub_address);
    for (size_t i = 0; i < table.origin_count; i++)
        if (origins[i].template)
            link_template(placement, base, &origins[i], stubs);
}

size_t plan_patch_count(const struct plan *plan)
{
    return plan->counts[TABLE_PATCHES];
}

GArray *plan_link(const struct plan *plan, const struct plan_placement *placement, uint8_t *stubs)
{
    uint64_t base = plan->summary->base + placement->bias;
    link_stubs(plan, placement, base, stubs);

    g_autofree uint8_t *patched = functions_to_patch(plan, placement->uses);
    const struct patch_row *rows = plan->rows[TABLE_PATCHES];
    GArray *patches = g_array_new(FALSE, FALSE, sizeof(struct plan_patch));
    g_array_set_size(patches, plan->counts[TABLE_PATCHES]);
    size_t count = 0;
    for (size_t i = 0; i < plan->counts[TABLE_PATCHES]; i++)
        if (rows[i].function == NONE || patched[rows[i].function])
            link_patch(placement, base, &rows[i],
                       &g_array_index(patches, struct plan_patch, count++));
    return g_array_set_size(patches, count);
}

/* Only its hook leads to a clone's first instruction. Other copies may begin with a loop. */
static bool begins_clone(const struct origin *hook)
{
    return hook->template >= TEMPLATE_ENTER + FORM_CLONE && hook->template <TEMPLATE_RETURN;
}

/*
 * A sample names the instruction after the one that took the time. So the one after an entry hook
 * stands for the hook. A return hook follows the program's work, and ends with the program's `ret`.
 */
bool machine_is_programs_time(const struct origin *origin, const struct origin *previous,
                              uint64_t offset)
{
    const struct template *template = &templates[origin->template];
    uint64_t at = offset - origin->offset;
    if (origin->size)
        return at || !previous || !begins_clone(previous);
    return origin->template >= TEMPLATE_RETURN && origin->template <= TEMPLATE_LEAVE_CLONE &&
           (!at || at == template_find(template, LABEL_END, 0));
}
