#include "sample/call_waits.h"

#include "sample/peek.h"

/* A call keeps this many waits by name. The others are summed for each system call. */
enum {
    MAX_NAMED = 8
};

size_t call_waits_read(const struct segment_reader *reader, const struct thread *thread,
                       uint64_t *count, uint64_t until_ns, struct recent_wait waits[RECENT_WAITS])
{
    const struct recent_waits *recent =
        peek_at(reader, (uint64_t)segment_load(thread->waits.recent), sizeof *recent);
    uint64_t newest = recent ? segment_load(recent->count) : 0;
    uint64_t ended = less(newest, *count), kept = MIN(ended, RECENT_WAITS);
    uint64_t taken = 0;
    for (; taken < kept; taken++) {
        waits[taken] = recent->waits[(newest - kept + taken) % RECENT_WAITS];
        if (waits[taken].end_ns > until_ns)
            break;
        waits[taken].ns = until_ns == UINT64_MAX ? waits[taken].ns * ended / kept : waits[taken].ns;
    }
    *count = newest - kept + taken;
    return taken;
}

static int longest_first(const void *a, const void *b)
{
    const struct call_wait *left = a, *right = b;
    return (left->ns < right->ns) - (left->ns > right->ns);
}

static struct wait_key key_of(const struct segment_reader *reader, const struct call_wait *wait)
{
    const struct wait_record *record = peek_at(reader, wait->record, sizeof *record);
    struct wait_key key = record ? record->key : (struct wait_key){0};
    if (wait->is_rest)
        return (struct wait_key){.cause = {.syscall = key.cause.syscall, .kind = key.cause.kind}};
    key.node = 0;
    key.holder_cause = (struct wait_cause){0};
    return key;
}

/* Adds each wait to the longest that is like it. */
static void sum_alike(GArray *waits, const struct segment_reader *reader)
{
    g_autoptr(GHashTable) alike =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    guint kept = 0;
    g_array_sort(waits, longest_first);
    for (guint i = 0; i < waits->len; i++) {
        struct call_wait wait = g_array_index(waits, struct call_wait, i);
        struct wait_key key = key_of(reader, &wait);
        g_autoptr(GBytes) bytes = g_bytes_new(&key, sizeof key);
        struct call_wait *into = g_hash_table_lookup(alike, bytes);
        if (into) {
            into->ns += wait.ns;
        } else {
            *(into = &g_array_index(waits, struct call_wait, kept++)) = wait;
            g_hash_table_insert(alike, g_steal_pointer(&bytes), into);
        }
    }
    g_array_set_size(waits, kept);
    g_array_sort(waits, longest_first);
}

void call_waits_summarize(GHashTable *waits, const struct segment_reader *reader,
                          struct snapshot_call *call)
{
    call->waited_ns = 0;
    if (!waits)
        return;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct call_wait));
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, waits);
    for (void *record, *ns; g_hash_table_iter_next(&entries, &record, &ns);) {
        struct call_wait wait = {reader->address + GPOINTER_TO_UINT(record), (uint64_t)ns, false};
        g_array_append_val(all, wait);
        call->waited_ns += wait.ns;
    }
    sum_alike(all, reader);
    for (guint i = MAX_NAMED; i < all->len; i++)
        g_array_index(all, struct call_wait, i).is_rest = true;
    sum_alike(all, reader);
    call->waits = g_array_copy(all);
}

GArray *call_waits_of_timed(const struct slow_call *call, const struct segment_reader *reader)
{
    struct call_wait wait = {reader->address + call->wait.record, call->wait.ns, false};
    return call->wait.record ? g_array_append_val(g_array_new(FALSE, FALSE, sizeof wait), wait)
                             : NULL;
}
