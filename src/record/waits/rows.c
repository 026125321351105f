#include "record/waits/rows.h"

#include "estimate/histograms.h"
#include "profile/waits.h"
#include "record/waits/naming.h"

enum {
    MAX_OBJECTS = 1000
};

static const struct profile_thread *thread_of(const struct profile *profile, uint32_t context)
{
    return profile_thread_at(profile, profile_context_at(profile, context)->thread);
}

/* The open wait of the thread that this one waits for, if that has been in it all the while. */
static const struct found_wait *next_in_chain(GHashTable *open, const struct found_wait *wait)
{
    const struct found_wait *next = g_hash_table_lookup(open, GINT_TO_POINTER(wait->blocker));
    return next && (!wait->blocker_since_ns || wait->blocker_since_ns == next->key.open_since_ns)
               ? next
               : NULL;
}

/* The rows are still in the order of the table. */
static void mark_deadlocks(struct profile *profile, const struct wait_table *table)
{
    g_autoptr(GHashTable) open = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) explained = g_hash_table_new(NULL, NULL); /* processes */
    for (guint i = 0; i < table->waits->len; i++) {
        struct found_wait *wait = found_wait_at(table->waits, i);
        if (wait->blocker)
            g_hash_table_insert(open, (void *)thread_of(profile, wait->key.place)->tid, wait);
    }
    for (guint i = 0; i < table->waits->len; i++) {
        const struct found_wait *wait = found_wait_at(table->waits, i), *at = wait;
        for (guint left = g_hash_table_size(open); left && at && at->blocker; left--) {
            if ((at = next_in_chain(open, at)) == wait) {
                profile_wait_at(profile, i)->deadlock_tid = wait->blocker;
                g_hash_table_add(explained,
                                 GUINT_TO_POINTER(thread_of(profile, wait->key.place)->process));
                break;
            }
        }
    }
    /* A cycle says more than that its process is stuck. */
    for (guint i = 0; i < profile->waits->len; i++) {
        struct profile_wait *row = profile_wait_at(profile, i);
        if (row->deadlock_tid == WAITS_NO_THREAD &&
            g_hash_table_contains(explained,
                                  GUINT_TO_POINTER(thread_of(profile, row->context)->process)))
            row->deadlock_tid = PROFILE_UNKNOWN;
    }
}

/*
 * Runtimes ask for a lock with a timeout, again and again, so most of the time is in waits that no
 * release ends. Theirs is taken to be the usual holder of that lock in that context. The rows are
 * still in the order of the table.
 */
static void fill_in_holders(struct profile *profile, const struct wait_table *table)
{
    g_autoptr(GHashTable) usual = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int filling = 0; filling <= 1; filling++) {
        for (guint i = 0; i < profile->waits->len; i++) {
            struct profile_wait *row = profile_wait_at(profile, i);
            const struct found_cause *cause = &found_wait_at(table->waits, i)->key.cause;
            if (cause->kind != WAIT_FUTEX)
                continue;
            g_autofree char *key = g_strdup_printf("%u %p", row->context, row->object);
            const struct profile_wait *best = g_hash_table_lookup(usual, key);
            if (!filling && row->holder && (!best || row->waits > best->waits)) {
                g_hash_table_insert(usual, g_steal_pointer(&key), row);
            } else if (filling && !row->holder && best && cause->detail == FUTEX_USE_TIMER) {
                row->holder = best->holder;
                row->holder_activity = best->holder_activity;
            }
        }
    }
}

static int longest_first(const void *a, const void *b, void *sums)
{
    int64_t first = (int64_t)g_hash_table_lookup(sums, a),
            second = (int64_t)g_hash_table_lookup(sums, b);
    return (first < second) - (first > second);
}

/* Objects are interned, so their addresses tell them apart. */
static void bound_objects(struct profile *profile)
{
    g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->waits->len; i++) {
        const struct profile_wait *row = profile_wait_at(profile, i);
        if (row->object)
            g_hash_table_insert(sums, (char *)row->object,
                                (char *)g_hash_table_lookup(sums, row->object) + row->wait_ns);
    }
    g_autoptr(GList) objects =
        g_list_sort_with_data(g_hash_table_get_keys(sums), longest_first, sums);
    for (const GList *rest = g_list_nth(objects, MAX_OBJECTS); rest; rest = rest->next)
        g_hash_table_remove(sums, rest->data);
    for (guint i = 0; i < profile->waits->len; i++) {
        struct profile_wait *row = profile_wait_at(profile, i);
        if (row->object && !g_hash_table_contains(sums, row->object))
            row->object = profile_intern(profile, WAITS_OTHER_OBJECTS);
    }
}

static void sum_equal_rows(struct profile *profile)
{
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    guint kept = 0;
    for (guint i = 0; i < profile->waits->len; i++) {
        struct profile_wait row = *profile_wait_at(profile, i);
        char *key =
            g_strdup_printf("%u %p %p %p %p %p %d", row.context, row.reason, row.syscall,
                            row.object, row.holder, row.holder_activity, (int)row.deadlock_tid);
        struct profile_wait *into = g_hash_table_lookup(index, key);
        if (into) {
            into->wait_ns += row.wait_ns;
            into->waits += row.waits;
            into->bytes += row.bytes;
            profile_histogram_add(&into->times, &row.times);
            profile_histogram_clear(&row.times);
        } else {
            *(into = profile_wait_at(profile, kept++)) = row;
        }
        g_hash_table_insert(index, key, into);
    }
    g_array_set_size(profile->waits, kept);
}

/*
 * A context's rows may not exceed its time off the processor. They can where a wait had not ended,
 * since the thread may have been running in its system call, and by rounding.
 */
static void fit_to_contexts(struct profile *profile)
{
    g_autofree int64_t *sums = g_new0(int64_t, profile->contexts->len + 1);
    for (guint i = 0; i < profile->waits->len; i++)
        sums[profile_wait_at(profile, i)->context] += profile_wait_at(profile, i)->wait_ns;
    for (guint i = 0; i < profile->waits->len; i++) {
        struct profile_wait *row = profile_wait_at(profile, i);
        int64_t room = waits_off_cpu_ns(profile_context_at(profile, row->context));
        if (sums[row->context] > room)
            row->wait_ns = (int64_t)((__int128)row->wait_ns * room / sums[row->context]);
        if (row->times.sum_ns > row->wait_ns + row->wait_ns / 100)
            histograms_scale(&row->times, (double)row->wait_ns / (double)row->times.sum_ns);
    }
}

GArray *wait_rows_add(struct profile *profile, const struct wait_table *table,
                      const GArray *functions)
{
    if (!table->waits->len)
        return g_array_copy(profile->waits);
    g_autoptr(naming_t) naming = naming_new(profile, table, functions);
    for (guint i = 0; i < table->waits->len; i++) {
        const struct found_wait *wait = found_wait_at(table->waits, i);
        struct profile_wait row = {.context = wait->key.place,
                                   .wait_ns = wait->ns,
                                   .waits = wait->count,
                                   .bytes = wait->bytes};
        naming_describe(naming, wait, &row);
        /* Faults are seen only in batches, so how long each took is not known. */
        if (wait->key.cause.kind != WAIT_FAULT)
            profile_histogram_add(&row.times, &wait->times);
        g_array_append_val(profile->waits, row);
    }
    mark_deadlocks(profile, table);
    fill_in_holders(profile, table);
    bound_objects(profile);
    GArray *named = g_array_copy(profile->waits);
    sum_equal_rows(profile);
    fit_to_contexts(profile);
    return named;
}
