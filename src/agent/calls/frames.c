#include "agent/calls/frames.h"

#include "agent/calls/clock.h"
#include "agent/calls/memory.h"

/* The rest of a thread's first block of stacks is the agent's own machine stack. */
enum {
    FIRST_FRAMES = 512
};

bool frames_init(struct thread *thread)
{
    struct frame *end = (struct frame *)memory_take_stacks(&thread->blocks);
    if (!end)
        return false;
    thread->top = thread->frames = end - FIRST_FRAMES;
    thread->limit = end - 1;
    thread->agent_stack = (uint64_t)thread->frames;
    *thread->top = (struct frame){.sp = INT64_MAX};
    frame_set_node(thread->top, thread->root);
    return true;
}

COLD bool frames_grow(struct thread *thread)
{
    uint64_t since = clock_begin_own_work(thread);
    size_t count = (size_t)(thread->top - thread->frames) + 1, bytes = 2 * FRAMES_BOUNDARY;
    while (bytes - FRAMES_BOUNDARY <= count * sizeof(struct frame) * 3 / 2)
        bytes *= 2;
    struct frame *frames = memory_take_block(&thread->blocks, bytes);
    if (frames) {
        memcpy(frames, thread->frames, count * sizeof *frames);
        thread->limit = (struct frame *)(((uintptr_t)frames + bytes) & -FRAMES_BOUNDARY) - 1;
        thread->frames = frames;
        publish(thread->top, frames + count - 1);
    }
    clock_end_own_work(thread, since);
    return frames;
}
