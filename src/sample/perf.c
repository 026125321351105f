/*
 * The kernel maps a ring only for an inherited event that is tied to one processor, so there is an
 * event for each processor, and all the events of a processor share its ring.
 *
 * The period of an inherited event cannot be changed, but the event can be switched on and off in
 * every thread at once. So events are opened in gears, each four times slower than the last, and
 * one gear is on at a time. Each sample states the period of the event that took it.
 */
#include "sample/perf.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/descriptors.h"
#include "process/procfs.h"
#include "segment/pages.h"

enum {
    NS_PER_SECOND = 1000000000,
    GEAR_RATIO = 4,
    MAX_GEARS = 3,
    /* Any user may lock this much for each processor. More counts against RLIMIT_MEMLOCK. */
    RING_BYTES = 512 << 10,
    STACK_RING_BYTES = 4 << 20,
    MIN_RING_BYTES = 128 << 10,
    MAX_RECORD_BYTES = 1 << 16,
    MAX_STACK_BYTES = MAX_RECORD_BYTES - 512,
    /* Throttling ends at the next tick of the scheduler, if the thread runs that long. */
    MAX_THROTTLE_NS = 10000000,
    /* A program that starts threads without pause is listed until this many times its threads. */
    MAX_TURNOVER = 4
};

struct ring {
    int fd;
    struct perf_event_mmap_page *control; /* NULL until the processor has an event */
    size_t bytes;
    uint64_t throttled_at;
    uint64_t owed_ns; /* CPU time whose samples were lost, and that no sample stands for yet */
};

struct event {
    int fd;
    unsigned gear;
};

struct perf {
    struct sample_source source;
    struct sample_options options;
    unsigned gear, gear_count;
    GArray *rings, *events;
    /* While attaching, a new thread may inherit events and also be given its own. If that may have
     * happened, a thread's samples are taken from the events of one ancestor only. */
    GHashTable *root_of_event, *root_of_thread;
    bool may_overlap;
    uint64_t record[MAX_RECORD_BYTES / sizeof(uint64_t)];
};

struct sample_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time, id, period, register_abi;
    uint64_t rest[];
};

/* The body of PERF_RECORD_LOST is an id and a count. That of a throttle begins with a time. */
struct other_record {
    struct perf_event_header header;
    uint64_t words[2];
};

static uint64_t period_of(const struct perf *perf, unsigned gear)
{
    uint64_t period = NS_PER_SECOND / perf->options.rate;
    while (gear--)
        period *= GEAR_RATIO;
    return period;
}

/* Only a record that wraps around the ring's end is copied. */
static const struct perf_event_header *record_at(struct perf *perf, const struct ring *ring,
                                                 uint64_t position)
{
    const char *data = (const char *)ring->control + PAGE_BYTES;
    size_t offset = position % ring->bytes, first = ring->bytes - offset;
    const struct perf_event_header *header = (const void *)(data + offset);
    if (header->size <= first)
        return header;
    memcpy(perf->record, header, first);
    memcpy((char *)perf->record + first, data, header->size - first);
    return (const void *)perf->record;
}

static bool is_duplicate(struct perf *perf, const struct sample_record *record)
{
    if (!perf->may_overlap)
        return false;
    void *root = g_hash_table_lookup(perf->root_of_event, GSIZE_TO_POINTER(record->id));
    void *chosen = g_hash_table_lookup(perf->root_of_thread, GUINT_TO_POINTER(record->tid));
    if (!chosen)
        g_hash_table_insert(perf->root_of_thread, GUINT_TO_POINTER(record->tid), root);
    return chosen && chosen != root;
}

static void deliver(const struct perf *perf, const struct sample_record *record, uint64_t extra_ns,
                    sample_sink *sink, void *self)
{
    struct frame_registers registers;
    struct sample sample = {
        .pid = (pid_t)record->pid,
        .tid = (pid_t)record->tid,
        .time_ns = record->time,
        .cpu_ns = record->period + extra_ns,
        .in_kernel = (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER,
    };
    if (record->register_abi && perf->options.stack_bytes) {
        /* The registers are followed by the room for the stack, its bytes, and the count in use. */
        const uint64_t *stack = record->rest + FRAME_REGISTER_COUNT;
        frame_registers_from_perf(&registers, record->rest);
        sample.address = registers.values[register_pc];
        sample.registers = &registers;
        sample.stack = (const uint8_t *)(stack + 1);
        sample.stack_bytes = stack[0] ? stack[1 + stack[0] / sizeof *stack] : 0;
    } else if (record->register_abi) {
        sample.address = record->rest[0];
    }
    sink(self, &sample);
}

/* Adds up what the ring says was lost, and returns how many samples it holds. */
static uint64_t survey(struct perf *perf, struct ring *ring, uint64_t head)
{
    uint64_t samples = 0;
    for (uint64_t at = ring->control->data_tail; at < head;) {
        const struct other_record *record = (const void *)record_at(perf, ring, at);
        at += MAX(record->header.size, sizeof record->header);
        if (record->header.type == PERF_RECORD_SAMPLE)
            samples++;
        else if (record->header.type == PERF_RECORD_LOST)
            ring->owed_ns += record->words[1] * period_of(perf, perf->gear);
        else if (record->header.type == PERF_RECORD_THROTTLE)
            ring->throttled_at = record->words[0];
        else if (record->header.type == PERF_RECORD_UNTHROTTLE && ring->throttled_at)
            ring->owed_ns += MIN(record->words[0] - ring->throttled_at, MAX_THROTTLE_NS);
    }
    return samples;
}

/* Lost time is spread over the next samples of the same processor, none of which grows more than
 * fourfold: a long gap must not land on the few samples that happen to follow it. */
static void drain_ring(struct perf *perf, struct ring *ring, sample_sink *sink, void *self)
{
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    uint64_t samples = survey(perf, ring, head);
    uint64_t extra_ns = samples ? MIN(ring->owed_ns / samples, 3 * period_of(perf, perf->gear)) : 0;
    ring->owed_ns -= extra_ns * samples;
    for (uint64_t at = ring->control->data_tail; at < head;) {
        const struct sample_record *record = (const void *)record_at(perf, ring, at);
        at += MAX(record->header.size, sizeof record->header);
        if (record->header.type == PERF_RECORD_SAMPLE && !is_duplicate(perf, record))
            deliver(perf, record, extra_ns, sink, self);
        __atomic_store_n(&ring->control->data_tail, at, __ATOMIC_RELEASE);
    }
}

static void perf_drain(struct sample_source *source, sample_sink *sink, void *self)
{
    struct perf *perf = (struct perf *)source;
    for (guint i = 0; i < perf->rings->len; i++) {
        struct ring *ring = &g_array_index(perf->rings, struct ring, i);
        if (ring->control)
            drain_ring(perf, ring, sink, self);
    }
}

static void perf_set_rate(struct sample_source *source, unsigned rate)
{
    struct perf *perf = (struct perf *)source;
    unsigned gear = 0;
    while (gear + 1 < perf->gear_count && NS_PER_SECOND / period_of(perf, gear + 1) >= rate)
        gear++;
    for (guint i = 0; gear != perf->gear && i < perf->events->len; i++) {
        const struct event *event = &g_array_index(perf->events, struct event, i);
        if (event->gear == gear || event->gear == perf->gear)
            ioctl(event->fd, event->gear == gear ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
                  0);
    }
    perf->gear = gear;
}

static void perf_close(struct sample_source *source)
{
    struct perf *perf = (struct perf *)source;
    for (guint i = 0; i < perf->rings->len; i++) {
        const struct ring *ring = &g_array_index(perf->rings, struct ring, i);
        if (ring->control)
            munmap(ring->control, PAGE_BYTES + ring->bytes);
    }
    for (guint i = 0; i < perf->events->len; i++)
        close(g_array_index(perf->events, struct event, i).fd);
    g_array_unref(perf->rings);
    g_array_unref(perf->events);
    g_hash_table_unref(perf->root_of_event);
    g_hash_table_unref(perf->root_of_thread);
    g_free(perf);
}

static struct perf *perf_new(const struct sample_options *options)
{
    struct perf *perf = g_new0(struct perf, 1);
    perf->source = (struct sample_source){perf_drain, perf_set_rate, perf_close, SAMPLES_KERNEL};
    perf->options = *options;
    perf->options.stack_bytes = MIN(options->stack_bytes, MAX_STACK_BYTES) & ~(size_t)7;
    perf->gear_count = 1;
    while (options->min_rate && perf->gear_count < MAX_GEARS &&
           NS_PER_SECOND / period_of(perf, perf->gear_count) >= options->min_rate)
        perf->gear_count++;
    perf->rings = g_array_new(FALSE, TRUE, sizeof(struct ring));
    g_array_set_size(perf->rings, (guint)sysconf(_SC_NPROCESSORS_CONF));
    perf->events = g_array_new(FALSE, FALSE, sizeof(struct event));
    perf->root_of_event = g_hash_table_new(NULL, NULL);
    perf->root_of_thread = g_hash_table_new(NULL, NULL);
    return perf;
}

static bool connect_ring(const struct perf *perf, struct ring *ring, int fd)
{
    if (ring->control)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0;
    for (size_t bytes = perf->options.stack_bytes ? STACK_RING_BYTES : RING_BYTES;
         bytes >= MIN_RING_BYTES; bytes /= 2) {
        void *memory = mmap(NULL, PAGE_BYTES + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (memory != MAP_FAILED) {
            *ring = (struct ring){.fd = fd, .control = memory, .bytes = bytes};
            return true;
        }
    }
    return false;
}

static int open_event(const struct perf *perf, pid_t tid, int cpu, unsigned gear, bool at_exec)
{
    bool stacks = perf->options.stack_bytes;
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_of(perf, gear),
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_REGS_USER | (stacks ? PERF_SAMPLE_STACK_USER : 0),
        .sample_regs_user = stacks ? frame_perf_mask : frame_perf_pc_mask,
        .sample_stack_user = (uint32_t)perf->options.stack_bytes,
        .disabled = at_exec || gear != perf->gear,
        .enable_on_exec = at_exec && gear == perf->gear,
        .inherit = 1,
        .exclude_kernel = perf->source.coverage == SAMPLES_USER_ONLY,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* A thread that has ended and a processor that is offline are no failure. */
static bool cover_thread(struct perf *perf, pid_t tid, bool at_exec)
{
    for (guint cpu = 0; cpu < perf->rings->len; cpu++) {
        for (unsigned gear = 0; gear < perf->gear_count; gear++) {
            struct event event = {open_event(perf, tid, (int)cpu, gear, at_exec), gear};
            if (event.fd < 0 && errno == EACCES && !perf->events->len) {
                perf->source.coverage = SAMPLES_USER_ONLY;
                event.fd = open_event(perf, tid, (int)cpu, gear, at_exec);
            }
            if (event.fd < 0 && (errno == ESRCH || errno == ENODEV))
                break;
            if (event.fd < 0)
                return false;
            g_array_append_val(perf->events, event);
            uint64_t id;
            if ((!at_exec && !descriptors_may_keep(event.fd)) ||
                !connect_ring(perf, &g_array_index(perf->rings, struct ring, cpu), event.fd) ||
                ioctl(event.fd, PERF_EVENT_IOC_ID, &id) < 0)
                return false;
            g_hash_table_insert(perf->root_of_event, GSIZE_TO_POINTER(id), GINT_TO_POINTER(tid));
        }
    }
    return true;
}

bool perf_add_running(struct sample_source *source, pid_t pid)
{
    struct perf *perf = (struct perf *)source;
    g_autoptr(GHashTable) covered = g_hash_table_new(NULL, NULL);
    /* This process may be the child of one that is covered already. */
    perf->may_overlap |= perf->events->len > 0;
    /* A thread that starts before its creator is covered inherits nothing, so look again. */
    for (bool found = true, first = true; found; first = false) {
        g_autoptr(GArray) tids = procfs_threads(pid);
        found = false;
        for (guint i = 0; i < tids->len; i++) {
            pid_t tid = g_array_index(tids, pid_t, i);
            if (!g_hash_table_add(covered, GINT_TO_POINTER(tid)))
                continue;
            if (!cover_thread(perf, tid, false))
                return false;
            perf->may_overlap |= !first;
            found = g_hash_table_size(covered) < MAX_TURNOVER * tids->len;
        }
    }
    return perf->events->len;
}

struct sample_source *perf_open_at_exec(pid_t pid, const struct sample_options *options)
{
    struct perf *perf = perf_new(options);
    if (cover_thread(perf, pid, true) && perf->events->len)
        return &perf->source;
    perf_close(&perf->source);
    return NULL;
}

struct sample_source *perf_open_running(pid_t pid, const struct sample_options *options)
{
    struct perf *perf = perf_new(options);
    if (perf_add_running(&perf->source, pid))
        return &perf->source;
    perf_close(&perf->source);
    return NULL;
}
