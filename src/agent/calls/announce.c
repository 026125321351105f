#include "agent/calls/announce.h"

/* With an observer every call is timed, so every frame is full. */
static struct node *node_of(const struct frame *frame)
{
    return agent_at(frame->node);
}

/* The observer may wait for its reader, and that time is in no span. */
static void announce(struct thread *thread, const struct frame *frame, enum announcement_kind kind,
                     int64_t wall_ns, int64_t callees_ns)
{
    struct announcement announcement = {
        .kind = kind,
        .function = node_of(frame)->function,
        .depth = (uint32_t)(frame - thread->frames - 1),
        .pid = thread->process->pid,
        .tid = thread->tid,
        .clocks = {thread->span_start_ns - (uint64_t)(thread_net_ns(thread) - wall_ns), wall_ns,
                   wall_ns - (int64_t)thread->off_cpu_ns},
        .callees_ns = callees_ns,
    };
    uint64_t waited_ns = agent.observer->announce(&announcement);
    thread->stolen_ns += waited_ns;
    thread->cpu_read_at_ns += waited_ns;
}

static void announce_up_to(struct thread *thread, struct frame *last)
{
    struct frame *frame = last;
    while (frame > thread->frames && !(frame_flags(frame) & FRAME_ANNOUNCED))
        frame--;
    while (frame++ < last) {
        frame->flags |= FRAME_ANNOUNCED;
        announce(thread, frame, ANNOUNCE_ENTER, frame->start_ns + frame->carried_ns, 0);
    }
}

void announce_open_calls(struct thread *thread)
{
    if (thread->state != THREAD_RUNNING || thread->top == thread->frames)
        return;
    announce_up_to(thread, thread->top);
    /* The innermost call may be closing, past the test of its flags. This brings it here. */
    node_of(thread->top)->latencies->slow_ns = 0;
}

void announce_resumed(struct thread *thread)
{
    if (thread->state != THREAD_RUNNING)
        return;
    announce_up_to(thread, thread->top - 1);
    thread->top->flags |= FRAME_ANNOUNCED;
    announce(thread, thread->top, ANNOUNCE_RESUME, thread_net_ns(thread), thread->callees_ns);
}

void announce_end(struct thread *thread, enum announcement_kind kind, struct last_latency latency)
{
    struct frame *frame = thread->top;
    latency.node->latencies->slow_ns = agent.settings.min_call_ns;
    if (latency.inclusive_ns >= agent.settings.min_call_ns)
        announce_up_to(thread, frame);
    if (frame->flags & FRAME_ANNOUNCED)
        announce(thread, frame, kind, thread_net_ns(thread),
                 (int64_t)(latency.inclusive_ns - latency.exclusive_ns));
    frame->flags &= ~FRAME_ANNOUNCED;
}
