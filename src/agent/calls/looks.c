#include "agent/calls/looks.h"

#include "agent/calls/memory.h"
#include "agent/calls/rows.h"

enum {
    LOOK_GAP_NS = LONG_CALL_NS / 3,
    /* A call is found by two looks. */
    NEEDED_POLLS = 2
};

bool looks_are_missing(struct thread *thread, uint64_t start_ns)
{
    uint64_t now = thread->span_start_ns;
    /* Until it has an edge, nearly all of a thread's calls are timed. */
    if (now < thread->next_look_ns || !thread->newest_edges)
        return false;
    thread->next_look_ns = now + LOOK_GAP_NS;
    uint32_t heartbeat = __atomic_load_n(&agent.segment->heartbeat, __ATOMIC_RELAXED);
    uint64_t polled_ns = __atomic_load_n(&agent.segment->recorder_now_ns, __ATOMIC_RELAXED);
    uint32_t polls = heartbeat - thread->heartbeat_seen;
    thread->heartbeat_seen = heartbeat;
    return (now > polled_ns + LONG_CALL_NS ||
            (now - start_ns >= LONG_CALL_NS && polls < NEEDED_POLLS)) &&
           thread->state == THREAD_RUNNING && !agent_finished();
}

/* A stub counts on the edge from the caller's row. */
static uint32_t count_of(const struct node *node)
{
    uint64_t count = node->timed_calls + node->untimed_calls + node->resumes;
    struct edge *row = ((const struct node *)agent_at(node->parent))->row;
    const struct edge *edge =
        row && node->flags & NODE_UNTIMED ? row_find(row, node->function) : NULL;
    return (uint32_t)count +
           (edge ? (uint32_t)(row_details(row, edge)->granted - edge->credit) : 0);
}

/* A pair's parent is only one of its callers. */
static uint32_t nearest_true_node(const struct thread *thread, const struct frame *frame)
{
    while (frame > thread->frames && frame_node(frame)->flags & NODE_PAIR)
        frame--;
    return agent_offset(frame_node(frame));
}

/* No timed call has begun or ended within the span, and no call at all within a system call. */
static const struct frame *steady_frame(const struct thread *thread)
{
    const struct frame *frame = thread->top;
    if (thread_is_in_open_wait(thread, frame))
        return frame;
    while (frame > thread->frames && !(frame_flags(frame) & FRAME_TIMED))
        frame--;
    return frame;
}

/* Looks for a node's timed frame from `*from` down, and leaves that at the frame if there is one.
 */
static uint32_t timing_flags(const struct thread *thread, const struct frame **from, uint32_t node)
{
    for (const struct frame *frame = *from; frame > thread->frames; frame--) {
        if (agent_offset(frame_node(frame)) == node) {
            *from = frame;
            return frame_flags(frame) & (FRAME_TIMED | FRAME_PARTIAL);
        }
    }
    return 0;
}

static uint64_t append(struct look_log *log, uint64_t at, const void *item, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof *log->words)
        memcpy(&log->words[at++ % LOOK_LOG_WORDS], (const char *)item + done, sizeof *log->words);
    return at;
}

void looks_log(struct thread *thread, uint64_t start_ns, uint64_t off_cpu_ns)
{
    if (!thread->look_log)
        publish(thread->look_log, memory_take(thread, sizeof *thread->look_log));
    struct look_log *log = thread->look_log;
    if (!log || thread->top - thread->frames > MAX_LOOK_STEPS)
        return;
    struct logged_look look = {start_ns,
                               thread->span_start_ns,
                               thread->own_work_ns + (thread->cost >> COST_SHIFT),
                               thread->process->world_stopped_ns,
                               thread->off_cpu_ns,
                               off_cpu_ns,
                               nearest_true_node(thread, thread->top),
                               nearest_true_node(thread, steady_frame(thread))};
    uint64_t at = append(log, log->written, &look, sizeof look), steps = 0;
    const struct frame *frame = thread->top;
    for (const struct node *node = agent_at(look.top); node->parent;
         node = agent_at(node->parent)) {
        uint32_t offset = agent_offset(node);
        if (++steps > MAX_LOOK_STEPS)
            return;
        if (node->flags & NODE_RECURSIVE)
            continue;
        struct look_step step = {offset | timing_flags(thread, &frame, offset), count_of(node)};
        at = append(log, at, &step, sizeof step);
    }
    uint64_t words = at + 1 - log->written;
    publish(log->written, append(log, at, &words, sizeof words));
}
