#include "sample/look_log.h"

#include <glib.h>
#include <string.h>

#include "sample/peek.h"

/* The agent may be writing an entry over the oldest words. */
static uint64_t oldest_whole_word(const struct look_log *log)
{
    return less(segment_load(log->written) + MAX_LOOK_WORDS, LOOK_LOG_WORDS);
}

void look_log_read(const struct segment_reader *reader, const struct thread *thread,
                   uint64_t *position, look_visitor *visit, void *self)
{
    const struct look_log *log =
        peek_at(reader, (uint64_t)segment_load(thread->look_log), sizeof *log);
    uint64_t end = log ? segment_load(log->written) : 0;
    if (end <= *position)
        return;
    uint64_t start = MAX(*position, less(end, LOOK_LOG_WORDS));
    g_autofree uint64_t *words = g_new(uint64_t, end - start);
    for (uint64_t at = start; at < end; at++)
        words[at - start] = log->words[at % LOOK_LOG_WORDS];
    *position = end;

    g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    uint64_t oldest = MAX(start, oldest_whole_word(log)) - start;
    for (uint64_t at = end - start, size; at > oldest; at -= size) {
        size = words[at - 1];
        if (size <= LOGGED_LOOK_WORDS || size > MIN(MAX_LOOK_WORDS, at - oldest))
            break;
        g_array_append_val(ends, at);
    }
    for (guint i = ends->len; i--;) {
        const uint64_t *last = &words[g_array_index(ends, uint64_t, i) - 1];
        const uint64_t *first = last + 1 - *last;
        struct logged_look look;
        struct look_step steps[MAX_LOOK_STEPS];
        size_t count = *last - LOGGED_LOOK_WORDS - 1;
        memcpy(&look, first, sizeof look);
        memcpy(steps, first + LOGGED_LOOK_WORDS, count * sizeof *steps);
        visit(self, &look, steps, count);
    }
}
