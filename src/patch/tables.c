#include "patch/tables.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define ALIGNMENT 8

/* The tables follow in order, each aligned. */
struct file_header {
    uint64_t checksum; /* of all that follows it */
    uint32_t counts[TABLE_COUNT];
};

static const size_t row_sizes[TABLE_COUNT] = {
    [TABLE_SUMMARY] = sizeof(struct summary_row),
    [TABLE_STRINGS] = 1,
    [TABLE_FUNCTIONS] = sizeof(struct function_row),
    [TABLE_RANGES] = sizeof(struct range_row),
    [TABLE_TAIL_JUMPS] = sizeof(struct edge_row),
    [TABLE_TAIL_IMPORTS] = sizeof(struct edge_row),
    [TABLE_EXPORTS] = sizeof(struct edge_row),
    [TABLE_NEEDS] = sizeof(struct edge_row),
    [TABLE_STUBS] = 1,
    [TABLE_FIXUPS] = sizeof(uint32_t),
    [TABLE_PATCHES] = sizeof(struct patch_row),
    [TABLE_ORIGINS] = sizeof(struct origin),
    [TABLE_BLOCKS] = sizeof(struct block_row),
    [TABLE_PROBES] = 1,
};

void draft_init(struct draft *draft)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        draft->tables[table] = g_array_new(FALSE, TRUE, row_sizes[table]);
    g_array_set_size(draft->tables[TABLE_SUMMARY], 1);
    g_array_set_size(draft->tables[TABLE_STRINGS], 1);
}

uint32_t draft_string(struct draft *draft, const char *text)
{
    if (!text)
        return 0;
    uint32_t offset = draft->tables[TABLE_STRINGS]->len;
    g_array_append_vals(draft->tables[TABLE_STRINGS], text, strlen(text) + 1);
    return offset;
}

void draft_edge(struct draft *draft, enum table table, uint32_t from, uint32_t to)
{
    GArray *edges = draft->tables[table];
    struct edge_row edge = {from, to};
    if (!edges->len ||
        memcmp(&edge, &g_array_index(edges, struct edge_row, edges->len - 1), sizeof edge) != 0)
        g_array_append_val(edges, edge);
}

int tables_compare(const void *left, const void *right)
{
    uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
    return (first > second) - (first < second);
}

/* Fills in where each table starts, and returns the size of the contents. */
static size_t lay_out(const struct file_header *header, size_t offsets[TABLE_COUNT])
{
    size_t size = sizeof *header;
    for (int table = 0; table < TABLE_COUNT; table++) {
        offsets[table] = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        size = offsets[table] + header->counts[table] * row_sizes[table];
    }
    return size;
}

static uint64_t checksum(const uint8_t *contents, size_t size)
{
    size_t skipped = offsetof(struct file_header, counts);
    return XXH3_64bits(contents + skipped, size - skipped);
}

GBytes *draft_finish(struct draft *draft)
{
    g_array_sort(draft->tables[TABLE_TAIL_JUMPS], tables_compare);
    g_array_sort(draft->tables[TABLE_NEEDS], tables_compare);
    g_array_sort(draft->tables[TABLE_PATCHES], tables_compare);

    struct file_header header = {0};
    for (int table = 0; table < TABLE_COUNT; table++)
        header.counts[table] = draft->tables[table]->len;
    size_t offsets[TABLE_COUNT], size = lay_out(&header, offsets);
    uint8_t *contents = g_malloc0(size);
    memcpy(contents, &header, sizeof header);
    for (int table = 0; table < TABLE_COUNT; table++) {
        GArray *rows = draft->tables[table];
        if (rows->len)
            memcpy(contents + offsets[table], rows->data, rows->len * row_sizes[table]);
        g_array_unref(rows);
    }
    ((struct file_header *)contents)->checksum = checksum(contents, size);
    return g_bytes_new_take(contents, size);
}

bool tables_load(struct plan *plan, GBytes *contents)
{
    size_t size, offsets[TABLE_COUNT];
    const uint8_t *bytes = g_bytes_get_data(contents, &size);
    const struct file_header *header = (const struct file_header *)bytes;
    if (size < sizeof *header || lay_out(header, offsets) != size ||
        header->checksum != checksum(bytes, size)) {
        g_bytes_unref(contents);
        return false;
    }
    for (int table = 0; table < TABLE_COUNT; table++) {
        plan->rows[table] = bytes + offsets[table];
        plan->counts[table] = header->counts[table];
    }
    plan->summary = plan->rows[TABLE_SUMMARY];
    plan->contents = contents;
    return true;
}

size_t tables_rank(const struct plan *plan, enum table table, size_t field, uint64_t key)
{
    const uint8_t *fields = (const uint8_t *)plan->rows[table] + field;
    size_t low = 0, high = plan->counts[table];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (*(const uint32_t *)(fields + middle * row_sizes[table]) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void tables_close(const struct plan *plan, enum table edges, uint8_t *members)
{
    const struct edge_row *rows = plan->rows[edges];
    g_autofree uint32_t *pending = g_new(uint32_t, plan->counts[TABLE_FUNCTIONS] + 1);
    size_t count = 0;
    for (size_t i = 0; i < plan->counts[edges]; i++)
        if (members[rows[i].from] && (!count || pending[count - 1] != rows[i].from))
            pending[count++] = rows[i].from;
    while (count) {
        uint32_t from = pending[--count];
        size_t i = tables_rank(plan, edges, offsetof(struct edge_row, from), from);
        while (i-- > 0 && rows[i].from == from) {
            if (!members[rows[i].to]) {
                members[rows[i].to] = 1;
                pending[count++] = rows[i].to;
            }
        }
    }
}
