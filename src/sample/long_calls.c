/*
 * Most calls of a hot function are only counted, so a rare slow one would be in no histogram. But a
 * node that is on the thread's path at two looks, and whose count has stood still between them, was
 * one call all that time. That costs the program nothing for each call.
 *
 * While the recorder gets no processor, the agent takes looks itself, which are read here later. It
 * can do so only at timed events, and a call that holds none is left to unseen_calls.h.
 *
 * Timed calls are followed too, for where their time went. Their length is the agent's.
 *
 * The calls that are followed are those of nodes that can be open only once: not the inner calls of
 * a recursion, and not pairs.
 */
#include "sample/long_calls.h"

#include "process/clock.h"
#include "sample/call_parts.h"
#include "sample/call_waits.h"
#include "sample/ended_calls.h"
#include "sample/look_log.h"
#include "sample/peek.h"
#include "sample/unseen_calls.h"

struct long_calls {
    struct lookout lookout;
    const struct clock_scale *clock;
    uint32_t last_top;    /* the node on top at the last look */
    uint64_t last_gap_ns; /* the time before that look */
    uint64_t earlier_ns;  /* when the look before it was */
    uint64_t waits_seen, log_position;
    GArray *open; /* struct open_call, outermost first */
    struct ended_calls *ended;
    struct unseen_span suspect; /* it ended at the last look, and has no base yet; or zero */
    struct unseen_calls *unseen;
};

#define open_at(calls, i) (&g_array_index((calls)->open, struct open_call, i))

/*
 * When looks come late, a long call may get only one. It is believed if that look fell well inside
 * a long span of a thread that seldom has one.
 */
static bool fills_rare_span(const struct long_calls *calls, const struct open_call *open,
                            const struct look *after)
{
    struct long_span span;
    uint64_t at_ns = open->first.at_ns;
    return after->at_ns - open->before.at_ns > 2 * PUNCTUAL_GAP_NS &&
           lookout_long_spans_are_rare(&calls->lookout) &&
           lookout_find_span(&calls->lookout, at_ns, &span) &&
           span.start_ns >= open->before.at_ns && span.end_ns <= after->at_ns &&
           at_ns - span.start_ns > LONG_SPAN_NS && span.end_ns - at_ns > LONG_SPAN_NS;
}

/* Gives the last look's time to the innermost call that has had another look too. Returns how many
 * of the open calls have. */
static guint weigh_last_look(struct long_calls *calls, guint still_open, const struct look *now)
{
    uint64_t gap_ns = look_time_between(&calls->lookout.last, now);
    guint count = calls->open->len;
    while (count > still_open && !open_at(calls, count - 1)->parts &&
           !fills_rare_span(calls, open_at(calls, count - 1), now))
        count--;
    if (count)
        call_parts_add(&open_at(calls, count - 1)->parts, calls->last_top,
                       (calls->last_gap_ns + gap_ns) / 2 + 1);
    calls->last_gap_ns = gap_ns;
    return count;
}

static uint32_t node_of_wait(const struct long_calls *calls, const struct recent_wait *wait)
{
    const struct wait_record *record = peek_at(
        calls->lookout.reader, calls->lookout.reader->address + wait->record, sizeof *record);
    return record ? record->key.node : 0;
}

/* Gives each wait that has ended to the innermost call that it was in. One that came after the last
 * look is taken to be in a call that has ended since, if it was below that call's node. */
static void take_waits(struct long_calls *calls, guint still_open, uint64_t until_ns)
{
    struct recent_wait waits[RECENT_WAITS];
    size_t count = call_waits_read(calls->lookout.reader, calls->lookout.thread, &calls->waits_seen,
                                   until_ns, waits);
    for (const struct recent_wait *wait = waits; wait < waits + count; wait++) {
        guint within = wait->record ? calls->open->len : 0;
        while (within &&
               (wait->end_ns < open_at(calls, within - 1)->before.at_ns ||
                (within > still_open && wait->end_ns - wait->ns > calls->lookout.last.at_ns &&
                 !lookout_is_under(&calls->lookout, node_of_wait(calls, wait),
                                   open_at(calls, within - 1)->node))))
            within--;
        if (within)
            call_parts_add(&open_at(calls, within - 1)->waits, wait->record,
                           MIN(wait->ns, less(wait->end_ns, calls->lookout.since_ns)));
    }
}

static void add_to_caller(struct open_call *caller, const struct open_call *call)
{
    call_parts_add_all(&caller->parts, call->parts);
    call_parts_add_all(&caller->waits, call->waits);
}

static void clear_open_call(void *item)
{
    struct open_call *open = item;
    g_clear_pointer(&open->parts, g_hash_table_unref);
    g_clear_pointer(&open->waits, g_hash_table_unref);
}

/* For a call whose timed frame was not seen. */
static enum timing likely_timing_of(const struct long_calls *calls, uint32_t node)
{
    return peek_node(calls->lookout.reader, node)->flags & NODE_UNTIMED ? TIMING_UNTIMED
                                                                        : TIMING_TIMED;
}

static void close_calls(struct long_calls *calls, guint still_open, const struct look *now)
{
    for (guint i = calls->open->len; i-- > still_open;) {
        struct open_call *open = open_at(calls, i);
        if (open->parts && open->timing == TIMING_UNKNOWN) {
            open->timing = likely_timing_of(calls, open->node);
            open->first_span_is_long = true;
        }
        if (open->parts)
            ended_calls_add(calls->ended, open, now);
        if (i)
            add_to_caller(open_at(calls, i - 1), open);
    }
    g_array_set_size(calls->open, still_open);
}

/* What one look has found. */
struct sight {
    /* The recorder may be held up at any point. A call that is still open was so at the earlier
     * moment, and one that is new had begun by the later. */
    struct look now, later;
    uint32_t top;
    guint still_open;          /* how many of the open calls are */
    struct look_step *entered; /* the nodes that have been entered since, innermost first */
    guint entered_count;
    const struct look_step *path; /* if the agent has logged it; otherwise NULL */
    size_t path_length;
};

/* Takes the next node on the way up from the top. Returns false at a call that is still open. */
static bool step_up(const struct long_calls *calls, struct sight *sight, struct look_step step)
{
    guint i = calls->open->len;
    while (i && open_at(calls, i - 1)->node != (step.node_and_flags & ~LOOK_STEP_FLAGS))
        i--;
    if (i && open_at(calls, i - 1)->count == step.count)
        sight->still_open = i;
    else
        sight->entered[sight->entered_count++] = step;
    return !sight->still_open;
}

static enum timing logged_timing_of(const struct sight *sight, uint32_t node)
{
    for (const struct look_step *step = sight->path; step < sight->path + sight->path_length;
         step++)
        if ((step->node_and_flags & ~LOOK_STEP_FLAGS) == node && step->node_and_flags & FRAME_TIMED)
            return step->node_and_flags & FRAME_PARTIAL ? TIMING_PARTIAL : TIMING_TIMED;
    return TIMING_UNTIMED;
}

/* Notes what the second look can tell of the calls that have had one. */
static void confirm(struct long_calls *calls, const struct sight *sight)
{
    for (guint i = sight->still_open; i-- && open_at(calls, i)->timing == TIMING_UNKNOWN;) {
        struct open_call *open = open_at(calls, i);
        struct long_span span;
        open->timing = sight->path ? logged_timing_of(sight, open->node)
                                   : lookout_timing_of(&calls->lookout, open->node);
        if (open->timing == TIMING_UNTIMED)
            open->timing = likely_timing_of(calls, open->node);
        open->first_span_is_long = sight->now.span_start_ns == open->first.span_start_ns ||
                                   lookout_find_span(&calls->lookout, open->first.at_ns, &span);
    }
}

/* The calls that were open at the end of a suspect span, and have had two looks, are accounted for.
 */
static void hand_over_suspect(struct long_calls *calls, guint confirmed)
{
    if (calls->suspect.end_ns && confirmed) {
        calls->suspect.base = calls->lookout.reader->address + open_at(calls, confirmed - 1)->node;
        unseen_calls_add_span(calls->unseen, calls->suspect);
    }
    calls->suspect = (struct unseen_span){0};
}

/* Returns whether a call has ended that had two looks. */
static bool follow(struct long_calls *calls, const struct sight *sight)
{
    confirm(calls, sight);
    guint confirmed = weigh_last_look(calls, sight->still_open, &sight->now);
    hand_over_suspect(calls, confirmed);
    take_waits(calls, sight->still_open, sight->path ? sight->now.at_ns : UINT64_MAX);
    close_calls(calls, sight->still_open, &sight->now);
    ended_calls_settle(calls->ended, &sight->now);
    for (guint i = sight->entered_count; i--;) {
        struct look_step step = sight->entered[i];
        struct open_call open = {step.node_and_flags & ~LOOK_STEP_FLAGS, .count = step.count,
                                 .before = calls->lookout.last, .first = sight->later};
        g_array_append_val(calls->open, open);
    }
    calls->earlier_ns = calls->lookout.last.at_ns;
    calls->lookout.last = sight->now;
    calls->last_top = sight->top;
    return confirmed > sight->still_open;
}

/* Follows a path that the agent has logged, from `sight->top` up. */
static void walk_logged_path(const struct long_calls *calls, struct sight *sight)
{
    bool is_reached = false;
    for (size_t i = 0; i < sight->path_length; i++) {
        uint32_t node = sight->path[i].node_and_flags & ~LOOK_STEP_FLAGS;
        is_reached = is_reached || lookout_is_under(&calls->lookout, sight->top, node);
        if (is_reached && peek_node(calls->lookout.reader, node) &&
            !step_up(calls, sight, sight->path[i]))
            return;
    }
}

/* A long span's look also tells of its start, for the calls that were open all through it. */
static void follow_span_start(struct long_calls *calls, const struct logged_look *logged,
                              struct sight sight)
{
    sight.now.at_ns = sight.now.span_start_ns = logged->span_start_ns;
    sight.now.off_cpu_ns = less(logged->off_cpu_ns, logged->span_off_cpu_ns);
    sight.now.left_out_ns =
        less(sight.now.left_out_ns, less(sight.now.stopped_ns, calls->lookout.last.stopped_ns));
    sight.now.stopped_ns = calls->lookout.last.stopped_ns;
    sight.later = sight.now;
    sight.top = logged->steady_top;
    walk_logged_path(calls, &sight);
    /* What was open above them is not known, unless they are new. */
    if (sight.entered_count)
        follow(calls, &sight);
}

static void follow_logged_look(void *self, const struct logged_look *logged,
                               const struct look_step *path, size_t length)
{
    struct long_calls *calls = self;
    struct look_step entered[MAX_LOOK_STEPS];
    struct look now = {logged->span_end_ns, logged->left_out_ns + logged->stopped_ns,
                       logged->stopped_ns,  logged->off_cpu_ns,
                       logged->span_end_ns, false};
    struct sight sight = {now, now, logged->top, 0, entered, 0, path, length};
    uint64_t span_ns = less(logged->span_end_ns, logged->span_start_ns);
    if (now.at_ns <= calls->lookout.last.at_ns || now.at_ns > clock_now(calls->clock))
        return;
    if (span_ns >= LONG_SPAN_NS && logged->span_start_ns > calls->lookout.last.at_ns)
        follow_span_start(calls, logged, sight);

    calls->lookout.spans_seen++;
    calls->lookout.long_spans_seen += span_ns >= LONG_CALL_NS;
    bool is_suspect = less(span_ns, logged->span_off_cpu_ns) >= LONG_CALL_NS + 2 * SPAN_EDGE_NS &&
                      calls->earlier_ns <= logged->span_start_ns &&
                      lookout_long_spans_are_rare(&calls->lookout);
    walk_logged_path(calls, &sight);
    if (!follow(calls, &sight) && is_suspect)
        calls->suspect =
            (struct unseen_span){0, logged->span_start_ns + SPAN_EDGE_NS,
                                 logged->span_end_ns - SPAN_EDGE_NS, logged->span_off_cpu_ns};
}

static void read_agents_looks(struct long_calls *calls)
{
    look_log_read(calls->lookout.reader, calls->lookout.thread, &calls->log_position,
                  follow_logged_look, calls);
}

void long_calls_look(struct long_calls *calls)
{
    struct look_step entered[LOOKOUT_MAX_DEPTH];
    read_agents_looks(calls);
    struct sight sight = {lookout_read_clocks(&calls->lookout, clock_now(calls->clock)),
                          .entered = entered};
    if (!(sight.top = lookout_top_node(&calls->lookout)))
        return;
    const struct node *node;
    for (uint32_t at = sight.top, steps = 0;
         steps < LOOKOUT_MAX_DEPTH && (node = peek_node(calls->lookout.reader, at)) && node->parent;
         at = node->parent, steps++)
        if (!(node->flags & NODE_RECURSIVE) &&
            !step_up(calls, &sight,
                     (struct look_step){at, lookout_count_of(&calls->lookout, node)}))
            break;
    sight.later = sight.entered_count
                      ? lookout_read_clocks(&calls->lookout, clock_now(calls->clock))
                      : sight.now;

    if (sight.now.span_start_ns != calls->lookout.last.span_start_ns) {
        calls->lookout.spans_seen++;
        calls->lookout.long_spans_seen +=
            less(calls->lookout.last.at_ns, calls->lookout.last.span_start_ns) > LONG_CALL_NS / 2;
    }
    follow(calls, &sight);
}

void long_calls_add_sample(struct long_calls *calls, uint64_t monotonic_ns, uint32_t function)
{
    /* The two clocks drift apart. */
    uint64_t age_ns = less((uint64_t)g_get_monotonic_time() * 1000, monotonic_ns);
    unseen_calls_add_sample(calls->unseen, less(clock_now(calls->clock), age_ns), function);
}

void long_calls_read(struct long_calls *calls, struct thread_snapshot *snapshot, uint64_t end_ns)
{
    const struct thread *thread = calls->lookout.thread;
    read_agents_looks(calls);
    take_waits(calls, calls->open->len, UINT64_MAX);
    bool is_running = thread->state == THREAD_RUNNING;
    struct look end =
        lookout_read_clocks(&calls->lookout, is_running ? end_ns : thread->span_start_ns);
    end.is_end = is_running;

    struct ended_calls *cut_short = ended_calls_new(&calls->lookout);
    struct open_call sum = {0};
    call_parts_add(&sum.parts, calls->last_top, calls->last_gap_ns + 1);
    for (guint i = calls->open->len; i--;) {
        struct open_call open = *open_at(calls, i);
        add_to_caller(&sum, &open);
        open.parts = sum.parts;
        open.waits = sum.waits;
        if (open.timing != TIMING_UNKNOWN)
            ended_calls_add(cut_short, &open, &end);
    }
    ended_calls_read(calls->ended, snapshot);
    ended_calls_read(cut_short, snapshot);
    unseen_calls_read(calls->unseen, snapshot);
    ended_calls_free(cut_short);
    clear_open_call(&sum);
}

struct long_calls *long_calls_new(const struct segment_reader *reader, const struct thread *thread,
                                  const struct process *process, const struct clock_scale *clock)
{
    struct long_calls *calls = g_new(struct long_calls, 1);
    *calls = (struct long_calls){.lookout = {.reader = reader, thread, process},
                                 clock,
                                 .open = g_array_new(FALSE, FALSE, sizeof(struct open_call)),
                                 .ended = ended_calls_new(&calls->lookout),
                                 .unseen = unseen_calls_new()};
    g_array_set_clear_func(calls->open, clear_open_call);
    return calls;
}

void long_calls_reset(struct long_calls *calls)
{
    struct lookout *lookout = &calls->lookout;
    g_array_set_size(calls->open, 0);
    ended_calls_free(calls->ended);
    unseen_calls_free(calls->unseen);
    calls->ended = ended_calls_new(lookout);
    calls->unseen = unseen_calls_new();
    calls->suspect = (struct unseen_span){0};
    lookout->last = lookout_read_clocks(lookout, clock_now(calls->clock));
    lookout->since_ns = calls->last_top ? lookout->last.at_ns : 0;
}

void long_calls_free(struct long_calls *calls)
{
    g_array_unref(calls->open);
    ended_calls_free(calls->ended);
    unseen_calls_free(calls->unseen);
    g_free(calls);
}
