#include "stacks/core/functions.h"

struct function_table {
    GMutex lock;
    GHashTable *functions;
    GStringChunk *strings;
};

/* Stored strings are unique, so their addresses stand for them. */
static guint hash_function(const void *item)
{
    const struct stack_function *function = item;
    return (guint)((uintptr_t)function->name * 31 + (uintptr_t)function->module +
                   function->address + function->line);
}

static gboolean same_function(const void *left, const void *right)
{
    const struct stack_function *a = left, *b = right;
    return a->name == b->name && a->module == b->module && a->build_id == b->build_id &&
           a->address == b->address && a->line == b->line;
}

struct function_table *function_table_new(void)
{
    struct function_table *table = g_new(struct function_table, 1);
    g_mutex_init(&table->lock);
    table->functions = g_hash_table_new_full(hash_function, same_function, g_free, NULL);
    table->strings = g_string_chunk_new(1 << 16);
    return table;
}

void function_table_free(struct function_table *table)
{
    g_hash_table_unref(table->functions);
    g_string_chunk_free(table->strings);
    g_mutex_clear(&table->lock);
    g_free(table);
}

static const char *keep(struct function_table *table, const char *text)
{
    return text ? g_string_chunk_insert_const(table->strings, text) : NULL;
}

const struct stack_function *function_table_add(struct function_table *table,
                                                struct stack_function function)
{
    g_autofree char *name = g_utf8_make_valid(function.name, -1);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    function.name = keep(table, name);
    function.module = keep(table, function.module);
    function.build_id = keep(table, function.build_id);
    function.source = keep(table, function.source);
    struct stack_function *stored = g_hash_table_lookup(table->functions, &function);
    if (!stored)
        g_hash_table_add(table->functions, stored = g_memdup2(&function, sizeof function));
    return stored;
}

bool named_frames_are_read(const GArray *frames)
{
    for (guint i = 0; i < frames->len; i++)
        if (g_array_index(frames, struct named_frame, i).function->unread)
            return false;
    return true;
}

/* The frames that are kept gather at the outer end, from `kept` on. `newest` is the place of the
 * last function to have joined them. */
void named_frames_fold(GArray *frames)
{
    struct named_frame *all = (struct named_frame *)frames->data;
    guint kept = frames->len, newest = frames->len;
    for (guint i = frames->len; i--;) {
        guint same = kept;
        while (same < frames->len && all[same].function != all[i].function)
            same++;
        if (same == frames->len)
            newest = --kept;
        else
            kept = same <= newest ? same : kept - 1;
        all[kept] = all[i];
    }
    g_array_remove_range(frames, 0, kept);
}
