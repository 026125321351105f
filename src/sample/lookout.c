#include "sample/lookout.h"

#include <glib.h>

#include "sample/peek.h"

/* Long spans are rare in a thread if at most one in this many that looks have met is long. */
enum {
    RARE_SPANS = 4
};

/* The agent lists a long span, then begins the next, and then adds to its time off the processor.
 * These are read in the opposite order, and the list says what that time was as the span began. */
struct look lookout_read_clocks(const struct lookout *lookout, uint64_t now)
{
    const struct thread *thread = lookout->thread;
    uint64_t stopped_ns = lookout->process ? lookout->process->world_stopped_ns : 0;
    uint64_t off_cpu_ns = segment_load(thread->off_cpu_ns);
    uint64_t span_start_ns = segment_load(thread->span_start_ns);
    struct long_span newest =
        thread->long_spans[(segment_load(thread->long_span_count) - 1) % LONG_SPANS];
    return (struct look){
        now,           thread->own_work_ns + (thread->cost >> COST_SHIFT) + stopped_ns,
        stopped_ns,    newest.end_ns == span_start_ns ? newest.total_off_cpu_ns : off_cpu_ns,
        span_start_ns, false};
}

uint64_t look_time_between(const struct look *from, const struct look *to)
{
    return less(less(to->at_ns, from->at_ns), less(to->left_out_ns, from->left_out_ns));
}

/* A stub counts on the edge from the caller's row. */
uint32_t lookout_count_of(const struct lookout *lookout, const struct node *node)
{
    const struct segment_reader *reader = lookout->reader;
    uint64_t count = node->timed_calls + node->untimed_calls + node->resumes;
    const struct node *parent = node->flags & NODE_UNTIMED ? peek_node(reader, node->parent) : NULL;
    uint32_t column = edge_column(node->function);
    const struct edge *row =
        parent ? peek_at(reader, (uint64_t)parent->row, (column + 1) * sizeof *row) : NULL;
    const struct edge_details *details =
        row && row[column].function == node->function
            ? peek_at(reader, (uint64_t)row->details + column * sizeof *details, sizeof *details)
            : NULL;
    return (uint32_t)count +
           (details ? (uint32_t)details->granted - (uint32_t)row[column].credit : 0);
}

static const struct frame *frame_at(const struct lookout *lookout, uint64_t address)
{
    return address >= (uint64_t)lookout->thread->frames
               ? peek_at(lookout->reader, address, sizeof(struct frame))
               : NULL;
}

uint32_t lookout_top_node(const struct lookout *lookout)
{
    uint64_t top = (uint64_t)segment_load(lookout->thread->top);
    const struct frame *frame;
    for (int i = 0; i < LOOKOUT_MAX_DEPTH && (frame = frame_at(lookout, top - i * sizeof *frame));
         i++) {
        uint32_t offset =
            (uint32_t)(peek_node_of(lookout->reader, frame) - lookout->reader->address);
        const struct node *node = peek_node(lookout->reader, offset);
        if (!node || !(node->flags & NODE_PAIR))
            return node ? offset : 0;
    }
    return 0;
}

enum timing lookout_timing_of(const struct lookout *lookout, uint32_t node)
{
    uint64_t top = (uint64_t)segment_load(lookout->thread->top);
    const struct frame *frame;
    for (uint64_t at = (uint64_t)lookout->thread->frames, left = LOOKOUT_MAX_DEPTH;
         left && at <= top && (frame = frame_at(lookout, at)); at += sizeof *frame, left--)
        if (frame_flags(frame) & FRAME_TIMED && frame->node == node)
            return frame->flags & FRAME_PARTIAL ? TIMING_PARTIAL : TIMING_TIMED;
    return TIMING_UNTIMED;
}

bool lookout_find_span(const struct lookout *lookout, uint64_t at_ns, struct long_span *span)
{
    uint64_t count = segment_load(lookout->thread->long_span_count);
    for (uint64_t age = 1; age <= MIN(count, LONG_SPANS); age++) {
        *span = lookout->thread->long_spans[(count - age) % LONG_SPANS];
        if (span->start_ns <= at_ns)
            return at_ns < span->end_ns;
    }
    return false;
}

bool lookout_long_spans_are_rare(const struct lookout *lookout)
{
    return lookout->long_spans_seen * RARE_SPANS < lookout->spans_seen;
}

bool lookout_is_under(const struct lookout *lookout, uint32_t at, uint32_t other)
{
    const struct node *node;
    for (int depth = 0;
         at != other && depth < LOOKOUT_MAX_DEPTH && (node = peek_node(lookout->reader, at));
         depth++)
        at = node->parent;
    return at == other;
}
