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
    RING_BYTES = 32 * PAGE_BYTES
};

/* An inherited event needs a ring for each processor. */
struct ring {
    int fd;
    struct perf_event_mmap_page *control;
};

struct perf {
    GArray *rings;
    uint32_t stride, turn;
};

struct perf *perf_open(pid_t pid)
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
    *perf = (struct perf){g_array_new(FALSE, FALSE, sizeof(struct ring)), 1, 0};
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
    if (!perf->rings->len)
        g_clear_pointer(&perf, perf_close);
    return perf;
}

static uint64_t word_at(const struct ring *ring, uint64_t position)
{
    return *(const uint64_t *)((const char *)ring->control + PAGE_BYTES + position % RING_BYTES);
}

void perf_drain(struct perf *perf,
                void (*take)(void *self, pid_t pid, uint64_t address, uint32_t weight), void *self)
{
    for (guint i = 0; i < perf->rings->len; i++) {
        const struct ring *ring = &g_array_index(perf->rings, struct ring, i);
        uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        for (uint64_t at = ring->control->data_tail; at < head;) {
            union {
                uint64_t word;
                struct perf_event_header header;
            } first = {word_at(ring, at)};
            if (first.header.type == PERF_RECORD_SAMPLE)
                take(self, (pid_t)(uint32_t)word_at(ring, at + 16), word_at(ring, at + 8),
                     perf->stride);
            at += MAX(first.header.size, sizeof first);
        }
        __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
    }
}

void perf_pace(struct perf *perf, uint32_t stride)
{
    bool was_on = perf->turn == 0;
    perf->turn = (perf->turn + 1) % perf->stride;
    if (perf->turn == 0)
        perf->stride = stride;
    for (guint i = 0; was_on != (perf->turn == 0) && i < perf->rings->len; i++)
        ioctl(g_array_index(perf->rings, struct ring, i).fd,
              was_on ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

void perf_close(struct perf *perf)
{
    for (guint i = 0; i < perf->rings->len; i++) {
        const struct ring *ring = &g_array_index(perf->rings, struct ring, i);
        munmap(ring->control, PAGE_BYTES + RING_BYTES);
        close(ring->fd);
    }
    g_array_unref(perf->rings);
    g_free(perf);
}
