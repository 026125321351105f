/* The waits of all harvested threads. Those with the same key are summed. */
#pragma once

#include "estimate/thread_data.h"
#include "record/waits/found.h"

struct wait_table {
    GArray *waits;     /* struct found_wait */
    GHashTable *index; /* a key, as GBytes -> index + 1 */
};

struct wait_table *wait_table_new(void);
void wait_table_free(struct wait_table *table);
void wait_table_add_all(struct wait_table *table, const struct wait_table *from);
/* Adds the waits of the snapshot's nodes that have a context. */
void wait_table_add_thread(struct wait_table *table, const struct thread_snapshot *snapshot);
/* The index of the wait that a key has been added to, or PROFILE_NONE. Its place is a context. */
uint32_t wait_table_find(const struct wait_table *table, const struct found_key *key);
