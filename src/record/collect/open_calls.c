#include "record/collect/open_calls.h"

#include "sample/peek.h"

void open_calls_find(const struct thread_record *thread, uint64_t now_ns, uint64_t min_ns,
                     GArray *calls)
{
    const struct segment_reader *reader = &thread->process->exec->reader;
    const struct thread *shared = thread->shared;
    if (shared->state != THREAD_RUNNING || shared->muted || shared->request.state != REQUEST_IDLE)
        return;
    /* In this order, an event that comes meanwhile makes the calls seem shorter and not longer. */
    uint64_t net_ns = segment_load(shared->elapsed_ns) - (shared->cost >> COST_SHIFT);
    net_ns += now_ns - MIN(now_ns, segment_load(shared->span_start_ns) + shared->stolen_ns);

    const struct frame *frame;
    uint64_t bottom = (uint64_t)shared->frames;
    for (uint64_t depth = 0, at = bottom + sizeof *frame;
         at <= (uint64_t)segment_load(shared->top) && (frame = peek_at(reader, at, sizeof *frame));
         depth++, at += sizeof *frame) {
        struct frame copy = *frame;
        uint64_t start_ns = (uint64_t)copy.start_ns + (uint64_t)copy.carried_ns;
        const struct node *node = peek_node(reader, copy.node);
        if (!node || !(frame_flags(&copy) & FRAME_TIMED) ||
            (int64_t)(net_ns - start_ns) < (int64_t)min_ns)
            return;
        struct client_open_call call = {thread->process->pid,
                                        shared->tid,
                                        node->function,
                                        (uint32_t)depth,
                                        now_ns - (net_ns - start_ns),
                                        (int64_t)start_ns,
                                        (int64_t)(start_ns - shared->off_cpu_ns)};
        /* The frame may have been given to another call while it was read. */
        if (segment_load(frame->start_ns) != copy.start_ns ||
            at > (uint64_t)segment_load(shared->top))
            return;
        if (!(copy.flags & FRAME_ANNOUNCED))
            g_array_append_val(calls, call);
    }
}
