/* The questions that plan.h asks of a plan's tables. */
#include <inttypes.h>

#include "patch/machine.h"
#include "symbols/symbol_table.h"

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    g_bytes_unref(plan->contents);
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
    return (plan->counts[TABLE_STUBS] + sizeof(uint64_t)) / sizeof(uint64_t) * sizeof(uint64_t) +
           plan->counts[TABLE_ORIGINS] * sizeof(struct origin);
}

bool plan_stub_origin(const struct plan *plan, uint64_t offset, uint64_t *address)
{
    const struct origin *first = plan->rows[TABLE_ORIGINS];
    const struct origin *origin = origins_at(first, plan->counts[TABLE_ORIGINS], offset);
    *address = plan->summary->base + (origin ? origin_place(origin, offset) : 0);
    return origin && machine_is_programs_time(origin, origin == first ? NULL : origin - 1, offset);
}

bool plan_moved_to(const struct plan *plan, uint64_t address, uint64_t *offset)
{
    uint64_t place = address - plan->summary->base;
    const struct patch_row *patches = plan->rows[TABLE_PATCHES];
    size_t rank = tables_rank(plan, TABLE_PATCHES, offsetof(struct patch_row, start), place);
    if (rank && patches[rank - 1].start == place && patches[rank - 1].is_patch_jump)
        return false;
    const struct origin *copy =
        origins_copy_of(plan->rows[TABLE_ORIGINS], plan->summary->ordered_origins, place);
    if (copy)
        *offset = origin_offset(copy, place);
    return copy;
}
