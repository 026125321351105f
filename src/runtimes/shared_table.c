#include "runtimes/shared_table.h"

#include "runtimes/lock.h"

static void begin_change(struct shared_table *shared)
{
    adapter_lock();
    shared->version++;
    shared->table.keeps_outgrown_slots = true;
}

static void end_change(struct shared_table *shared)
{
    shared->version++;
    adapter_unlock();
}

bool shared_table_get_locked(const struct shared_table *shared, struct key key,
                             union key_value *value)
{
    adapter_lock();
    const struct key_slot *slot = key_table_find(&shared->table, key);
    if (slot)
        value->pointer = slot->pointer;
    adapter_unlock();
    return slot;
}

bool shared_table_put(struct shared_table *shared, struct key key, union key_value value)
{
    begin_change(shared);
    struct key_slot *slot = key_table_add(&shared->table, key);
    if (slot)
        slot->pointer = value.pointer;
    end_change(shared);
    return slot;
}

void shared_table_remove(struct shared_table *shared, struct key key)
{
    union key_value value;
    if (!shared_table_get(shared, key, &value))
        return;
    begin_change(shared);
    struct key_slot *slot = key_table_find(&shared->table, key);
    if (slot)
        key_table_remove(&shared->table, slot);
    end_change(shared);
}

void shared_table_clear(struct shared_table *shared, void (*release)(void *))
{
    begin_change(shared);
    key_table_clear(&shared->table, release);
    end_change(shared);
}
