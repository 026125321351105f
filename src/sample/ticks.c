#include "sample/ticks.h"

#include <glib.h>

#include "process/segment_reader.h"

/* No tick stands for more than this, whatever the segment says. */
enum {
    MAX_TICK_US = 60 * G_USEC_PER_SEC
};

struct ticks {
    struct sample_source source;
    struct thread *shared;
};

static void ticks_drain(struct sample_source *source, sample_sink *sink, void *self)
{
    struct thread *shared = ((struct ticks *)source)->shared;
    uint32_t written = segment_load(shared->ticks_written), read = shared->ticks_read;
    if (written == read)
        return;
    for (; written - read <= TICK_RING && read != written; read++) {
        struct tick tick = shared->ticks[read % TICK_RING];
        sink(self, &(struct sample){.address = tick.address,
                                    .current = tick.current,
                                    .user_us = MIN(tick.user_us, MAX_TICK_US),
                                    .sys_us = MIN(tick.sys_us, MAX_TICK_US)});
    }
    __atomic_store_n(&shared->ticks_read, written, __ATOMIC_RELEASE);
}

static void ticks_close(struct sample_source *source)
{
    g_free(source);
}

struct sample_source *ticks_open(struct thread *shared)
{
    struct ticks *ticks = g_new(struct ticks, 1);
    *ticks = (struct ticks){{.drain = ticks_drain, .close = ticks_close}, shared};
    return &ticks->source;
}
