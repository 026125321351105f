#include "runtimes/key_table.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 256
};

static size_t capacity(const struct key_table *table)
{
    return table->slots ? table->mask + 1 : 0;
}

static struct key_slot *free_slot(const struct key_table *table, struct key key)
{
    size_t index = key_hash(key);
    while (table->slots[index & table->mask].key.first)
        index++;
    return &table->slots[index & table->mask];
}

static bool grow(struct key_table *table)
{
    size_t size = table->slots ? 2 * capacity(table) : FIRST_CAPACITY;
    struct key_table larger = {calloc(size, sizeof *larger.slots), size - 1, table->count,
                               table->keeps_outgrown_slots};
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < capacity(table); i++)
        if (table->slots[i].key.first)
            *free_slot(&larger, table->slots[i].key) = table->slots[i];
    if (!table->keeps_outgrown_slots)
        free(table->slots);
    *table = larger;
    return true;
}

struct key_slot *key_table_add(struct key_table *table, struct key key)
{
    struct key_slot *slot = key_table_find(table, key);
    if (slot)
        return slot;
    if (2 * (table->count + 1) > capacity(table) && !grow(table))
        return NULL;
    slot = free_slot(table, key);
    slot->key = key;
    table->count++;
    return slot;
}

/* Later keys of the same run move into the gap, so that look-ups need no tombstones. */
void key_table_remove(struct key_table *table, struct key_slot *slot)
{
    size_t gap = slot - table->slots;
    for (size_t i = (gap + 1) & table->mask; table->slots[i].key.first; i = (i + 1) & table->mask) {
        size_t from_home = (i - key_hash(table->slots[i].key)) & table->mask;
        if (from_home >= ((i - gap) & table->mask)) {
            table->slots[gap] = table->slots[i];
            gap = i;
        }
    }
    table->slots[gap] = (struct key_slot){0};
    table->count--;
}

void key_table_clear(struct key_table *table, void (*release)(void *))
{
    if (!table->count)
        return;
    for (size_t i = 0; release && i < capacity(table); i++)
        if (table->slots[i].key.first)
            release(table->slots[i].pointer);
    memset(table->slots, 0, capacity(table) * sizeof *table->slots);
    table->count = 0;
}
