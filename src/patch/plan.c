#include "patch/plan.h"

#include <inttypes.h>

#include "patch/cache.h"
#include "patch/machine.h"
#include "symbols/symbol_table.h"

struct plan *plan_get(struct binary *binary, const struct plan_options *options, GError **error)
{
    g_autoptr(plan_t) plan = g_new0(struct plan, 1);
    plan->module = g_filename_display_basename(binary_name(binary));
    g_autofree char *path = cache_path(binary, options);
    GBytes *image = path ? cache_read(path) : NULL;
    if (image && tables_load(plan, image))
        return g_steal_pointer(&plan);

    struct draft draft;
    draft_init(&draft);
    machine_plan(binary, options, &draft);
    if (!tables_load(plan, draft_finish(&draft))) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot plan patches for %s",
                    binary_name(binary));
        return NULL;
    }
    if (path)
        cache_write(path, plan->image);
    return g_steal_pointer(&plan);
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    g_bytes_unref(plan->image);
    g_free(plan->module);
    g_free(plan);
}

static const char *string_at(const struct plan *plan, uint32_t offset)
{
    return offset ? (const char *)plan->rows[TABLE_STRINGS] + offset : NULL;
}

static const struct function_row *function_row(const struct plan *plan, size_t index)
{
    return (const struct function_row *)plan->rows[TABLE_FUNCTIONS] + index;
}

const char *plan_refusal(const struct plan *plan)
{
    return string_at(plan, plan->summary->refusal);
}

size_t plan_function_count(const struct plan *plan)
{
    return plan->counts[TABLE_FUNCTIONS];
}

struct plan_function plan_function(const struct plan *plan, size_t index)
{
    const struct function_row *row = function_row(plan, index);
    return (struct plan_function){
        .address = plan->summary->base + row->start,
        .size = row->size,
        .flags = row->flags & ROW_PUBLIC_FLAGS,
        .refusal = string_at(plan, row->refusal),
    };
}

char *plan_function_name(const struct plan *plan, size_t index)
{
    const struct function_row *row = function_row(plan, index);
    if (!row->name)
        return g_strdup_printf("%s+0x%" PRIx64, plan->module, plan->summary->base + row->start);
    g_autofree char *name = symbol_demangle(string_at(plan, row->name));
    return row->flags & ROW_RESOLVER ? g_strconcat(name, " (resolver)", NULL)
                                     : g_steal_pointer(&name);
}

ssize_t plan_function_at(const struct plan *plan, uint64_t address)
{
    const struct range_row *ranges = plan->rows[TABLE_RANGES];
    uint64_t place = address - plan->summary->base;
    size_t rank = tables_rank(plan, TABLE_RANGES, offsetof(struct range_row, start), place);
    return rank && place < ranges[rank - 1].end ? (ssize_t)ranges[rank - 1].function : -1;
}

bool plan_function_part(const struct plan *plan, size_t index, size_t part, uint64_t *address,
                        uint64_t *size)
{
    const struct range_row *ranges = plan->rows[TABLE_RANGES];
    uint32_t start = function_row(plan, index)->start;
    for (; start != NONE; part--) {
        size_t rank = tables_rank(plan, TABLE_RANGES, offsetof(struct range_row, start), start);
        if (!part) {
            *address = plan->summary->base + start;
            *size = ranges[rank - 1].end - start;
            return true;
        }
        start = ranges[rank - 1].next_start;
    }
    return false;
}

bool plan_probe_placed(const struct plan *plan, size_t probe)
{
    return probe < plan->counts[TABLE_PROBES] && ((const uint8_t *)plan->rows[TABLE_PROBES])[probe];
}

/* A jump through a pointer may lead to any function whose address is taken. */
static void follow_pointers(const struct plan *plan, uint8_t *uses)
{
    size_t count = plan_function_count(plan);
    bool any = false;
    for (size_t i = 0; i < count && !any; i++)
        any = uses[i] && (function_row(plan, i)->flags & ROW_JUMPS_ANYWHERE);
    for (size_t i = 0; i < count && any; i++)
        if (!uses[i] && (function_row(plan, i)->flags & ROW_ADDRESS_TAKEN))
            uses[i] = PLAN_EXITS;
}

bool plan_follow_tail_jumps(const struct plan *plan, uint8_t *uses, GHashTable *symbols)
{
    G_STATIC_ASSERT(PLAN_EXITS == 1); /* what tables_close writes */
    const struct edge_row *exports = plan->rows[TABLE_EXPORTS];
    for (size_t i = 0; i < plan->counts[TABLE_EXPORTS]; i++)
        if (!uses[exports[i].from] &&
            g_hash_table_contains(symbols, string_at(plan, exports[i].to)))
            uses[exports[i].from] = PLAN_EXITS;
    tables_close(plan, TABLE_TAIL_JUMPS, uses);
    follow_pointers(plan, uses);
    tables_close(plan, TABLE_TAIL_JUMPS, uses);

    bool grew = false;
    const struct edge_row *imports = plan->rows[TABLE_TAIL_IMPORTS];
    for (size_t i = 0; i < plan->counts[TABLE_TAIL_IMPORTS]; i++) {
        const char *symbol = string_at(plan, imports[i].to);
        if (uses[imports[i].from] && !g_hash_table_contains(symbols, symbol))
            grew |= g_hash_table_add(symbols, g_strdup(symbol));
    }
    return grew;
}

size_t plan_stub_size(const struct plan *plan)
{
    return plan->counts[TABLE_STUBS];
}

bool plan_stub_origin(const struct plan *plan, uint64_t offset, uint64_t *address)
{
    size_t rank = tables_rank(plan, TABLE_ORIGINS, offsetof(struct origin_row, offset), offset);
    *address = plan->summary->base;
    if (!rank)
        return false;
    const struct origin_row *row = (const struct origin_row *)plan->rows[TABLE_ORIGINS] + rank - 1;
    /* An instruction that grew when it moved has a row to itself. */
    *address += row->start + (offset - row->offset < row->size ? offset - row->offset : 0);
    return row->size;
}

bool plan_moved_to(const struct plan *plan, uint64_t address, uint64_t *offset)
{
    uint64_t place = address - plan->summary->base;
    const struct patch_row *patches = plan->rows[TABLE_PATCHES];
    size_t rank = tables_rank(plan, TABLE_PATCHES, offsetof(struct patch_row, start), place);
    if (rank && patches[rank - 1].start == place && patches[rank - 1].is_door)
        return false;
    const struct origin_row *rows = plan->rows[TABLE_ORIGINS];
    rank = tables_rank(plan, TABLE_ORIGINS, offsetof(struct origin_row, start), place);
    while (rank && !rows[rank - 1].size)
        rank--;
    if (!rank || place - rows[rank - 1].start >= rows[rank - 1].size)
        return false;
    *offset = rows[rank - 1].offset + (place - rows[rank - 1].start);
    return true;
}
