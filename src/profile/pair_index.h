/*
 * Numbers pairs of indexes in the order in which they are first seen. It is a flat table, with one
 * cache miss for a look-up where a GHashTable has three.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct pair_index pair_index_t;

/* It has room for `expected` pairs, and grows beyond that as need be. */
struct pair_index *pair_index_new(size_t expected);
struct pair_index *pair_index_copy(const struct pair_index *index);
void pair_index_free(struct pair_index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pair_index_t, pair_index_free)

/* The pair's number, which is `next` if the pair is new. No pair's number is PROFILE_NONE. */
uint32_t pair_index_get(struct pair_index *index, uint32_t first, uint32_t second, uint32_t next);
/* The pair's number, or PROFILE_NONE. */
uint32_t pair_index_find(const struct pair_index *index, uint32_t first, uint32_t second);

/* A hash table whose keys are from pair_key, for those who keep something else than a number. */
GHashTable *pair_table_new(void);

static inline void *pair_key(uint32_t first, uint32_t second)
{
    return (void *)((uintptr_t)first << 32 | second);
}
