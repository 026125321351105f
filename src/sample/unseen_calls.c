#include "sample/unseen_calls.h"

#include "estimate/histograms.h"

enum {
    /* The two sources are drained within milliseconds of each other, and these last far longer. */
    MAX_SAMPLES = 1024,
    MAX_SPANS = 256,
    /* A sample so near to an end of the call may be of the quick calls beside it. */
    MARGIN_NS = 50000
};

struct placed_sample {
    uint64_t at_ns;
    uint32_t function;
};

/* The spans under one node whose samples were in one function. */
struct finding {
    uint64_t base;
    uint32_t function;
    struct profile_histogram lengths;
    GArray *longest; /* struct unseen_span, longest first */
};

struct unseen_calls {
    GArray *samples; /* struct placed_sample */
    GArray *spans;   /* struct unseen_span, oldest first, whose samples may be yet to come */
    GArray *findings;
};

#define sample_at(unseen, i)  (&g_array_index((unseen)->samples, struct placed_sample, i))
#define finding_at(unseen, i) (&g_array_index((unseen)->findings, struct finding, i))
#define span_at(spans, i)     (&g_array_index(spans, struct unseen_span, i))

static void clear_finding(void *item)
{
    struct finding *finding = item;
    profile_histogram_clear(&finding->lengths);
    g_array_unref(finding->longest);
}

struct unseen_calls *unseen_calls_new(void)
{
    struct unseen_calls *unseen = g_new(struct unseen_calls, 1);
    *unseen = (struct unseen_calls){g_array_new(FALSE, FALSE, sizeof(struct placed_sample)),
                                    g_array_new(FALSE, FALSE, sizeof(struct unseen_span)),
                                    g_array_new(FALSE, FALSE, sizeof(struct finding))};
    g_array_set_clear_func(unseen->findings, clear_finding);
    return unseen;
}

void unseen_calls_free(struct unseen_calls *unseen)
{
    g_array_unref(unseen->samples);
    g_array_unref(unseen->spans);
    g_array_unref(unseen->findings);
    g_free(unseen);
}

static bool is_inside(const struct placed_sample *sample, const struct unseen_span *span)
{
    return sample->at_ns > span->start_ns + MARGIN_NS && sample->at_ns + MARGIN_NS < span->end_ns;
}

/* The function with more than two thirds of a span's samples, by Boyer and Moore's vote; or none.
 */
static uint32_t function_of(const struct unseen_calls *unseen, const struct unseen_span *span)
{
    uint32_t leader = PROFILE_NONE, lead = 0, all = 0, votes = 0;
    for (guint i = 0; i < unseen->samples->len; i++) {
        if (!is_inside(sample_at(unseen, i), span))
            continue;
        leader = lead ? leader : sample_at(unseen, i)->function;
        lead = sample_at(unseen, i)->function == leader ? lead + 1 : lead - 1;
        all++;
    }
    for (guint i = 0; i < unseen->samples->len; i++)
        votes += is_inside(sample_at(unseen, i), span) && sample_at(unseen, i)->function == leader;
    return 3 * votes > 2 * all ? leader : PROFILE_NONE;
}

static int64_t length_of(const struct unseen_span *span)
{
    return (int64_t)(span->end_ns - span->start_ns);
}

static void add_finding(struct unseen_calls *unseen, struct unseen_span span, uint32_t function)
{
    guint i = 0, rank = 0;
    while (i < unseen->findings->len && (finding_at(unseen, i)->base != span.base ||
                                         finding_at(unseen, i)->function != function))
        i++;
    if (i == unseen->findings->len) {
        struct finding added = {span.base, function,
                                .longest = g_array_new(FALSE, FALSE, sizeof span)};
        g_array_append_val(unseen->findings, added);
    }
    struct finding *finding = finding_at(unseen, i);
    histograms_add_value(&finding->lengths, length_of(&span), 1);
    while (rank < finding->longest->len &&
           length_of(span_at(finding->longest, rank)) >= length_of(&span))
        rank++;
    g_array_insert_val(finding->longest, rank, span);
    g_array_set_size(finding->longest, MIN(finding->longest->len, SLOWEST_CALLS));
}

/* Decides on the spans that began before a moment. */
static void decide(struct unseen_calls *unseen, uint64_t before_ns)
{
    guint count = 0;
    for (; count < unseen->spans->len && span_at(unseen->spans, count)->start_ns < before_ns;
         count++) {
        uint32_t function = function_of(unseen, span_at(unseen->spans, count));
        if (function != PROFILE_NONE)
            add_finding(unseen, *span_at(unseen->spans, count), function);
    }
    if (count)
        g_array_remove_range(unseen->spans, 0, count);
}

void unseen_calls_add_span(struct unseen_calls *unseen, struct unseen_span span)
{
    if (unseen->spans->len >= MAX_SPANS)
        decide(unseen, span_at(unseen->spans, MAX_SPANS / 2)->start_ns + 1);
    g_array_append_val(unseen->spans, span);
}

static int earliest_first(const void *a, const void *b)
{
    const struct placed_sample *left = a, *right = b;
    return (left->at_ns > right->at_ns) - (left->at_ns < right->at_ns);
}

void unseen_calls_add_sample(struct unseen_calls *unseen, uint64_t at_ns, uint32_t function)
{
    if (unseen->samples->len >= MAX_SAMPLES) {
        g_array_sort(unseen->samples, earliest_first);
        decide(unseen, sample_at(unseen, MAX_SAMPLES / 2)->at_ns);
        g_array_remove_range(unseen->samples, 0, MAX_SAMPLES / 2);
    }
    g_array_append_vals(unseen->samples, &(struct placed_sample){at_ns, function}, 1);
}

/* Whether untimed calls can lead from `base` down to another node. */
static bool is_untimed_below(const struct thread_snapshot *snapshot,
                             const struct snapshot_node *node, const struct snapshot_node *base)
{
    while (node > base && (node->flags & (NODE_UNTIMED | NODE_PAIR)) == NODE_UNTIMED)
        node = snapshot_node_at(snapshot, node->parent);
    return node == base;
}

/* Of the function's nodes that the span can have reached, the one in which polls found most time.
 */
static const struct snapshot_node *node_of(const struct thread_snapshot *snapshot,
                                           const struct snapshot_node *base, uint32_t function)
{
    const struct snapshot_node *best = NULL;
    for (const struct snapshot_node *node = base;
         node < snapshot_node_at(snapshot, snapshot->nodes->len); node++)
        if (node->entry != PROFILE_NONE &&
            snapshot_function_of(snapshot, node)->function == function &&
            is_untimed_below(snapshot, node, base) &&
            (!best || node->details->polls.ns > best->details->polls.ns))
            best = node;
    return best;
}

static void add_calls(struct thread_snapshot *snapshot, const struct finding *finding,
                      const struct snapshot_node *node, const struct snapshot_node *innermost)
{
    struct snapshot_function *function = snapshot_function_of(snapshot, node);
    profile_histogram_add(&function->long_inclusive, &finding->lengths);
    if (node == innermost)
        profile_histogram_add(&function->long_exclusive, &finding->lengths);
    for (guint i = 0; i < finding->longest->len; i++) {
        const struct unseen_span *span = span_at(finding->longest, i);
        struct call_part part = {innermost->address, (uint64_t)length_of(span)};
        struct snapshot_call call = {
            node->address,
            span->start_ns,
            span->end_ns,
            length_of(span),
            (int64_t)span->off_cpu_ns,
            .parts = g_array_append_val(g_array_new(FALSE, FALSE, sizeof part), part)};
        g_array_append_val(snapshot->slow_calls, call);
    }
}

void unseen_calls_read(struct unseen_calls *unseen, struct thread_snapshot *snapshot)
{
    decide(unseen, UINT64_MAX);
    for (guint i = 0; i < unseen->findings->len; i++) {
        const struct finding *finding = finding_at(unseen, i);
        const struct snapshot_node *base = snapshot_find(snapshot, finding->base);
        const struct snapshot_node *innermost =
            base ? node_of(snapshot, base, finding->function) : NULL;
        for (const struct snapshot_node *node = innermost; node && node != base;
             node = snapshot_node_at(snapshot, node->parent))
            if (!(node->flags & NODE_RECURSIVE))
                add_calls(snapshot, finding, node, innermost);
    }
}
