/*
 * Most calls of a hot function are only counted, so a rare slow one would be in no histogram. But a
 * node that is on the thread's path at two looks, and whose count has stood still between them, was
 * one call all that time. That costs the program nothing for each call.
 *
 *     looks       |     |     |     |     |
 *                 before first       last  after
 *     the call       [=================]
 *     long span     (-------------------)
 *
 * The call began between `before` and `first`, and ended between `last` and `after`. A slow call
 * often holds no timed event, while the quick ones around it hold many. The agent's list of long
 * spans then puts each end within some microseconds; otherwise it is taken to lie midway.
 *
 * Timed calls are followed too, for where their time went. Their length is the agent's.
 *
 * The calls that are followed are those of nodes that can be open only once: not the inner calls of
 * a recursion, and not pairs.
 */
#include "sample/long_calls.h"

#include "estimate/histograms.h"
#include "process/clock.h"
#include "sample/call_parts.h"
#include "sample/call_waits.h"
#include "sample/peek.h"

enum {
    MAX_DEPTH = 4096,
    MAX_UNSETTLED = 256,
    /* Looks that are further apart than this have come late. */
    PUNCTUAL_GAP_NS = LONG_CALL_NS,
    /* The quick calls at the edge of a long span last at most about this. */
    SPAN_EDGE_NS = 50000,
    /* Long spans are rare in a thread if at most one in this many that looks have met is long. */
    RARE_SPANS = 4
};

/* The thread's clocks at one moment. */
struct look {
    uint64_t at_ns;
    uint64_t left_out_ns; /* calltime's time so far, and `stopped_ns` */
    uint64_t stopped_ns, off_cpu_ns;
    uint64_t span_start_ns;
    bool is_end; /* it is no look, but the end of what is measured */
};

enum timing {
    TIMING_UNKNOWN,
    TIMING_TIMED,
    TIMING_UNTIMED,
    TIMING_PARTIAL /* it has no latency */
};

typedef struct open_call {
    uint32_t node;
    enum timing timing; /* found out at the second look */
    uint64_t count;
    struct look before, first;
    bool first_span_is_long;
    GHashTable *parts; /* but for those of the open calls above it; NULL until the second look */
    GHashTable *waits; /* likewise, and NULL if there are none */
} open_call_t;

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

struct long_calls {
    const struct segment_reader *reader;
    const struct thread *thread;
    const struct process *process;
    const struct clock_scale *clock;

    uint64_t since_ns;
    struct look last;
    uint32_t last_top;    /* the node on top at the last look */
    uint64_t last_gap_ns; /* the time before that look */
    uint64_t waits_seen;
    uint64_t spans_seen, long_spans_seen;
    GArray *open;          /* struct open_call, outermost first */
    GArray *unsettled;     /* struct ended_call */
    GHashTable *functions; /* the agent's number -> struct function_calls */
};

#define open_at(calls, i) (&g_array_index((calls)->open, struct open_call, i))

/* The agent lists a long span, then begins the next, and then adds to its time off the processor.
 * These are read in the opposite order, and the list says what that time was as the span began. */
static struct look look_at_clocks(const struct long_calls *calls, uint64_t now)
{
    const struct thread *thread = calls->thread;
    uint64_t stopped_ns = calls->process ? calls->process->world_stopped_ns : 0;
    uint64_t off_cpu_ns = segment_load(thread->off_cpu_ns);
    uint64_t span_start_ns = segment_load(thread->span_start_ns);
    struct long_span newest =
        thread->long_spans[(segment_load(thread->long_span_count) - 1) % LONG_SPANS];
    return (struct look){
        now,           thread->own_work_ns + (thread->cost >> COST_SHIFT) + stopped_ns,
        stopped_ns,    newest.end_ns == span_start_ns ? newest.total_off_cpu_ns : off_cpu_ns,
        span_start_ns, false};
}

static uint64_t time_between(const struct look *from, const struct look *to)
{
    return less(less(to->at_ns, from->at_ns), less(to->left_out_ns, from->left_out_ns));
}

/* How often a node has been entered. A stub counts on the edge from the caller's row. */
static uint64_t count_of(const struct segment_reader *reader, const struct node *node)
{
    uint64_t count = node->timed_calls + node->untimed_calls + node->resumes;
    const struct node *parent = node->flags & NODE_UNTIMED ? peek_node(reader, node->parent) : NULL;
    uint32_t column = edge_column(node->function);
    const struct edge *row =
        parent ? peek_at(reader, (uint64_t)parent->row, (column + 1) * sizeof *row) : NULL;
    const struct edge_details *details =
        row && row[column].function == node->function
            ? peek_at(reader, (uint64_t)row->details + column * sizeof *details, sizeof *details)
            : NULL;
    return details ? count + (uint64_t)((int64_t)details->granted - row[column].credit) : count;
}

static const struct frame *frame_at(const struct long_calls *calls, uint64_t address)
{
    return address >= (uint64_t)calls->thread->frames
               ? peek_at(calls->reader, address, sizeof(struct frame))
               : NULL;
}

/* The innermost node that is no pair, since a pair's parent is only one of its callers; or 0. */
static uint32_t top_node(const struct long_calls *calls)
{
    uint64_t top = (uint64_t)segment_load(calls->thread->top);
    const struct frame *frame;
    for (int i = 0; i < MAX_DEPTH && (frame = frame_at(calls, top - i * sizeof *frame)); i++) {
        uint32_t offset = (uint32_t)(peek_node_of(calls->reader, frame) - calls->reader->address);
        const struct node *node = peek_node(calls->reader, offset);
        if (!node || !(node->flags & NODE_PAIR))
            return node ? offset : 0;
    }
    return 0;
}

static enum timing timing_of(const struct long_calls *calls, uint32_t node)
{
    uint64_t top = (uint64_t)segment_load(calls->thread->top);
    const struct frame *frame;
    for (uint64_t at = (uint64_t)calls->thread->frames, left = MAX_DEPTH;
         left && at <= top && (frame = frame_at(calls, at)); at += sizeof *frame, left--)
        if (frame_flags(frame) & FRAME_TIMED && frame->node == node)
            return frame->flags & FRAME_PARTIAL ? TIMING_PARTIAL : TIMING_TIMED;
    const struct node *peeked = peek_node(calls->reader, node);
    return peeked->flags & NODE_UNTIMED ? TIMING_UNTIMED : TIMING_TIMED;
}

/* The long span that holds a moment, if the agent still has it. */
static bool find_span(const struct long_calls *calls, uint64_t at_ns, struct long_span *span)
{
    uint64_t count = segment_load(calls->thread->long_span_count);
    for (uint64_t age = 1; age <= MIN(count, LONG_SPANS); age++) {
        *span = calls->thread->long_spans[(count - age) % LONG_SPANS];
        if (span->start_ns <= at_ns)
            return at_ns < span->end_ns;
    }
    return false;
}

/* How far a call reaches into a gap between looks of which nothing else is known. */
static uint64_t reach_into(uint64_t gap_ns, uint64_t seen_ns)
{
    return MIN(gap_ns, MAX(seen_ns, PUNCTUAL_GAP_NS)) / 2;
}

static uint64_t reach_within_span(uint64_t room_ns)
{
    return room_ns - MIN(room_ns / 2, SPAN_EDGE_NS);
}

static uint64_t time_before_first(const struct open_call *open, uint64_t seen_ns)
{
    uint64_t gap_ns = time_between(&open->before, &open->first);
    uint64_t span_ns = less(open->first.at_ns, open->first.span_start_ns);
    return open->first_span_is_long && open->first.span_start_ns > open->before.at_ns
               ? reach_within_span(MIN(span_ns, gap_ns))
               : reach_into(gap_ns, seen_ns);
}

static uint64_t time_after_last(const struct long_calls *calls, const struct look *after,
                                uint64_t seen_ns)
{
    struct long_span span;
    uint64_t gap_ns = time_between(&calls->last, after);
    return find_span(calls, calls->last.at_ns, &span) && span.end_ns < after->at_ns
               ? reach_within_span(MIN(span.end_ns - calls->last.at_ns, gap_ns))
               : reach_into(gap_ns, seen_ns);
}

static bool long_spans_are_rare(const struct long_calls *calls)
{
    return calls->long_spans_seen * RARE_SPANS < calls->spans_seen;
}

/*
 * When looks come late, a long call may get only one. It is believed if that look fell well inside
 * a long span of a thread that seldom has one.
 */
static bool fills_rare_span(const struct long_calls *calls, const struct open_call *open,
                            const struct look *after)
{
    struct long_span span;
    uint64_t at_ns = open->first.at_ns;
    return after->at_ns - open->before.at_ns > 2 * PUNCTUAL_GAP_NS && long_spans_are_rare(calls) &&
           find_span(calls, at_ns, &span) && span.start_ns > open->before.at_ns &&
           span.end_ns < after->at_ns && at_ns - span.start_ns > LONG_SPAN_NS &&
           span.end_ns - at_ns > LONG_SPAN_NS;
}

/* Looks for the call among the agent's slowest. `is_current` says that none is from before a reset.
 */
static bool find_timed(const struct long_calls *calls, const struct open_call *open,
                       struct snapshot_call *call, bool *is_current)
{
    const struct segment_reader *reader = calls->reader;
    const struct latencies *latencies =
        peek_at(reader, (uint64_t)peek_node(reader, open->node)->latencies, sizeof *latencies);
    const struct slow_call *slowest =
        latencies ? peek_at(reader, (uint64_t)latencies->slowest, SLOWEST_CALLS * sizeof *slowest)
                  : NULL;
    *is_current = true;
    for (size_t i = 0; slowest && i < SLOWEST_CALLS; i++) {
        struct slow_call timed = slowest[i];
        *is_current &= !timed.node || timed.start_ns >= calls->since_ns;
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
    histograms_clear(&function->inclusive);
    histograms_clear(&function->exclusive);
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

static struct snapshot_call call_from_looks(const struct long_calls *calls,
                                            const struct open_call *open, const struct look *after)
{
    const struct look *last = &calls->last;
    uint64_t seen_ns = time_between(&open->first, last);
    uint64_t before_ns = time_before_first(open, seen_ns);
    uint64_t after_ns = time_after_last(calls, after, seen_ns);
    return (struct snapshot_call){
        calls->reader->address + open->node, open->first.at_ns - before_ns, last->at_ns + after_ns,
        (int64_t)(before_ns + seen_ns + after_ns),
        .off_cpu_ns = (int64_t)less(last->off_cpu_ns, open->first.off_cpu_ns)};
}

/* Enters an untimed call in `functions`. Returns true if the call may be among the slowest. */
static bool end_call(const struct long_calls *calls, const struct open_call *open,
                     const struct look *after, GHashTable *functions, struct ended_call *ended)
{
    struct snapshot_call *call = &ended->call;
    *ended = (struct ended_call){call_from_looks(calls, open, after),
                                 peek_node(calls->reader, open->node)->function,
                                 calls->last.span_start_ns};
    bool is_current, is_timed = find_timed(calls, open, call, &is_current);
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
    call->stopped_ns = (int64_t)less(calls->last.stopped_ns, open->first.stopped_ns);
    call->parts = call_parts_summarize(open->parts, calls->reader, open->node);
    call_waits_summarize(open->waits, calls->reader, call);
    return true;
}

/* The agent reads the CPU clock at the end of a span, which may be after the end of the call. */
static void settle(const struct long_calls *calls, struct ended_call ended, GHashTable *functions)
{
    struct snapshot_call *call = &ended.call;
    struct long_span span;
    if (!call->is_timed && find_span(calls, ended.last_span_ns, &span)) {
        uint64_t shared_ns =
            less(MIN(span.end_ns, call->end_ns), MAX(span.start_ns, call->start_ns));
        /* Where long spans are rare, what lies outside the call is long only by waiting. */
        uint64_t span_ns = span.end_ns - span.start_ns;
        call->off_cpu_ns +=
            (int64_t)(long_spans_are_rare(calls)
                          ? (double)less(MIN(span.off_cpu_ns, span_ns), span_ns - shared_ns)
                          : (double)MIN(span.off_cpu_ns, span_ns) * (double)shared_ns /
                                (double)span_ns);
    } else if (!call->is_timed && ended.last_span_ns == calls->thread->span_start_ns) {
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

static void settle_ended_spans(struct long_calls *calls, const struct look *now)
{
    guint count = 0;
    for (; count < calls->unsettled->len; count++) {
        struct ended_call ended = g_array_index(calls->unsettled, struct ended_call, count);
        if (ended.last_span_ns == now->span_start_ns &&
            calls->unsettled->len - count < MAX_UNSETTLED)
            break;
        settle(calls, ended, calls->functions);
    }
    if (count)
        g_array_remove_range(calls->unsettled, 0, count);
}

/* Gives the last look's time to the innermost call that has had another look too. */
static void weigh_last_look(struct long_calls *calls, guint still_open, const struct look *now)
{
    uint64_t gap_ns = time_between(&calls->last, now);
    guint count = calls->open->len;
    while (count > still_open && !open_at(calls, count - 1)->parts &&
           !fills_rare_span(calls, open_at(calls, count - 1), now))
        count--;
    if (count)
        call_parts_add(&open_at(calls, count - 1)->parts, calls->last_top,
                       (calls->last_gap_ns + gap_ns) / 2 + 1);
    calls->last_gap_ns = gap_ns;
}

/* Whether a wait was in a call's node or below it. */
static bool is_under(const struct long_calls *calls, const struct recent_wait *wait, uint32_t call)
{
    const struct wait_record *record =
        peek_at(calls->reader, calls->reader->address + wait->record, sizeof *record);
    uint32_t at = record ? record->key.node : 0;
    const struct node *node;
    for (int depth = 0; at != call && depth < MAX_DEPTH && (node = peek_node(calls->reader, at));
         depth++)
        at = node->parent;
    return at == call;
}

/* Gives each wait that has ended to the innermost call that it was in. One that came after the last
 * look is taken to be in a call that has ended since, if it was below that call's node. */
static void take_waits(struct long_calls *calls, guint still_open)
{
    struct recent_wait waits[RECENT_WAITS];
    size_t count = call_waits_read(calls->reader, calls->thread, &calls->waits_seen, waits);
    for (const struct recent_wait *wait = waits; wait < waits + count; wait++) {
        guint within = wait->record ? calls->open->len : 0;
        while (within && (wait->end_ns < open_at(calls, within - 1)->before.at_ns ||
                          (within > still_open && wait->end_ns - wait->ns > calls->last.at_ns &&
                           !is_under(calls, wait, open_at(calls, within - 1)->node))))
            within--;
        if (within)
            call_parts_add(&open_at(calls, within - 1)->waits, wait->record,
                           MIN(wait->ns, less(wait->end_ns, calls->since_ns)));
    }
}

static void add_to_caller(struct open_call *caller, const struct open_call *call)
{
    call_parts_add_all(&caller->parts, call->parts);
    call_parts_add_all(&caller->waits, call->waits);
}

static void clear_open_call(struct open_call *open)
{
    g_clear_pointer(&open->parts, g_hash_table_unref);
    g_clear_pointer(&open->waits, g_hash_table_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(open_call_t, clear_open_call)

static void close_calls(struct long_calls *calls, guint still_open, const struct look *now)
{
    for (guint i = calls->open->len; i-- > still_open;) {
        struct open_call *open = open_at(calls, i);
        struct ended_call ended;
        if (open->parts && open->timing == TIMING_UNKNOWN) {
            bool may_be_untimed = peek_node(calls->reader, open->node)->flags & NODE_UNTIMED;
            open->timing = may_be_untimed ? TIMING_UNTIMED : TIMING_TIMED;
            open->first_span_is_long = true;
        }
        if (open->parts && end_call(calls, open, now, calls->functions, &ended))
            g_array_append_val(calls->unsettled, ended);
        if (i)
            add_to_caller(open_at(calls, i - 1), open);
        clear_open_call(open);
    }
    g_array_set_size(calls->open, still_open);
}

/* A node that has been entered since the last look. */
struct entry {
    uint32_t node;
    uint64_t count;
};

/* Walks up from the top to the first call that is still open. Returns how many such calls there
 * are. */
static guint walk_path(const struct long_calls *calls, uint32_t top, struct entry *entries,
                       guint *entry_count)
{
    const struct node *node;
    for (uint32_t at = top, steps = 0;
         steps < MAX_DEPTH && (node = peek_node(calls->reader, at)) && node->parent;
         at = node->parent, steps++) {
        if (node->flags & NODE_RECURSIVE)
            continue;
        uint64_t count = count_of(calls->reader, node);
        guint i = calls->open->len;
        while (i && open_at(calls, i - 1)->node != at)
            i--;
        if (i && open_at(calls, i - 1)->count == count)
            return i;
        entries[(*entry_count)++] = (struct entry){at, count};
    }
    return 0;
}

/* Notes what the second look can tell of the calls that have had one. */
static void confirm(struct long_calls *calls, guint still_open, const struct look *now)
{
    for (guint i = still_open; i-- && open_at(calls, i)->timing == TIMING_UNKNOWN;) {
        struct open_call *open = open_at(calls, i);
        struct long_span span;
        open->timing = timing_of(calls, open->node);
        open->first_span_is_long = now->span_start_ns == open->first.span_start_ns ||
                                   find_span(calls, open->first.at_ns, &span);
    }
}

void long_calls_look(struct long_calls *calls)
{
    struct entry entries[MAX_DEPTH];
    guint entry_count = 0;
    /* This thread may be held up at any point. A call that is still open was so at the earlier
     * moment, and one that is new had begun by the later. */
    struct look now = look_at_clocks(calls, clock_now(calls->clock));
    uint32_t top = top_node(calls);
    if (!top)
        return;
    guint still_open = walk_path(calls, top, entries, &entry_count);
    struct look later = entry_count ? look_at_clocks(calls, clock_now(calls->clock)) : now;

    if (now.span_start_ns != calls->last.span_start_ns) {
        calls->spans_seen++;
        calls->long_spans_seen +=
            less(calls->last.at_ns, calls->last.span_start_ns) > LONG_CALL_NS / 2;
    }
    confirm(calls, still_open, &now);
    weigh_last_look(calls, still_open, &now);
    take_waits(calls, still_open);
    close_calls(calls, still_open, &now);
    settle_ended_spans(calls, &now);
    while (entry_count--) {
        struct open_call open = {entries[entry_count].node, .count = entries[entry_count].count,
                                 .before = calls->last, .first = later};
        g_array_append_val(calls->open, open);
    }
    calls->last = now;
    calls->last_top = top;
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
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(snapshot->functions_by_id, id));
    if (!position)
        return;
    struct snapshot_function *function = snapshot_function_at(snapshot, position - 1);
    profile_histogram_add(&function->long_inclusive, &from->inclusive);
    profile_histogram_add(&function->long_exclusive, &from->exclusive);
    for (guint i = 0; i < from->slowest->len; i++) {
        struct snapshot_call call = share(g_array_index(from->slowest, struct snapshot_call, i));
        g_array_append_val(snapshot->slow_calls, call);
    }
}

void long_calls_read(struct long_calls *calls, struct thread_snapshot *snapshot, uint64_t end_ns)
{
    g_autoptr(GHashTable) latest = g_hash_table_new_full(NULL, NULL, NULL, free_function);
    g_auto(open_call_t) sum = {0};
    take_waits(calls, calls->open->len);
    call_parts_add(&sum.parts, calls->last_top, calls->last_gap_ns + 1);
    for (guint i = 0; i < calls->unsettled->len; i++) {
        struct ended_call ended = g_array_index(calls->unsettled, struct ended_call, i);
        ended.call = share(ended.call);
        settle(calls, ended, latest);
    }
    bool is_running = calls->thread->state == THREAD_RUNNING;
    struct look end = look_at_clocks(calls, is_running ? end_ns : calls->thread->span_start_ns);
    end.is_end = is_running;
    for (guint i = calls->open->len; i--;) {
        struct open_call open = *open_at(calls, i);
        struct ended_call ended;
        add_to_caller(&sum, &open);
        if (open.timing == TIMING_UNKNOWN)
            continue;
        open.parts = sum.parts;
        open.waits = sum.waits;
        if (end_call(calls, &open, &end, latest, &ended))
            settle(calls, ended, latest);
    }
    g_hash_table_foreach(calls->functions, add_function, snapshot);
    g_hash_table_foreach(latest, add_function, snapshot);
}

struct long_calls *long_calls_new(const struct segment_reader *reader, const struct thread *thread,
                                  const struct process *process, const struct clock_scale *clock)
{
    struct long_calls *calls = g_new(struct long_calls, 1);
    *calls = (struct long_calls){
        reader,
        thread,
        process,
        clock,
        .open = g_array_new(FALSE, FALSE, sizeof(struct open_call)),
        .unsettled = g_array_new(FALSE, FALSE, sizeof(struct ended_call)),
        .functions = g_hash_table_new_full(NULL, NULL, NULL, free_function),
    };
    return calls;
}

void long_calls_reset(struct long_calls *calls)
{
    for (guint i = 0; i < calls->open->len; i++)
        clear_open_call(open_at(calls, i));
    for (guint i = 0; i < calls->unsettled->len; i++)
        snapshot_call_clear(&g_array_index(calls->unsettled, struct ended_call, i).call);
    g_array_set_size(calls->open, 0);
    g_array_set_size(calls->unsettled, 0);
    g_hash_table_remove_all(calls->functions);
    calls->last = look_at_clocks(calls, clock_now(calls->clock));
    calls->since_ns = calls->last_top ? calls->last.at_ns : 0;
}

void long_calls_free(struct long_calls *calls)
{
    long_calls_reset(calls);
    g_array_unref(calls->open);
    g_array_unref(calls->unsettled);
    g_hash_table_unref(calls->functions);
    g_free(calls);
}
