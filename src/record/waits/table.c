#include "record/waits/table.h"

#include <string.h>

#include "profile/waits.h"

/* Past this many, a new wait keeps only its context and its kind. */
enum {
    MAX_WAITS = 100000
};

struct wait_table *wait_table_new(void)
{
    struct wait_table *table = g_new(struct wait_table, 1);
    *table = (struct wait_table){
        found_waits_new(),
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL)};
    return table;
}

void wait_table_free(struct wait_table *table)
{
    g_array_unref(table->waits);
    g_hash_table_unref(table->index);
    g_free(table);
}

static guint position_of(const struct wait_table *table, const struct found_key *key)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(key, sizeof *key);
    return GPOINTER_TO_UINT(g_hash_table_lookup(table->index, bytes));
}

/* Returns NULL if the key is new and may not be added. */
static struct found_wait *find_or_add(struct wait_table *table, const struct found_key *key,
                                      bool may_add)
{
    guint position = position_of(table, key);
    if (!position && may_add) {
        position = table->waits->len + 1;
        g_array_set_size(table->waits, position);
        memcpy(&found_wait_at(table->waits, position - 1)->key, key, sizeof *key);
        g_hash_table_insert(table->index, g_bytes_new(key, sizeof *key),
                            GUINT_TO_POINTER(position));
    }
    return position ? found_wait_at(table->waits, position - 1) : NULL;
}

/* What a key becomes in a full table. */
static void strip(struct found_key *key)
{
    struct found_key whole = *key;
    memset(key, 0, sizeof *key);
    key->place = whole.place;
    key->cause.kind = whole.cause.kind;
    key->cause.syscall = whole.cause.syscall;
    key->cause.label_type = LABEL_TOO_MANY;
    key->cause.text = g_intern_string(WAITS_OTHER_OBJECTS);
}

uint32_t wait_table_find(const struct wait_table *table, const struct found_key *key)
{
    struct found_key stripped;
    strip(memcpy(&stripped, key, sizeof *key));
    return (position_of(table, key) ?: position_of(table, &stripped)) - 1;
}

static void add(struct wait_table *table, const struct found_wait *from, uint32_t context)
{
    struct found_key key;
    memcpy(&key, &from->key, sizeof key);
    key.place = context;
    struct found_wait *into = find_or_add(table, &key, table->waits->len < MAX_WAITS);
    if (!into) {
        strip(&key);
        into = find_or_add(table, &key, true);
    }
    into->first_ns = into->count ? MIN(into->first_ns, from->first_ns) : from->first_ns;
    into->ns += from->ns;
    into->count += from->count;
    into->bytes += from->bytes;
    into->is_stuck = from->is_stuck;
    into->blocker = from->blocker;
    into->blocker_since_ns = from->blocker_since_ns;
    profile_histogram_add(&into->times, &from->times);
}

void wait_table_add_all(struct wait_table *table, const struct wait_table *from)
{
    for (guint i = 0; i < from->waits->len; i++)
        add(table, found_wait_at(from->waits, i), found_wait_at(from->waits, i)->key.place);
}

void wait_table_add_thread(struct wait_table *table, const struct thread_snapshot *snapshot)
{
    for (guint i = 0; snapshot->waits && i < snapshot->waits->len; i++) {
        const struct found_wait *wait = found_wait_at(snapshot->waits, i);
        uint32_t context = snapshot_node_at(snapshot, wait->key.place)->context;
        if (context != PROFILE_NONE && wait->ns)
            add(table, wait, context);
    }
}
