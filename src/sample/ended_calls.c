/*
 *     looks       |     |     |     |     |
 *                 before first       last  after
 *     the call       [=================]
 *     long span     (-------------------)
 *
 * The call began between `before` and `first`, and ended between `last` and `after`. A slow call
 * often holds no timed event, while the quick ones around it hold many. The agent's list of long
 * spans then puts each end within some microseconds; otherwise it is taken to lie midway.
 */
#include "sample/ended_calls.h"

#include "estimate/histograms.h"
#include "sample/call_parts.h"
#include "sample/call_waits.h"
#include "sample/peek.h"

enum {
    MAX_UNSETTLED = 256
};

/* A call that has ended. */
struct ended_call {
    struct snapshot_call call;
    uint32_t function;
    uint64_t last_span_ns; /* the start of the span whose time off the processor it still lacks */
};

struct function_calls {
    struct profile_histogram inclusive, exclusive; /* of the untimed ones */
    GArray *slowest;                               /* struct snapshot_call, slowest first */
};

struct ended_calls {
    const struct lookout *lookout;
    GArray *unsettled;     /* struct ended_call */
    GHashTable *functions; /* the agent's number -> struct function_calls */
};

#define unsettled_at(calls, i) (&g_array_index((calls)->unsettled, struct ended_call, i))

/* How far a call reaches into a gap between two looks, with no end of a span to go by. The quick
 * calls beside it soon bring a timed event. So if one span holds both looks, and long spans are
 * rare, nearly all of a wide gap is the call's. */
static uint64_t reach_into(const struct lookout *lookout, const struct look *from,
                           const struct look *to, uint64_t seen_ns)
{
    uint64_t gap_ns = look_time_between(from, to);
    if (from->span_start_ns == to->span_start_ns && lookout_long_spans_are_rare(lookout))
        return gap_ns - MIN(gap_ns, PUNCTUAL_GAP_NS) / 2;
    return MIN(gap_ns, MAX(seen_ns, PUNCTUAL_GAP_NS)) / 2;
}

static uint64_t reach_within_span(uint64_t room_ns)
{
    return room_ns - MIN(room_ns / 2, SPAN_EDGE_NS);
}

static uint64_t time_before_first(const struct lookout *lookout, const struct open_call *open,
                                  uint64_t seen_ns)
{
    uint64_t gap_ns = look_time_between(&open->before, &open->first);
    uint64_t span_ns = less(open->first.at_ns, open->first.span_start_ns);
    return open->first_span_is_long && open->first.span_start_ns >= open->before.at_ns
               ? reach_within_span(MIN(span_ns, gap_ns))
               : reach_into(lookout, &open->before, &open->first, seen_ns);
}

static uint64_t time_after_last(const struct lookout *lookout, const struct look *after,
                                uint64_t seen_ns)
{
    struct long_span span;
    uint64_t gap_ns = look_time_between(&lookout->last, after);
    return lookout_find_span(lookout, lookout->last.at_ns, &span) && span.end_ns <= after->at_ns
               ? reach_within_span(MIN(span.end_ns - lookout->last.at_ns, gap_ns))
               : reach_into(lookout, &lookout->last, after, seen_ns);
}

/* Looks for the call among the agent's slowest. `is_current` says that none is from before a reset.
 */
static bool find_timed(const struct lookout *lookout, const struct open_call *open,
                       struct snapshot_call *call, bool *is_current)
{
    const struct segment_reader *reader = lookout->reader;
    const struct latencies *latencies =
        peek_at(reader, (uint64_t)peek_node(reader, open->node)->latencies, sizeof *latencies);
    const struct slow_call *slowest =
        latencies ? peek_at(reader, (uint64_t)latencies->slowest, SLOWEST_CALLS * sizeof *slowest)
                  : NULL;
    *is_current = true;
    for (size_t i = 0; slowest && i < SLOWEST_CALLS; i++) {
        struct slow_call timed = slowest[i];
        *is_current &= !timed.node || timed.start_ns >= lookout->since_ns;
        if (timed.node == open->node && timed.start_ns <= open->first.at_ns &&
            timed.end_ns >= open->first.at_ns && timed.inclusive_ns < INT64_MAX >> 10) {
            *call = snapshot_call_of(&timed, reader->address);
            return true;
        }
    }
    return false;
}

static void free_function(void *item)
{
    struct function_calls *function = item;
    profile_histogram_clear(&function->inclusive);
    profile_histogram_clear(&function->exclusive);
    g_array_unref(function->slowest);
    g_free(function);
}

static struct function_calls *calls_of(GHashTable *functions, uint32_t id)
{
    struct function_calls *function = g_hash_table_lookup(functions, GUINT_TO_POINTER(id));
    if (!function) {
        function = g_new0(struct function_calls, 1);
        function->slowest = snapshot_calls_new();
        g_hash_table_insert(functions, GUINT_TO_POINTER(id), function);
    }
    return function;
}

/* The place that a call would have among the slowest. */
static guint rank_of(const GArray *slowest, int64_t wall_ns)
{
    guint rank = slowest->len;
    while (rank && g_array_index(slowest, struct snapshot_call, rank - 1).wall_ns < wall_ns)
        rank--;
    return rank;
}

static struct snapshot_call call_from_looks(const struct lookout *lookout,
                                            const struct open_call *open, const struct look *after)
{
    const struct look *last = &lookout->last;
    uint64_t seen_ns = look_time_between(&open->first, last);
    uint64_t before_ns = time_before_first(lookout, open, seen_ns);
    uint64_t after_ns = time_after_last(lookout, after, seen_ns);
    return (struct snapshot_call){
        lookout->reader->address + open->node, open->first.at_ns - before_ns,
        last->at_ns + after_ns, (int64_t)(before_ns + seen_ns + after_ns),
        .off_cpu_ns = (int64_t)less(last->off_cpu_ns, open->first.off_cpu_ns)};
}

/* Enters an untimed call in `functions`. Returns true if the call may be among the slowest. */
static bool end_call(const struct lookout *lookout, const struct open_call *open,
                     const struct look *after, GHashTable *functions, struct ended_call *ended)
{
    struct snapshot_call *call = &ended->call;
    *ended = (struct ended_call){call_from_looks(lookout, open, after),
                                 peek_node(lookout->reader, open->node)->function,
                                 lookout->last.span_start_ns};
    bool is_current, is_timed = find_timed(lookout, open, call, &is_current);
    if (open->timing == TIMING_PARTIAL || (!is_timed && call->wall_ns < LONG_CALL_NS))
        return false;
    struct function_calls *function = calls_of(functions, ended->function);
    if (!is_timed && open->timing == TIMING_UNTIMED) {
        histograms_add_value(&function->inclusive, call->wall_ns, 1);
        int64_t exclusive_ns =
            (int64_t)((double)call->wall_ns * call_parts_share(open->parts, open->node));
        if (exclusive_ns >= LONG_CALL_NS)
            histograms_add_value(&function->exclusive, exclusive_ns, 1);
    } else if (!is_timed && is_current && !after->is_end) {
        return false; /* The agent has passed it over. */
    }
    if (rank_of(function->slowest, call->wall_ns) >= SLOWEST_CALLS)
        return false;
    call->stopped_ns = (int64_t)less(lookout->last.stopped_ns, open->first.stopped_ns);
    call->parts = call_parts_summarize(open->parts, lookout->reader, open->node);
    call_waits_summarize(open->waits, lookout->reader, call);
    return true;
}

/* The agent reads the CPU clock at the end of a span, which may be after the end of the call. */
static void settle(const struct lookout *lookout, struct ended_call ended, GHashTable *functions)
{
    struct snapshot_call *call = &ended.call;
    struct long_span span;
    if (!call->is_timed && lookout_find_span(lookout, ended.last_span_ns, &span)) {
        uint64_t shared_ns =
            less(MIN(span.end_ns, call->end_ns), MAX(span.start_ns, call->start_ns));
        /* Where long spans are rare, what lies outside the call is long only by waiting. */
        uint64_t span_ns = span.end_ns - span.start_ns;
        call->off_cpu_ns +=
            (int64_t)(lookout_long_spans_are_rare(lookout)
                          ? (double)less(MIN(span.off_cpu_ns, span_ns), span_ns - shared_ns)
                          : (double)MIN(span.off_cpu_ns, span_ns) * (double)shared_ns /
                                (double)span_ns);
    } else if (!call->is_timed && ended.last_span_ns == lookout->thread->span_start_ns) {
        call->off_cpu_ns = PROFILE_UNKNOWN;
    }
    /* Waits are timed by the agent, and the call's edges only by looks. */
    if (!call->is_timed && call->off_cpu_ns >= 0)
        call->off_cpu_ns =
            MAX(call->off_cpu_ns, (int64_t)MIN(call->waited_ns, (uint64_t)call->wall_ns));
    GArray *slowest = calls_of(functions, ended.function)->slowest;
    g_array_insert_val(slowest, rank_of(slowest, call->wall_ns), *call);
    g_array_set_size(slowest, MIN(slowest->len, SLOWEST_CALLS));
}

static struct snapshot_call share(struct snapshot_call call)
{
    g_array_ref(call.parts);
    if (call.waits)
        g_array_ref(call.waits);
    return call;
}

static void add_function(void *id, void *item, void *self)
{
    const struct function_calls *from = item;
    struct thread_snapshot *snapshot = self;
    uint32_t entry = pair_index_find(snapshot->entries_by_id, GPOINTER_TO_UINT(id), 0);
    if (entry == PROFILE_NONE)
        return;
    struct snapshot_function *function = snapshot_function_at(snapshot, entry);
    profile_histogram_add(&function->long_inclusive, &from->inclusive);
    profile_histogram_add(&function->long_exclusive, &from->exclusive);
    for (guint i = 0; i < from->slowest->len; i++) {
        struct snapshot_call call = share(g_array_index(from->slowest, struct snapshot_call, i));
        g_array_append_val(snapshot->slow_calls, call);
    }
}

void ended_calls_add(struct ended_calls *calls, const struct open_call *open,
                     const struct look *after)
{
    struct ended_call ended;
    if (end_call(calls->lookout, open, after, calls->functions, &ended))
        g_array_append_val(calls->unsettled, ended);
}

void ended_calls_settle(struct ended_calls *calls, const struct look *now)
{
    guint count = 0;
    while (count < calls->unsettled->len &&
           (unsettled_at(calls, count)->last_span_ns != now->span_start_ns ||
            calls->unsettled->len - count >= MAX_UNSETTLED))
        settle(calls->lookout, *unsettled_at(calls, count++), calls->functions);
    if (count)
        g_array_remove_range(calls->unsettled, 0, count);
}

void ended_calls_read(const struct ended_calls *calls, struct thread_snapshot *snapshot)
{
    g_autoptr(GHashTable) latest = g_hash_table_new_full(NULL, NULL, NULL, free_function);
    for (guint i = 0; i < calls->unsettled->len; i++) {
        struct ended_call ended = *unsettled_at(calls, i);
        ended.call = share(ended.call);
        settle(calls->lookout, ended, latest);
    }
    g_hash_table_foreach(calls->functions, add_function, snapshot);
    g_hash_table_foreach(latest, add_function, snapshot);
}

struct ended_calls *ended_calls_new(const struct lookout *lookout)
{
    struct ended_calls *calls = g_new(struct ended_calls, 1);
    *calls = (struct ended_calls){lookout, g_array_new(FALSE, FALSE, sizeof(struct ended_call)),
                                  g_hash_table_new_full(NULL, NULL, NULL, free_function)};
    return calls;
}

void ended_calls_free(struct ended_calls *calls)
{
    for (guint i = 0; i < calls->unsettled->len; i++)
        snapshot_call_clear(&unsettled_at(calls, i)->call);
    g_array_unref(calls->unsettled);
    g_hash_table_unref(calls->functions);
    g_free(calls);
}
