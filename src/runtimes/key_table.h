/*
 * A hash table from up to three words, usually a runtime's pointers, to a small value. Adapters
 * consult one on every event, so a look-up is inline. It has no lock; a zeroed one is empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct key {
    uintptr_t first; /* never 0 */
    uintptr_t second, third;
};

/* A copy of what a slot holds. */
union key_value {
    struct {
        uint32_t function, flags;
    };
    void *pointer;
};

struct key_slot {
    struct key key;
    union {
        struct {
            uint32_t function; /* the agent's number */
            uint32_t flags;
        };
        void *pointer;
    };
};

struct key_table {
    struct key_slot *slots; /* linear probing, at most half full */
    size_t mask, count;
    bool keeps_outgrown_slots; /* see shared_table.h */
};

static inline size_t key_hash(struct key key)
{
    return ((key.first ^ key.second << 7 ^ key.third << 3) * 0x9e3779b97f4a7c15) >> 32;
}

/* A slot stays where it is until the table next changes. */
static inline struct key_slot *key_table_find(const struct key_table *table, struct key key)
{
    if (!table->slots)
        return NULL;
    for (size_t index = key_hash(key);; index++) {
        struct key_slot *slot = &table->slots[index & table->mask];
        if (slot->key.first == key.first && slot->key.second == key.second &&
            slot->key.third == key.third)
            return slot;
        if (!slot->key.first)
            return NULL;
    }
}

/* Returns the key's slot, whose value is zero if it is new, or NULL if memory has run out. */
struct key_slot *key_table_add(struct key_table *table, struct key key);
void key_table_remove(struct key_table *table, struct key_slot *slot);
/* Removes every key, after giving its pointer to `release` unless that is NULL. */
void key_table_clear(struct key_table *table, void (*release)(void *));
