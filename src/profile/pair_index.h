/* Numbers pairs of indexes in the order in which they are first seen. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The key of a pair in such an index, for those who keep something else than a number under it. */
static inline void *pair_key(uint32_t first, uint32_t second)
{
    return (void *)((uintptr_t)first << 32 | second);
}

GHashTable *pair_index_new(void);
/* The pair's number, which is `next` if the pair is new. */
uint32_t pair_index_get(GHashTable *index, uint32_t first, uint32_t second, uint32_t next);
