/*
 * A key table that any thread may use, for runtimes whose threads run in parallel.
 *
 * Changes are rare and take a lock. A look-up takes none and writes nothing, so threads do not slow
 * each other down. This is a sequence lock: each change advances a version, and a reader that saw
 * the version move looks again under the lock. Outgrown slots are never freed, since a reader may
 * still be in them; together they are smaller than the current ones.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "runtimes/key_table.h"

/* A zeroed one is empty. */
struct shared_table {
    struct key_table table;
    atomic_uint version; /* odd during a change */
};

bool shared_table_get_locked(const struct shared_table *shared, struct key key,
                             union key_value *value);

/* Returns false if the key is absent, and also if a change got in the way. */
static inline bool shared_table_peek(const struct shared_table *shared, struct key key,
                                     union key_value *value)
{
    unsigned version = atomic_load_explicit(&shared->version, memory_order_acquire) & ~1u;
    struct key_table table = {.slots = shared->table.slots, .mask = shared->table.mask};
    atomic_thread_fence(memory_order_acquire);
    if (atomic_load_explicit(&shared->version, memory_order_relaxed) != version)
        return false;
    const struct key_slot *slot = key_table_find(&table, key);
    if (!slot)
        return false;
    value->pointer = slot->pointer;
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&shared->version, memory_order_relaxed) == version;
}

/* Returns whether the key is present. */
static inline bool shared_table_get(const struct shared_table *shared, struct key key,
                                    union key_value *value)
{
    unsigned version = atomic_load_explicit(&shared->version, memory_order_acquire) & ~1u;
    if (shared_table_peek(shared, key, value))
        return true;
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&shared->version, memory_order_relaxed) != version &&
           shared_table_get_locked(shared, key, value);
}

/* Returns false if memory has run out. */
bool shared_table_put(struct shared_table *shared, struct key key, union key_value value);
void shared_table_remove(struct shared_table *shared, struct key key);
/* Removes every key, after giving its pointer to `release` unless that is NULL. */
void shared_table_clear(struct shared_table *shared, void (*release)(void *));
