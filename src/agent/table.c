#include "agent/table.h"

enum {
    FIRST_ENTRIES = 128
};

static bool resize(struct lane *lane, uint32_t entries)
{
    struct table old = lane->table;
    struct table new = {memory_take(lane, entries * sizeof *old.entries), entries - 1, old.count};
    if (!new.entries)
        return false;
    for (uint32_t i = 0; old.entries && i <= old.mask; i++)
        if (old.entries[i].value)
            *table_slot(&new, old.entries[i].key) = old.entries[i];
    /* In this order the table can be searched even if a handler jumps out halfway. */
    publish(lane->table.entries, new.entries);
    publish(lane->table.mask, new.mask);
    return true;
}

bool table_init(struct lane *lane)
{
    return resize(lane, FIRST_ENTRIES);
}

bool table_add(struct lane *lane, struct table_key key, const void *value)
{
    struct table *table = &lane->table;
    if (table->count >= table->mask / 2 && !resize(lane, (table->mask + 1) * 2))
        return false;
    table->count++;
    struct table_entry *entry = table_slot(table, key);
    entry->key = key;
    publish(entry->value, memory_offset(value));
    return true;
}
