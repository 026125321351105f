#include "profile/pair_index.h"

G_STATIC_ASSERT(sizeof(void *) == sizeof(uint64_t));

static guint hash_pair(const void *pair)
{
    return (uintptr_t)pair * 0x9e3779b97f4a7c15U >> 32;
}

GHashTable *pair_index_new(void)
{
    return g_hash_table_new(hash_pair, NULL);
}

uint32_t pair_index_get(GHashTable *index, uint32_t first, uint32_t second, uint32_t next)
{
    void *pair = pair_key(first, second), *number;
    if (g_hash_table_lookup_extended(index, pair, NULL, &number))
        return GPOINTER_TO_UINT(number);
    g_hash_table_insert(index, pair, GUINT_TO_POINTER(next));
    return next;
}
