/*
 * A record holds the open calls of the one machine stack that is running. When the program moves to
 * another, they are lifted off and parked, so they gather no time; whichever thread resumes that
 * stack opens them again in its own tree, under <Total>.
 *
 * Telling a switch from a longjmp takes judgement. A wrong guess misplaces some calls in the tree
 * until their callers return; counts never depend on it.
 */
#include "agent/calls/stacks.h"

#include "agent/calls/calls.h"
#include "agent/calls/parking.h"
#include "agent/calls/suspensions.h"

/* Untimed tail calls that are remembered for each frame. */
enum {
    MAX_FRAMELESS = 4
};

/* A jump this far above the outermost measured call is taken to stay on the same stack. */
enum {
    SAME_STACK_BYTES = 1 << 20
};

static bool on_signal_stack(const struct thread *thread, uint64_t sp)
{
    return sp - thread->signal_stack < thread->signal_stack_size;
}

/* The signal stack may lie above or below the others, so addresses compare only within one. */
void stacks_unwind(struct thread *thread, uint64_t sp)
{
    bool in_handler = on_signal_stack(thread, sp);
    while (thread->top > thread->frames) {
        uint64_t top = frame_sp(thread->top);
        if (on_signal_stack(thread, top) == in_handler ? top >= sp : in_handler)
            break;
        calls_close_slowly(thread, NULL);
    }
}

/* Lists a frame's function and the tail callers that it took the frame from, innermost first. */
static size_t functions_of_frame(const struct frame *frame, uint32_t functions[MAX_FRAMELESS + 1])
{
    const struct node *node = frame_node(frame), *caller = frame_node(frame - 1);
    size_t count = 0;
    for (; node->parent && count <= MAX_FRAMELESS; node = tree_parent(node)) {
        functions[count++] = node->function;
        if (tree_parent(node)->function == caller->function)
            return count;
    }
    return 1; /* it is a folded node, whose parent is only one of its callers */
}

static size_t count_open_calls(const struct thread *thread)
{
    uint32_t functions[MAX_FRAMELESS + 1];
    size_t count = 0;
    for (const struct frame *frame = thread->top; frame > thread->frames; frame--)
        count += functions_of_frame(frame, functions);
    return count;
}

/* Takes all calls off. Calls are parked innermost first. */
static void park(struct thread *thread, uint64_t key)
{
    if (thread->top == thread->frames)
        return;
    struct parked_stack *stack = parking_new(count_open_calls(thread));
    if (!stack) {
        calls_close_above(thread, thread->frames);
        return;
    }
    stack->key = key;
    stack->innermost_sp = frame_sp(thread->top);
    stack->outermost_sp = frame_sp(thread->frames + 1);
    for (struct lifted_call *call = stack->calls; thread->top > thread->frames; call++) {
        uint32_t functions[MAX_FRAMELESS + 1];
        size_t count = functions_of_frame(thread->top, functions);
        calls_suspend(thread, call);
        for (size_t i = 1; i < count; i++)
            *++call = (struct lifted_call){.function = functions[i], .flags = LIFTED_FRAMELESS};
    }
    stack->parked_at_ns = key ? clock_now() : 0;
    parking_add(stack);
}

static void take_up(struct thread *thread, struct parked_stack *stack)
{
    if (!stack)
        return;
    const struct node *caller = frame_node(thread->top);
    uint64_t now = stack->key ? clock_now() : 0;
    for (size_t i = stack->count; caller && i--;) {
        caller = calls_resume(thread, caller, &stack->calls[i]);
        if (caller && now > stack->parked_at_ns && stack->calls[i].function & FUNCTION_DEFINED)
            suspensions_add(thread, now - stack->parked_at_ns, 1);
    }
    parking_free(stack);
}

void stacks_switch(struct thread *thread, uint64_t from, uint64_t to)
{
    if (from)
        park(thread, from);
    else
        calls_close_above(thread, thread->frames);
    take_up(thread, parking_take(to));
}

void stacks_copy(struct thread *to, const struct thread *from)
{
    const struct node *caller = to->root;
    for (const struct frame *frame = from->frames + 1; frame <= from->top; frame++) {
        uint32_t functions[MAX_FRAMELESS + 1];
        for (size_t count = functions_of_frame(frame, functions); caller && count--;) {
            struct lifted_call call = {
                .function = functions[count],
                .flags = count ? LIFTED_FRAMELESS
                               : (frame_flags(frame) & FRAME_MANAGED) | FRAME_TIMED | FRAME_PARTIAL,
                .sp = frame_sp(frame),
                .return_address = frame_is_full(frame) ? frame->return_address : 0,
            };
            caller = calls_resume(to, caller, &call);
            if (caller)
                caller->latencies->partial_calls++;
        }
    }
}

/* The distance from `sp` up to the nearest open frame, if it lies among them. */
static uint64_t distance_to_frame(const struct thread *thread, uint64_t sp)
{
    bool passed_one = false;
    for (const struct frame *frame = thread->top; frame > thread->frames; frame--) {
        uint64_t above = frame_sp(frame);
        if (on_signal_stack(thread, above) != on_signal_stack(thread, sp) || above < sp)
            passed_one = true;
        else
            return passed_one || above - sp < PAGE_BYTES ? above - sp : UINT64_MAX;
    }
    return UINT64_MAX;
}

static bool is_just_above_frames(const struct thread *thread, uint64_t sp)
{
    return thread->top == thread->frames || sp - frame_sp(thread->frames + 1) < SAME_STACK_BYTES ||
           on_signal_stack(thread, frame_sp(thread->frames + 1));
}

static void follow_jump(struct thread *thread, uint64_t sp, bool saves_stack)
{
    uint64_t distance = saves_stack ? UINT64_MAX : distance_to_frame(thread, sp);
    struct parked_stack *resumed = parking_take_near(sp, distance);

    if (resumed || saves_stack || (distance == UINT64_MAX && !is_just_above_frames(thread, sp))) {
        park(thread, 0);
        take_up(thread, resumed);
    }
    stacks_unwind(thread, sp);
}

void stacks_jump(struct thread *thread, uint64_t sp, unsigned flags)
{
    bool saves_stack = flags & JUMP_SAVES_STACK;
    if (flags & JUMP_BY_RETURN)
        sp += sizeof(uint64_t);

    if (agent.settings.managed) {
        /* A runtime's adapter reports the runtime's own fibers. */
        if (!saves_stack)
            stacks_unwind(thread, sp);
    } else if (saves_stack && frame_sp(thread->top) + sizeof(uint64_t) == sp) {
        stacks_unwind(thread, sp); /* it came back to the stack that it was called on */
    } else {
        follow_jump(thread, sp, saves_stack);
    }
}

/* Such a handler runs on the agent's stack or on the signal stack, unless an adapter was at work.
 */
bool stacks_leaves_handler(const struct thread *thread, uint64_t sp)
{
    return thread->agent_stack - sp >= FRAMES_BOUNDARY && !on_signal_stack(thread, sp);
}
