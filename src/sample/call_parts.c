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

/* The nodes on the paths to the parts. A node comes after its parent, and the root first. */
struct subtree {
    const struct segment_reader *reader;
    GArray *branches;
    GHashTable *indexes; /* by a node's offset */
};

struct branch {
    uint32_t node, parent; /* an offset, and an index */
    uint64_t ns, inclusive_ns;
};

#define branch_at(tree, i) (&g_array_index((tree)->branches, struct branch, i))

/* A path that does not lead to the root is hung from it. */
static guint index_of(struct subtree *tree, uint32_t offset, int depth)
{
    guint index = GPOINTER_TO_UINT(g_hash_table_lookup(tree->indexes, GUINT_TO_POINTER(offset)));
    if (index || !offset || offset == branch_at(tree, 0)->node || depth == MAX_DEPTH)
        return index;
    const struct node *node = peek_node(tree->reader, offset);
    struct branch added = {offset, .parent = index_of(tree, node ? node->parent : 0, depth + 1)};
    index = g_array_append_val(tree->branches, added)->len - 1;
    g_hash_table_insert(tree->indexes, GUINT_TO_POINTER(offset), GUINT_TO_POINTER(index));
    return index;
}

GArray *call_parts_summarize(GHashTable *parts, const struct segment_reader *reader, uint32_t root)
{
    g_autoptr(GArray) branches = g_array_new(FALSE, FALSE, sizeof(struct branch));
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    struct subtree tree = {reader, branches, indexes};
    g_array_append_vals(branches, &(struct branch){.node = root}, 1);
    GHashTableIter all;
    g_hash_table_iter_init(&all, parts);
    for (void *node, *ns; g_hash_table_iter_next(&all, &node, &ns);) {
        guint index = index_of(&tree, GPOINTER_TO_UINT(node), 0);
        branch_at(&tree, index)->ns = branch_at(&tree, index)->inclusive_ns += (uint64_t)ns;
    }

    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct call_part));
    uint64_t smallest = sum_of(parts) / SMALLEST_SHARE;
    for (guint i = branches->len; i--;) {
        struct branch own = *branch_at(&tree, i), *parent = branch_at(&tree, own.parent);
        parent->inclusive_ns += own.inclusive_ns;
        if (i && own.inclusive_ns < smallest)
            parent->ns += own.ns;
        else if (own.ns)
            g_array_append_vals(list, &(struct call_part){reader->address + own.node, own.ns}, 1);
    }
    return list;
}
