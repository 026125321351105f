/* A thread's hash table, from three 32-bit words to something in the segment. It only grows. */
#pragma once

#include "agent/calls/memory.h"

struct table_key {
    uint32_t place; /* the offset of a node, or 0 */
    uint32_t caller;
    uint32_t function;
};

struct table_entry {
    struct table_key key;
    uint32_t value; /* 0 if the entry is free */
};

ALWAYS_INLINE struct table_entry *table_slot(const struct node_table *table, struct table_key key)
{
    uint64_t mixed = ((uint64_t)key.function << 32 | key.place) + key.caller * 0x2545f491ULL;
    for (uint32_t i = (uint32_t)(mixed * 0x9e3779b97f4a7c15ULL >> 36);; i++) {
        struct table_entry *entry = &table->entries[i & table->mask];
        if ((entry->key.place == key.place && entry->key.function == key.function &&
             entry->key.caller == key.caller) ||
            !entry->value)
            return entry;
    }
}

ALWAYS_INLINE void *table_find(const struct node_table *table, struct table_key key)
{
    uint32_t value = table_slot(table, key)->value;
    return value ? agent_at(value) : NULL;
}

bool table_init(struct thread *thread);
bool table_add(struct thread *thread, struct table_key key, const void *value);
