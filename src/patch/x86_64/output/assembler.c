#include "patch/x86_64/output/assembler.h"

#include <string.h>

#define INT3 0xcc

uint32_t assembler_offset(const struct draft *draft)
{
    return draft->tables[TABLE_STUBS]->len;
}

void assembler_bytes(struct draft *draft, const uint8_t *bytes, size_t size)
{
    g_array_append_vals(draft->tables[TABLE_STUBS], bytes, size);
}

void assembler_align(struct draft *draft, unsigned alignment, unsigned ahead)
{
    while ((assembler_offset(draft) + ahead) % alignment)
        assembler_bytes(draft, &(uint8_t){INT3}, 1);
}

void assembler_origin(struct draft *draft, uint32_t at, uint32_t size, bool verbatim)
{
    GArray *rows = draft->tables[TABLE_ORIGINS];
    struct origin row = {assembler_offset(draft), at, size, 0};
    struct origin *last = rows->len ? &g_array_index(rows, struct origin, rows->len - 1) : NULL;
    if (last && verbatim && last->size && last->size < UINT16_MAX &&
        last->start + last->size == at && last->offset + last->size == row.offset)
        last->size += size;
    else
        g_array_append_val(rows, row);
}

static uint8_t *bytes_at(struct draft *draft, uint32_t offset)
{
    return (uint8_t *)draft->tables[TABLE_STUBS]->data + offset;
}

static void set_distance(struct draft *draft, uint32_t offset, uint32_t end, uint32_t target)
{
    uint32_t distance = target - end;
    memcpy(bytes_at(draft, offset), &distance, sizeof distance);
}

void assembler_aim(struct draft *draft, uint32_t offset, uint32_t target)
{
    if (offset != NONE)
        set_distance(draft, offset, offset + 4, target);
}

void assembler_set_module_distance(struct draft *draft, uint32_t offset, uint32_t end,
                                   uint32_t target)
{
    set_distance(draft, offset, end, target);
    g_array_append_val(draft->tables[TABLE_FIXUPS], offset);
}

static struct placed_template append(struct draft *draft, const struct template *template,
                                     uint32_t value, enum hook_event event)
{
    uint32_t start = assembler_offset(draft), hook;
    struct placed_template placed = {start, NONE, NONE};
    assembler_bytes(draft, template->code, template->size);
    for (const struct template_mark *mark = template->marks; mark->kind; mark++) {
        uint32_t offset = start + mark->offset;
        switch (mark->kind) {
        case HOLE_FUNCTION:
        case HOLE_VALUE:
        case HOLE_PROBE:
        case HOLE_COUNTER:
        case HOLE_ADDRESS:
            memcpy(bytes_at(draft, offset), &value, sizeof value);
            break;
        case HOLE_EVENT:
            *bytes_at(draft, offset) = event;
            break;
        case HOLE_HOOK:
            memcpy(&hook, bytes_at(draft, offset), sizeof hook);
            assembler_aim(draft, offset, offsetof(struct stub_table, hooks[hook]));
            break;
        case HOLE_TARGET:
            placed.target = offset;
            break;
        case HOLE_ORDINARY:
            placed.ordinary = offset;
            break;
        case LABEL_ENTRY:
            placed.entry = offset;
            break;
        }
    }
    return placed;
}

struct placed_template assembler_template(struct draft *draft, unsigned id, uint32_t at,
                                          uint32_t value, enum hook_event event)
{
    struct origin row = {assembler_offset(draft), at, 0, id};
    g_array_append_val(draft->tables[TABLE_ORIGINS], row);
    return append(draft, &templates[id], value, event);
}

uint32_t assembler_jump(struct draft *draft)
{
    return append(draft, &templates[TEMPLATE_JUMP], 0, 0).target;
}
