#include "sample/perf.h"

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "segment/pages.h"

enum {
    RING_BYTES = 32 * PAGE_BYTES,
    SLOWING_NS = 400000000,
    SPARSE_STRIDE = 3,
    MAX_STRIDE = 8
};

/* An inherited event needs a ring for each processor. */
struct ring {
    int fd;
    struct perf_event_mmap_page *control;
};

struct perf {
    struct sample_source source;
    GArray *rings;
    uint32_t min_stride, stride, turn;
};

static uint64_t word_at(const struct ring *ring, uint64_t position)
{
    return *(const uint64_t *)((const char *)ring->control + PAGE_BYTES + position % RING_BYTES);
}

static void perf_drain(struct sample_source *source, sample_sink *sink, void *self)
{
    const struct perf *perf = (struct perf *)source;
    for (guint i = 0; i < perf->rings->len; i++) {
        const struct ring *ring = &g_array_index(perf->rings, struct ring, i);
        uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        for (uint64_t at = ring->control->data_tail; at < head;) {
            union {
                uint64_t word;
                struct perf_event_header header;
            } first = {word_at(ring, at)};
            if (first.header.type == PERF_RECORD_SAMPLE)
                sink(self, &(struct sample){.address = word_at(ring, at + 8),
                                            .pid = (pid_t)(uint32_t)word_at(ring, at + 16),
                                            .user_us = (uint64_t)perf->stride * PERF_PERIOD_US});
            at += MAX(first.header.size, sizeof first);
        }
        __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
    }
}

/*
 * A sample costs the program several microseconds in a virtual machine, and inherited events cannot
 * change their period. So sampling is on for only one in `stride` of the intervals between these
 * calls, and the stride grows with the run.
 */
static void perf_pace(struct sample_source *source, uint64_t elapsed_ns)
{
    struct perf *perf = (struct perf *)source;
    bool was_on = perf->turn == 0;
    perf->turn = (perf->turn + 1) % perf->stride;
    if (perf->turn == 0)
        perf->stride = (uint32_t)CLAMP(1 + elapsed_ns / SLOWING_NS, perf->min_stride, MAX_STRIDE);
    for (guint i = 0; was_on != (perf->turn == 0) && i < perf->rings->len; i++)
        ioctl(g_array_index(perf->rings, struct ring, i).fd,
              was_on ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

static void perf_close(struct sample_source *source)
{
    struct perf *perf = (struct perf *)source;
    for (guint i = 0; i < perf->rings->len; i++) {
        const struct ring *ring = &g_array_index(perf->rings, struct ring, i);
        munmap(ring->control, PAGE_BYTES + RING_BYTES);
        close(ring->fd);
    }
    g_array_unref(perf->rings);
    g_free(perf);
}

struct sample_source *perf_open(pid_t pid, bool sparse)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = PERF_PERIOD_US * 1000L,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID,
        .disabled = 1,
        .enable_on_exec = 1,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    struct perf *perf = g_new(struct perf, 1);
    *perf = (struct perf){
        .source = {perf_drain, perf_pace, perf_close},
        .rings = g_array_new(FALSE, FALSE, sizeof(struct ring)),
        .min_stride = sparse ? SPARSE_STRIDE : 1,
        .stride = 1,
    };
    for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++) {
        struct ring ring = {
            (int)syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC),
            NULL};
        if (ring.fd < 0)
            continue;
        ring.control =
            mmap(NULL, PAGE_BYTES + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
        if (ring.control == MAP_FAILED)
            close(ring.fd);
        else
            g_array_append_val(perf->rings, ring);
    }
    if (perf->rings->len)
        return &perf->source;
    perf_close(&perf->source);
    return NULL;
}
