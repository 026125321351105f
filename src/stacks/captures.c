/* A capture is used within milliseconds, so only the latest are kept, in a ring of frames. */
#include "stacks/captures.h"

#include "process/procfs.h"

enum {
    COUNT_BITS = 16,
    MAX_RING_FRAMES = 1 << 18
};

struct captures {
    GMutex lock;
    struct reader *reader;
    GHashTable *threads; /* tid -> struct reader_thread */
    GArray *scratch, *ring;
    uint64_t written;
    struct view view;
};

struct captures *captures_new(struct reader *reader)
{
    struct captures *captures = g_new0(struct captures, 1);
    g_mutex_init(&captures->lock);
    captures->reader = reader;
    captures->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    captures->scratch = g_array_new(FALSE, FALSE, sizeof(struct named_frame));
    captures->ring = g_array_new(FALSE, FALSE, sizeof(struct named_frame));
    return captures;
}

void captures_free(struct captures *captures)
{
    g_hash_table_unref(captures->threads);
    g_array_unref(captures->scratch);
    g_array_unref(captures->ring);
    g_mutex_clear(&captures->lock);
    g_free(captures);
}

uint64_t captures_take(struct captures *captures, pid_t tid, uint64_t sp)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&captures->lock);
    struct reader_thread *thread = g_hash_table_lookup(captures->threads, GINT_TO_POINTER(tid));
    if (!thread) {
        thread = g_new0(struct reader_thread, 1);
        thread->own_id = procfs_own_id(tid);
        g_hash_table_insert(captures->threads, GINT_TO_POINTER(tid), thread);
    }
    GArray *frames = g_array_set_size(captures->scratch, 0);
    view_begin(&captures->view, tid, sp, NULL, 0, VIEW_STILL);
    captures->reader->read_frames(captures->reader, &captures->view, thread, frames);

    uint64_t first = captures->written, count = MIN(frames->len, (1 << COUNT_BITS) - 1);
    captures->written += count;
    g_array_set_size(captures->ring, (guint)MIN(captures->written, MAX_RING_FRAMES));
    for (uint64_t i = 0; i < count; i++)
        g_array_index(captures->ring, struct named_frame, (first + i) % MAX_RING_FRAMES) =
            g_array_index(frames, struct named_frame, i);
    return count ? first << COUNT_BITS | count : 0;
}

void captures_frames(struct captures *captures, uint64_t number, GArray *frames)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&captures->lock);
    uint64_t first = number >> COUNT_BITS, end = first + number % (1 << COUNT_BITS);
    if (end > captures->written || captures->written - first > MAX_RING_FRAMES)
        return;
    for (uint64_t i = first; i < end; i++)
        g_array_append_val(frames,
                           g_array_index(captures->ring, struct named_frame, i % MAX_RING_FRAMES));
}

void captures_forget_thread(struct captures *captures, pid_t tid)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&captures->lock);
    g_hash_table_remove(captures->threads, GINT_TO_POINTER(tid));
}
