#include "record/collect/counters.h"

#include <fcntl.h>
#include <unistd.h>

/* The thread's offset in the segment, if it is at the start of a slot; else 0. */
static uint64_t slot_of(const struct exec_state *exec, const struct thread *thread)
{
    uint64_t offset = (uint64_t)((const char *)thread - (const char *)exec->reader.segment);
    uint64_t first = exec->settings.slots_start;
    return first && offset >= first && (offset - first) % exec->settings.slot_bytes == 0 ? offset
                                                                                         : 0;
}

/* A slot is a sparse part of the file. Reading a hole would allocate its page, so holes are
 * skipped. */
static void add_range(const struct exec_state *exec, uint64_t start, uint64_t end, uint64_t *sums,
                      int sign)
{
    for (off_t at = (off_t)start;
         (at = lseek(exec->segment_fd, at, SEEK_DATA)) >= 0 && (uint64_t)at < end;) {
        off_t stop = MIN(lseek(exec->segment_fd, at, SEEK_HOLE), (off_t)end);
        if (stop <= at)
            return;
        for (; at < stop; at += sizeof *sums)
            sums[((uint64_t)at - start) / sizeof *sums] +=
                sign * *(const uint64_t *)((const char *)exec->reader.segment + at);
    }
}

static void add_all(struct exec_state *exec, const struct thread *thread, int sign)
{
    uint64_t slot = slot_of(exec, thread);
    GHashTableIter modules;
    g_hash_table_iter_init(&modules, exec->counter_offsets);
    for (void *key, *offset; slot && g_hash_table_iter_next(&modules, &key, &offset);) {
        struct module *module = key;
        size_t count = plan_counter_count(module->plan);
        uint64_t start = slot + GPOINTER_TO_UINT(offset);
        if (!module->counters)
            module->counters = g_new0(uint64_t, count);
        add_range(exec, start, start + count * sizeof *module->counters, module->counters, sign);
    }
}

void counters_add(struct exec_state *exec, const struct thread *thread)
{
    add_all(exec, thread, 1);
}

void counters_subtract(struct exec_state *exec, const struct thread *thread)
{
    add_all(exec, thread, -1);
}

void counters_free_slot(struct exec_state *exec, const struct thread *thread)
{
    uint64_t slot = slot_of(exec, thread);
    if (slot && fallocate(exec->segment_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)slot,
                          (off_t)exec->settings.slot_bytes) == 0)
        __atomic_store_n(&exec->reader.segment->slot_taken[(slot - exec->settings.slots_start) /
                                                           exec->settings.slot_bytes],
                         false, __ATOMIC_RELEASE);
}
