#include "sample/call_parts.h"

#include "sample/peek.h"

enum {
    SMALLEST_SHARE = 100,
    MAX_DEPTH = 1024 /* the program may have made a cycle of the nodes */
};

static uint64_t time_of(GHashTable *parts, uint32_t node)
{
    return (uint64_t)g_hash_table_lookup(parts, GUINT_TO_POINTER(node));
}

void call_parts_add(GHashTable **parts, uint32_t node, uint64_t ns)
{
    if (!*parts)
        *parts = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(*parts, GUINT_TO_POINTER(node), (void *)(time_of(*parts, node) + ns));
}

static void add_entry(void *node, void *ns, void *parts)
{
    call_parts_add(parts, GPOINTER_TO_UINT(node), (uint64_t)ns);
}

void call_parts_add_all(GHashTable **parts, GHashTable *others)
{
    if (others)
        g_hash_table_foreach(others, add_entry, parts);
}

static void add_to_sum(G_GNUC_UNUSED void *node, void *ns, void *sum)
{
    *(uint64_t *)sum += (uint64_t)ns;
}

static uint64_t sum_of(GHashTable *parts)
{
    uint64_t sum = 0;
    g_hash_table_foreach(parts, add_to_sum, &sum);
    return sum;
}

double call_parts_share(GHashTable *parts, uint32_t node)
{
    return (double)time_of(parts, node) / (double)MAX(sum_of(parts), 1);
}

static uint32_t parent_of(const struct segment_reader *reader, uint32_t offset)
{
    const struct node *node = peek_node(reader, offset);
    return node ? node->parent : 0;
}

GArray *call_parts_summarize(GHashTable *parts, const struct segment_reader *reader, uint32_t root)
{
    g_autoptr(GHashTable) inclusive = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    uint64_t smallest = sum_of(parts) / SMALLEST_SHARE;
    GHashTableIter all;
    g_hash_table_iter_init(&all, parts);
    for (void *node, *ns; g_hash_table_iter_next(&all, &node, &ns);)
        for (uint32_t at = GPOINTER_TO_UINT(node), depth = 0; at && at != root && depth < MAX_DEPTH;
             at = parent_of(reader, at), depth++)
            call_parts_add(&inclusive, at, (uint64_t)ns);

    g_hash_table_iter_init(&all, parts);
    for (void *node, *ns; g_hash_table_iter_next(&all, &node, &ns);) {
        uint32_t at = GPOINTER_TO_UINT(node);
        for (int depth = 0; at && at != root && time_of(inclusive, at) < smallest; depth++)
            at = depth < MAX_DEPTH ? parent_of(reader, at) : 0;
        call_parts_add(&kept, at ?: root, (uint64_t)ns);
    }

    GArray *list =
        g_array_sized_new(FALSE, FALSE, sizeof(struct call_part), g_hash_table_size(kept));
    g_hash_table_iter_init(&all, kept);
    for (void *node, *ns; g_hash_table_iter_next(&all, &node, &ns);)
        g_array_append_vals(
            list, &(struct call_part){reader->address + GPOINTER_TO_UINT(node), (uint64_t)ns}, 1);
    return list;
}
