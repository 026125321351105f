/*
 * The kernel maps a ring only for an inherited event that is tied to one processor, so there is an
 * event for each processor, and all the events of a processor share its ring.
 *
 * The period of an inherited event cannot be changed, but the event can be switched on and off in
 * every thread at once. So events are opened in gears, each four times slower than the last, and
 * one gear is on at a time. Each sample states the period of the event that took it.
 *
 * A thread's records go to the ring of whichever processor it is on, so a drain merges the rings by
 * time.
 */
#include "sample/perf.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/descriptors.h"
#include "process/procfs.h"
#include "sample/punctual.h"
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
    /* During a drain: */
    uint64_t head, next_time; /* where it ends; the time of the record at the tail */
    uint64_t extra_ns;        /* the part of what is owed that each sample takes on */
};

struct event {
    int fd;
    unsigned gear;
    uint64_t id;
    bool has_ring; /* the other events of its processor write through it */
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

struct fork_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct comm_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct mmap2_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t address, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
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
    return chosen && root && chosen != root;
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

static void deliver_mapping(const struct perf *perf, const struct mmap2_record *record, void *self)
{
    struct vma vma = {.start = record->address,
                      .end = record->address + record->size,
                      .offset = record->offset,
                      .inode = record->inode,
                      .executable = true,
                      .path = strcmp(record->path, "//anon") ? (char *)record->path : ""};
    perf->options.on_event(self, &(struct sample_event){SAMPLE_NEW_CODE, (pid_t)record->pid,
                                                        (pid_t)record->tid, .code = &vma});
}

static void deliver_event(struct perf *perf, const struct perf_event_header *header, void *self)
{
    const struct fork_record *fork = (const void *)header;
    const struct comm_record *comm = (const void *)header;
    if (header->type == PERF_RECORD_MMAP2) {
        deliver_mapping(perf, (const void *)header, self);
    } else if (header->type == PERF_RECORD_FORK) {
        g_hash_table_remove(perf->root_of_thread, GUINT_TO_POINTER(fork->tid));
        perf->options.on_event(self, &(struct sample_event){SAMPLE_NEW_THREAD, (pid_t)fork->pid,
                                                            (pid_t)fork->tid,
                                                            .creator = (pid_t)fork->parent_pid});
    } else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC) {
        perf->options.on_event(self, &(struct sample_event){SAMPLE_EXEC, (pid_t)comm->pid,
                                                            (pid_t)comm->tid, .name = comm->name});
    }
}

/* The word at a position in a ring. Records are made of whole words, so none wraps around. */
static const void *word_at(const struct ring *ring, uint64_t position)
{
    return (const char *)ring->control + PAGE_BYTES + position % ring->bytes;
}

static uint64_t size_at(const struct ring *ring, uint64_t position)
{
    const struct perf_event_header *header = word_at(ring, position);
    return MAX(header->size, sizeof *header);
}

/* A record that is no sample ends with its time and its event's id. */
static uint64_t time_at(const struct ring *ring, uint64_t position)
{
    const struct perf_event_header *header = word_at(ring, position);
    uint64_t offset = header->type == PERF_RECORD_SAMPLE ? offsetof(struct sample_record, time)
                                                         : header->size - 2 * sizeof(uint64_t);
    return *(const uint64_t *)word_at(ring, position + offset);
}

/*
 * Chooses the records that are older than `until`, and adds up what they say was lost. Lost time is
 * spread over the next samples of the same processor, none of which grows more than fourfold: a
 * long gap must not land on the few samples that happen to follow it.
 */
static void survey(struct perf *perf, struct ring *ring, uint64_t until)
{
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    uint64_t samples = 0, at = ring->control->data_tail;
    for (; at < head && time_at(ring, at) <= until; at += size_at(ring, at)) {
        const struct perf_event_header *header = word_at(ring, at);
        const uint64_t *first = word_at(ring, at + 8), *second = word_at(ring, at + 16);
        if (header->type == PERF_RECORD_SAMPLE)
            samples++;
        else if (header->type == PERF_RECORD_LOST) /* an id and a count */
            ring->owed_ns += *second * period_of(perf, perf->gear);
        else if (header->type == PERF_RECORD_THROTTLE) /* a time */
            ring->throttled_at = *first;
        else if (header->type == PERF_RECORD_UNTHROTTLE && ring->throttled_at)
            ring->owed_ns += MIN(*first - ring->throttled_at, MAX_THROTTLE_NS);
    }
    ring->head = at;
    ring->extra_ns = samples ? MIN(ring->owed_ns / samples, 3 * period_of(perf, perf->gear)) : 0;
    ring->owed_ns -= ring->extra_ns * samples;
}

static void advance(struct ring *ring, uint64_t tail)
{
    __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    ring->next_time = tail < ring->head ? time_at(ring, tail) : 0;
}

/* NULL once all are drained. */
static struct ring *earliest_ring(const struct perf *perf)
{
    struct ring *earliest = NULL;
    for (guint i = 0; i < perf->rings->len; i++) {
        struct ring *ring = &g_array_index(perf->rings, struct ring, i);
        if (ring->next_time && (!earliest || ring->next_time < earliest->next_time))
            earliest = ring;
    }
    return earliest;
}

/* Records from after the drain's start are left to the next. What led up to them may be in a ring
 * that has been surveyed already. */
static void perf_drain(struct sample_source *source, sample_sink *sink, void *self)
{
    struct perf *perf = (struct perf *)source;
    uint64_t now = punctual_now();
    for (guint i = 0; i < perf->rings->len; i++) {
        struct ring *ring = &g_array_index(perf->rings, struct ring, i);
        if (ring->control) {
            survey(perf, ring, perf->options.on_event ? now : UINT64_MAX);
            advance(ring, ring->control->data_tail);
        }
    }
    for (struct ring *ring; (ring = earliest_ring(perf));) {
        uint64_t tail = ring->control->data_tail;
        const struct perf_event_header *header = record_at(perf, ring, tail);
        if (header->type != PERF_RECORD_SAMPLE)
            deliver_event(perf, header, self);
        else if (!is_duplicate(perf, (const void *)header))
            deliver(perf, (const void *)header, ring->extra_ns, sink, self);
        advance(ring, tail + size_at(ring, tail));
    }
}

static void switch_gear(const struct perf *perf, unsigned gear, unsigned long request)
{
    for (guint i = 0; i < perf->events->len; i++)
        if (g_array_index(perf->events, struct event, i).gear == gear)
            ioctl(g_array_index(perf->events, struct event, i).fd, request, 0);
}

static void perf_set_rate(struct sample_source *source, unsigned rate)
{
    struct perf *perf = (struct perf *)source;
    unsigned gear = 0;
    while (gear + 1 < perf->gear_count && NS_PER_SECOND / period_of(perf, gear + 1) >= rate)
        gear++;
    if (gear == perf->gear)
        return;
    /* With a moment in no gear, the record of a fork or a mapping could be missed. */
    switch_gear(perf, gear, PERF_EVENT_IOC_ENABLE);
    switch_gear(perf, perf->gear, PERF_EVENT_IOC_DISABLE);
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
    bool stacks = perf->options.stack_bytes, events = perf->options.on_event;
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
        .task = events,
        .comm = events,
        .comm_exec = events,
        .mmap = events,
        .mmap2 = events,
        .sample_id_all = 1,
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
            struct ring *ring = &g_array_index(perf->rings, struct ring, cpu);
            struct event event = {open_event(perf, tid, (int)cpu, gear, at_exec), gear,
                                  .has_ring = !ring->control};
            if (event.fd < 0 && errno == EACCES && !perf->events->len) {
                perf->source.coverage = SAMPLES_USER_ONLY;
                event.fd = open_event(perf, tid, (int)cpu, gear, at_exec);
            }
            if (event.fd < 0 && (errno == ESRCH || errno == ENODEV))
                break;
            if (event.fd < 0)
                return false;
            bool has_id = ioctl(event.fd, PERF_EVENT_IOC_ID, &event.id) == 0;
            g_array_append_val(perf->events, event);
            if (!has_id || (!at_exec && !descriptors_may_keep(event.fd)) ||
                !connect_ring(perf, ring, event.fd))
                return false;
            g_hash_table_insert(perf->root_of_event, GSIZE_TO_POINTER(event.id),
                                GINT_TO_POINTER(tid));
        }
    }
    return true;
}

/* An event hangs up once its thread and all that inherited it have ended. */
static void close_ended_events(struct perf *perf)
{
    for (guint i = perf->events->len; i--;) {
        const struct event *event = &g_array_index(perf->events, struct event, i);
        struct pollfd state = {.fd = event->fd};
        if (!event->has_ring && poll(&state, 1, 0) > 0 && state.revents & POLLHUP) {
            g_hash_table_remove(perf->root_of_event, GSIZE_TO_POINTER(event->id));
            close(event->fd);
            g_array_remove_index_fast(perf->events, i);
        }
    }
}

bool perf_add_running(struct sample_source *source, pid_t pid)
{
    struct perf *perf = (struct perf *)source;
    g_autoptr(GHashTable) covered = g_hash_table_new(NULL, NULL);
    close_ended_events(perf);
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
