/* Memory that lives as long as a compiled program: its types, syntax tree, formats and names. */
#pragma once

#include <glib.h>

typedef GPtrArray d_arena;

static inline d_arena *d_arena_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

/* Takes over memory from g_malloc. */
static inline void *d_keep(d_arena *arena, void *memory)
{
    g_ptr_array_add(arena, memory);
    return memory;
}

#define d_new(arena, type)             ((type *)d_keep(arena, g_new0(type, 1)))
#define d_new_array(arena, type, size) ((type *)d_keep(arena, g_new0(type, size)))
