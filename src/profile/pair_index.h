/* Numbers pairs of indexes in the order in which they are first seen. */
#pragma once

#include <glib.h>
#include <stdint.h>

GHashTable *pair_index_new(void);
/* The pair's number, which is `next` if the pair is new. */
uint32_t pair_index_get(GHashTable *index, uint32_t first, uint32_t second, uint32_t next);
