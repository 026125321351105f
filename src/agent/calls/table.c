#include "agent/calls/table.h"

enum {
    FIRST_ENTRIES = 128
};

static bool resize(struct thread *thread, uint32_t entries)
{
    struct node_table old = thread->table;
    struct node_table new = {memory_take(thread, entries * sizeof *old.entries), entries - 1,
                             old.count};
    if (!new.entries)
        return false;
    for (uint32_t i = 0; old.entries && i <= old.mask; i++)
        if (old.entries[i].value)
            *table_slot(&new, old.entries[i].key) = old.entries[i];
    thread->table = new;
    return true;
}

bool table_init(struct thread *thread)
{
    return resize(thread, FIRST_ENTRIES);
}

bool table_add(struct thread *thread, struct table_key key, const void *value)
{
    struct node_table *table = &thread->table;
    if (table->count >= table->mask / 2 && !resize(thread, (table->mask + 1) * 2))
        return false;
    table->count++;
    struct table_entry *entry = table_slot(table, key);
    entry->key = key;
    publish(entry->value, agent_offset(value));
    return true;
}
