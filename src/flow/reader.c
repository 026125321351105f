#include "flow/reader.h"

#include <errno.h>

#include "segment/flow.h"

/* A place in the ring stays empty only if its writer was killed, or left by a signal handler. */
enum {
    MAX_STALL_US = 1000000
};
/* A thread may also be silent because it waits for calltime, which is not its calls' time. */
enum {
    IDLE_MARGIN_NS = 200000000,
    OPEN_MARGIN_NS = 20000000 /* where the thread's record says that it does not */
};

struct clocks {
    int64_t wall_ns, cpu_ns;
};

struct call {
    struct flow_function *function;
    struct clocks start, callees;
    uint64_t at_ns, clock_ns;
    int64_t stated_ns, callees_before_ns; /* the wall_ns and callees_ns of its entry */
    bool resumed;
};

struct flow_thread {
    int32_t pid, tid;
    GArray *calls;
    unsigned printed; /* how many of the calls, from the outermost, have had their entry printed */
    struct clocks now;
    uint64_t at_ns, timestamp_ns; /* of its last event */
    int64_t stated_ns;            /* the wall_ns of that event */
};

struct ring {
    struct flow_ring *shared;
    uint64_t read;
    int64_t stalled_since_us;
    GHashTable *functions, *threads;
};

static void free_function(void *item)
{
    struct flow_function *function = item;
    g_free(function->module);
    g_free(function->name);
    g_free(function->printed);
    g_free(function);
}

static void free_thread(void *thread)
{
    g_array_unref(((struct flow_thread *)thread)->calls);
    g_free(thread);
}

static struct flow_function *function_of(struct flow_reader *reader, struct ring *ring, uint32_t id)
{
    struct flow_function *function = g_hash_table_lookup(ring->functions, GUINT_TO_POINTER(id));
    if (!function) {
        function = g_new0(struct flow_function, 1);
        if (!recording_describe_function(reader->recording, ring->shared, id, &function->module,
                                         &function->name))
            *function = (struct flow_function){g_strdup(""), g_strdup("?"), NULL};
        g_hash_table_insert(ring->functions, GUINT_TO_POINTER(id), function);
    }
    return function;
}

static struct call *call_at(const struct flow_thread *thread, unsigned depth)
{
    return &g_array_index(thread->calls, struct call, depth);
}

static bool is_shown(const struct flow_reader *reader, unsigned depth)
{
    return !reader->max_depth || depth < reader->max_depth;
}

static void print_entries(struct flow_reader *reader, struct flow_thread *thread, unsigned count)
{
    for (; thread->printed < count && is_shown(reader, thread->printed); thread->printed++) {
        const struct call *call = call_at(thread, thread->printed);
        flow_print_entry(&reader->printer,
                         &(struct flow_line){call->function, thread->pid, thread->tid,
                                             thread->printed, call->at_ns, call->clock_ns,
                                             call->resumed ? "resumed" : NULL});
    }
}

static void close_call(struct flow_reader *reader, struct flow_thread *thread, const char *note)
{
    unsigned depth = thread->calls->len - 1;
    const struct call *call = call_at(thread, depth);
    struct clocks now = thread->now;
    int64_t wall = MAX(now.wall_ns - call->start.wall_ns, call->callees.wall_ns);
    int64_t cpu = CLAMP(now.cpu_ns - call->start.cpu_ns, call->callees.cpu_ns,
                        call->callees.cpu_ns + wall - call->callees.wall_ns);

    if (wall >= reader->min_ns)
        print_entries(reader, thread, depth + 1);
    if (thread->printed > depth) {
        thread->printed = depth;
        flow_print_return(&reader->printer,
                          &(struct flow_line){call->function, thread->pid, thread->tid, depth,
                                              thread->at_ns, 0, note},
                          (struct flow_times){wall, wall - call->callees.wall_ns, cpu,
                                              cpu - call->callees.cpu_ns});
    }
    if (depth) {
        struct call *caller = call_at(thread, depth - 1);
        caller->callees.wall_ns += wall;
        caller->callees.cpu_ns += cpu;
    }
    g_array_set_size(thread->calls, depth);
}

static void close_all(struct flow_reader *reader, struct flow_thread *thread)
{
    while (thread->calls->len)
        close_call(reader, thread, "unfinished");
}

static struct flow_thread *thread_of(struct flow_reader *reader, struct ring *ring,
                                     const struct flow_event *event)
{
    struct flow_thread *thread = g_hash_table_lookup(ring->threads, GINT_TO_POINTER(event->tid));
    if (!reader->origin_ns)
        reader->origin_ns = event->timestamp_ns;
    if (!thread) {
        thread = g_new(struct flow_thread, 1);
        *thread = (struct flow_thread){.pid = event->pid,
                                       .tid = event->tid,
                                       .calls = g_array_new(FALSE, FALSE, sizeof(struct call)),
                                       .at_ns = event->timestamp_ns -
                                                MIN(reader->origin_ns, event->timestamp_ns)};
        thread->now.wall_ns = event->wall_ns;
        g_hash_table_insert(ring->threads, GINT_TO_POINTER(event->tid), thread);
    }
    return thread;
}

/* Closes the calls that an announcement shows to be over. Returns false if it tells nothing new. */
static bool settle_depth(struct flow_reader *reader, struct flow_thread *thread,
                         const struct flow_event *event, bool opens)
{
    if (opens && event->depth < thread->calls->len &&
        call_at(thread, event->depth)->stated_ns == event->wall_ns)
        return false;
    while (thread->calls->len > (uint64_t)event->depth + !opens)
        close_call(reader, thread, NULL);
    return true;
}

/* The callees that were not announced have not left the processor. */
static void add_short_callees(struct call *call, int64_t callees_ns)
{
    int64_t short_ns = MAX(callees_ns - call->callees_before_ns - call->callees.wall_ns, 0);
    call->callees.wall_ns += short_ns;
    call->callees.cpu_ns += short_ns;
}

static void take_event(struct flow_reader *reader, struct ring *ring, struct flow_event event)
{
    /* The program can write anything into the ring. */
    const int64_t limit = INT64_MAX >> 10;
    if (event.wall_ns > limit || event.wall_ns < -limit || event.cpu_ns > limit ||
        event.cpu_ns < -limit || event.callees_ns > limit || event.callees_ns < -limit) {
        reader->dropped++;
        return;
    }
    struct flow_thread *thread = thread_of(reader, ring, &event);
    bool opens = event.kind == FLOW_ENTER || event.kind == FLOW_RESUME;
    if (reader->min_ns && event.kind != FLOW_THREAD_END &&
        !settle_depth(reader, thread, &event, opens))
        return;
    struct clocks *now = &thread->now;
    if (event.wall_ns > now->wall_ns) {
        thread->at_ns += (uint64_t)(event.wall_ns - now->wall_ns);
        now->wall_ns = event.wall_ns;
    }
    now->cpu_ns = event.cpu_ns + (now->wall_ns - event.wall_ns);
    thread->timestamp_ns = event.timestamp_ns;
    thread->stated_ns = event.wall_ns;

    if (opens) {
        struct call call = {function_of(reader, ring, event.function),
                            *now,
                            {0, 0},
                            thread->at_ns,
                            event.timestamp_ns - MIN(reader->origin_ns, event.timestamp_ns),
                            event.wall_ns,
                            event.callees_ns,
                            event.kind == FLOW_RESUME};
        g_array_append_val(thread->calls, call);
        if (!reader->min_ns)
            print_entries(reader, thread, thread->calls->len);
    } else if (event.kind == FLOW_THREAD_END) {
        close_all(reader, thread);
        g_hash_table_remove(ring->threads, GINT_TO_POINTER(event.tid));
    } else if (thread->calls->len) {
        if (reader->min_ns)
            add_short_callees(call_at(thread, thread->calls->len - 1), event.callees_ns);
        close_call(reader, thread, event.kind == FLOW_SUSPEND ? "suspended" : NULL);
    }
}

static bool has_stalled(struct ring *ring)
{
    int64_t now = g_get_monotonic_time();
    if (!ring->stalled_since_us)
        ring->stalled_since_us = now;
    return now - ring->stalled_since_us > MAX_STALL_US;
}

static void drain(struct flow_reader *reader, struct ring *ring, bool last)
{
    uint64_t written = __atomic_load_n(&ring->shared->written, __ATOMIC_ACQUIRE);
    for (uint64_t left = MIN(written - ring->read, FLOW_EVENTS); left; left--) {
        const struct flow_event *event = &ring->shared->events[ring->read % FLOW_EVENTS];
        if (__atomic_load_n(&event->sequence, __ATOMIC_ACQUIRE) == ring->read + 1)
            take_event(reader, ring, *event);
        else if (last || has_stalled(ring))
            reader->dropped++;
        else
            break;
        ring->stalled_since_us = 0;
        __atomic_store_n(&ring->shared->read, ++ring->read, __ATOMIC_RELEASE);
    }
}

/* With --min-time an entry is held back until its call is known to be long enough. */
static void print_long_entries(G_GNUC_UNUSED void *tid, void *item, void *self)
{
    struct flow_reader *reader = self;
    struct flow_thread *thread = item;
    int64_t idle = g_get_monotonic_time() * 1000 - (int64_t)(thread->timestamp_ns & INT64_MAX);
    unsigned count = idle >= reader->min_ns + IDLE_MARGIN_NS ? thread->calls->len : thread->printed;
    while (count < thread->calls->len &&
           (int64_t)(thread->at_ns - call_at(thread, count)->at_ns) >= reader->min_ns)
        count++;
    print_entries(reader, thread, count);
}

/* The agent tells of a long call only at an event, which a thread that is stuck does not have. */
static void take_open_calls(struct flow_reader *reader, struct ring *ring, const GArray *calls)
{
    for (guint i = 0; i < calls->len; i++) {
        const struct client_open_call *call = &g_array_index(calls, struct client_open_call, i);
        const struct flow_thread *thread =
            g_hash_table_lookup(ring->threads, GINT_TO_POINTER(call->tid));
        /* Any event after the call's start has announced it, and perhaps its end too. */
        if (call->depth != (thread ? thread->calls->len : 0) ||
            (thread && thread->stated_ns > call->wall_ns))
            continue;
        take_event(reader, ring,
                   (struct flow_event){.timestamp_ns = call->timestamp_ns,
                                       .wall_ns = call->wall_ns,
                                       .cpu_ns = call->cpu_ns,
                                       .function = call->function,
                                       .depth = call->depth,
                                       .pid = call->pid,
                                       .tid = call->tid,
                                       .kind = FLOW_ENTER});
        struct flow_thread *taken = g_hash_table_lookup(ring->threads, GINT_TO_POINTER(call->tid));
        if (taken)
            print_entries(reader, taken, taken->calls->len);
    }
}

static bool poll_rings(void *self)
{
    struct flow_reader *reader = self;
    for (guint i = 0; i < reader->rings->len; i++) {
        struct ring *ring = reader->rings->pdata[i];
        if (reader->write_error) {
            __atomic_store_n(&ring->shared->abandoned, 1, __ATOMIC_RELAXED);
            continue;
        }
        g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(struct client_open_call));
        if (reader->min_ns && reader->recording)
            recording_open_calls(reader->recording, ring->shared,
                                 (uint64_t)reader->min_ns + OPEN_MARGIN_NS, open);
        drain(reader, ring, false);
        if (reader->min_ns && ring->read == ring->shared->written) {
            take_open_calls(reader, ring, open);
            g_hash_table_foreach(ring->threads, print_long_entries, reader);
        }
    }
    /* Without an output there is no reason to stay attached. A program of our own runs on. */
    FILE *out = reader->printer.terminal.out;
    if (!reader->write_error && (fflush(out) != 0 || ferror(out)))
        reader->write_error = errno ?: EIO;
    return !reader->write_error || !reader->attached;
}

static void add_ring(void *self, const struct client_exec *exec)
{
    struct flow_reader *reader = self;
    struct ring *ring = g_new(struct ring, 1);
    *ring = (struct ring){exec->observer_memory, 0, 0,
                          g_hash_table_new_full(NULL, NULL, NULL, free_function),
                          g_hash_table_new_full(NULL, NULL, NULL, free_thread)};

    /* The calls that led to this exec are over. */
    for (guint i = 0; reader->recording && i < reader->rings->len; i++) {
        struct ring *earlier = reader->rings->pdata[i];
        drain(reader, earlier, false);
        struct flow_thread *thread =
            g_hash_table_lookup(earlier->threads, GINT_TO_POINTER(exec->pid));
        if (thread)
            close_all(reader, thread);
    }
    g_ptr_array_add(reader->rings, ring);
}

struct record_client flow_reader_client(struct flow_reader *reader)
{
    reader->rings = g_ptr_array_new_with_free_func(g_free);
    return (struct record_client){.self = reader,
                                  .observer = "flow",
                                  .min_call_ns = (uint64_t)reader->min_ns,
                                  .observer_memory_size = sizeof(struct flow_ring),
                                  .exec_started = add_ring,
                                  .poll = poll_rings};
}

static void close_thread(G_GNUC_UNUSED void *tid, void *thread, void *reader)
{
    close_all(reader, thread);
}

void flow_reader_finish(struct flow_reader *reader)
{
    for (guint i = 0; i < reader->rings->len; i++) {
        struct ring *ring = reader->rings->pdata[i];
        if (reader->recording)
            drain(reader, ring, true);
        g_hash_table_foreach(ring->threads, close_thread, reader);
        g_hash_table_unref(ring->threads);
        g_hash_table_unref(ring->functions);
    }
    g_ptr_array_unref(reader->rings);
    if (reader->recording)
        flow_print_end(&reader->printer);
}
