/*
 * The recorder's copy of a wait. It goes through three steps:
 *
 * 1. read.c copies a thread's records and checks them, with the help of what watch.c has seen of a
 *    wait that never ended. The estimator then keeps each node's waits in that node.
 * 2. table.c gathers those of all threads, by context.
 * 3. rows.c names their reasons, objects and holders, for which it needs the whole profile.
 */
#pragma once

#include "profile/profile.h"
#include "record/state/modules.h"
#include "segment/waits.h"

enum {
    FOUND_HOLDER_DEPTH = 24
};

/* What was waited for. */
struct found_cause {
    enum wait_kind kind;
    unsigned syscall, detail;
    enum label_type label_type;
    const char *text;            /* the label in words, from g_intern_string; or NULL */
    const struct module *module; /* that holds the futex, or NULL */
    uint64_t address;            /* in that module, or else as in struct wait_cause */
};

struct found_wait {
    /* The key, which is compared as bytes. */
    struct found_key {
        struct found_cause cause, holder_cause;
        uint32_t place; /* the index of a node in the snapshot; in the table, of a context */
        uint32_t holder_depth;
        uint32_t holder[FOUND_HOLDER_DEPTH]; /* in the catalog, innermost first */
        uint64_t open_since_ns;              /* if it had not ended, or else 0 */
    } key;

    uint64_t record; /* its address in the program */
    uint64_t first_ns;
    int64_t ns, count, bytes;
    struct profile_histogram times;

    /* If it had not ended: the thread that it waited for, and since when that was waiting too. */
    pid_t blocker;
    uint64_t blocker_since_ns;
    bool is_stuck; /* see struct watched_wait */
};

static inline void found_wait_clear(void *wait)
{
    profile_histogram_clear(&((struct found_wait *)wait)->times);
}

static inline GArray *found_waits_new(void)
{
    GArray *waits = g_array_new(FALSE, TRUE, sizeof(struct found_wait));
    g_array_set_clear_func(waits, found_wait_clear);
    return waits;
}

#define found_wait_at(waits, i) (&g_array_index(waits, struct found_wait, i))

/* A table from the address of a record to its wait. A thread's open wait is under 0. */
static inline GHashTable *found_waits_by_record(GArray *waits)
{
    GHashTable *table = g_hash_table_new(NULL, NULL);
    for (guint i = 0; waits && i < waits->len; i++)
        g_hash_table_insert(table, (void *)found_wait_at(waits, i)->record,
                            found_wait_at(waits, i));
    return table;
}
