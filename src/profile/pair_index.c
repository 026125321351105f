#include "profile/pair_index.h"

G_STATIC_ASSERT(sizeof(void *) == sizeof(uint64_t));

enum {
    MIN_SLOTS = 16,
    SLOTS_PER_PAIR = 2 /* at least, which keeps the runs of linear probing short */
};

struct slot {
    uint32_t first, second;
    uint32_t position; /* the number plus 1, or 0 in a free slot */
};

struct pair_index {
    struct slot *slots;
    size_t size, count;
};

static guint hash_pair(const void *pair)
{
    uint64_t mixed = (uintptr_t)pair * 0x9e3779b97f4a7c15U;
    return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15U >> 32;
}

GHashTable *pair_table_new(void)
{
    return g_hash_table_new(hash_pair, NULL);
}

/* The pair's slot, or the free one where it belongs. */
static struct slot *slot_of(const struct pair_index *index, uint32_t first, uint32_t second)
{
    struct slot *slot = &index->slots[hash_pair(pair_key(first, second)) * index->size >> 32];
    while (slot->position && (slot->first != first || slot->second != second))
        if (++slot == index->slots + index->size)
            slot = index->slots;
    return slot;
}

static void reserve(struct pair_index *index, size_t count)
{
    size_t size = count * SLOTS_PER_PAIR + MIN_SLOTS, old_size = index->size;
    g_autofree struct slot *old = index->slots;
    index->slots = g_new0(struct slot, size);
    index->size = size;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].position)
            *slot_of(index, old[i].first, old[i].second) = old[i];
}

struct pair_index *pair_index_new(size_t expected)
{
    struct pair_index *index = g_new0(struct pair_index, 1);
    reserve(index, expected);
    return index;
}

struct pair_index *pair_index_copy(const struct pair_index *index)
{
    struct pair_index copy = *index;
    copy.slots = g_memdup2(index->slots, index->size * sizeof *index->slots);
    return g_memdup2(&copy, sizeof copy);
}

void pair_index_free(struct pair_index *index)
{
    g_free(index->slots);
    g_free(index);
}

uint32_t pair_index_get(struct pair_index *index, uint32_t first, uint32_t second, uint32_t next)
{
    struct slot *slot = slot_of(index, first, second);
    if (slot->position)
        return slot->position - 1;
    *slot = (struct slot){first, second, next + 1};
    if (++index->count * SLOTS_PER_PAIR > index->size)
        reserve(index, 2 * index->count);
    return next;
}

uint32_t pair_index_find(const struct pair_index *index, uint32_t first, uint32_t second)
{
    return slot_of(index, first, second)->position - 1;
}
