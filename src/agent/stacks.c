/*
 * A lane holds the open calls of the one machine stack that is running. When the program moves to
 * another, they are lifted off and parked, so they gather no time; whichever thread resumes that
 * stack opens them again in its own tree, under <Total>.
 *
 * Telling a switch from a longjmp takes judgement. A wrong guess misplaces some calls in the tree
 * until their callers return; counts never depend on it.
 */
#include "agent/stacks.h"

#include "agent/calls.h"
#include "agent/parking.h"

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
void stacks_unwind(struct lane *lane, uint64_t sp)
{
    bool in_handler = on_signal_stack(lane->thread, sp);
    while (lane->top > lane->frames) {
        uint64_t top = frame_sp(lane->top);
        if (on_signal_stack(lane->thread, top) == in_handler ? top >= sp : in_handler)
            break;
        calls_close_slowly(lane, NULL);
    }
}

/* Lists `node` and the tail callers that share its frame, innermost first. */
static size_t functions_of_frame(const struct node *node, const struct frame *frame,
                                 uint32_t functions[MAX_FRAMELESS + 1])
{
    size_t count = 0;
    functions[count++] = node->function;
    while (count <= MAX_FRAMELESS && node->parent->function != frame->caller->function &&
           node->parent->parent) {
        node = node->parent;
        functions[count++] = node->function;
    }
    return count;
}

static size_t count_open_calls(const struct lane *lane)
{
    uint32_t functions[MAX_FRAMELESS + 1];
    size_t count = 0;
    const struct node *node = lane_node(lane);
    for (const struct frame *frame = lane->top; frame > lane->frames; node = frame--->caller)
        count += functions_of_frame(node, frame, functions);
    return count;
}

/* Empties the lane. Calls are parked innermost first. */
static void park(struct lane *lane, uint64_t key)
{
    if (lane->top == lane->frames)
        return;
    struct parked_stack *stack = parking_new(count_open_calls(lane));
    if (!stack) {
        calls_close_above(lane, lane->frames);
        return;
    }
    stack->key = key;
    stack->innermost_sp = frame_sp(lane->top);
    stack->outermost_sp = frame_sp(lane->frames + 1);
    for (struct lifted_call *call = stack->calls; lane->top > lane->frames; call++) {
        uint32_t functions[MAX_FRAMELESS + 1];
        size_t count = functions_of_frame(lane_node(lane), lane->top, functions);
        for (size_t i = 0; i + 1 < count; i++)
            *call++ = (struct lifted_call){.function = functions[i], .flags = LIFTED_FRAMELESS};
        calls_suspend(lane, call);
        call->function = functions[count - 1];
    }
    parking_add(stack);
}

static void take_up(struct lane *lane, struct parked_stack *stack)
{
    if (!stack)
        return;
    for (size_t i = stack->count; i--;)
        calls_resume(lane, &stack->calls[i]);
    parking_free(stack);
}

void stacks_switch(struct lane *lane, uint64_t from, uint64_t to)
{
    if (from)
        park(lane, from);
    else
        calls_close_above(lane, lane->frames);
    take_up(lane, parking_take(to));
}

void stacks_copy(struct lane *to, const struct lane *from)
{
    for (const struct frame *frame = from->frames + 1; frame <= from->top; frame++) {
        uint32_t functions[MAX_FRAMELESS + 1];
        const struct node *node = frame == from->top ? lane_node(from) : frame[1].caller;
        size_t count = functions_of_frame(node, frame, functions);
        struct lifted_call call = {
            .flags = (frame_flags(frame) & FRAME_MANAGED) | FRAME_TIMED | FRAME_PARTIAL,
            .sp = frame_sp(frame),
            .return_address = frame->return_address,
        };
        while (count--) {
            call.function = functions[count];
            calls_resume(to, &call);
        }
    }
}

/* The distance from `sp` up to the nearest open frame, if it lies among them. */
static uint64_t distance_on_lane(const struct lane *lane, uint64_t sp)
{
    bool passed_one = false;
    for (const struct frame *frame = lane->top; frame > lane->frames; frame--) {
        uint64_t above = frame_sp(frame);
        if (on_signal_stack(lane->thread, above) != on_signal_stack(lane->thread, sp) || above < sp)
            passed_one = true;
        else
            return passed_one || above - sp < PAGE_BYTES ? above - sp : UINT64_MAX;
    }
    return UINT64_MAX;
}

static bool is_just_above_lane(const struct lane *lane, uint64_t sp)
{
    return lane->top == lane->frames || sp - frame_sp(lane->frames + 1) < SAME_STACK_BYTES ||
           on_signal_stack(lane->thread, frame_sp(lane->frames + 1));
}

static void follow_jump(struct lane *lane, uint64_t sp, bool saves_stack)
{
    uint64_t distance = saves_stack ? UINT64_MAX : distance_on_lane(lane, sp);
    struct parked_stack *resumed = parking_take_near(sp, distance);

    if (resumed || saves_stack || (distance == UINT64_MAX && !is_just_above_lane(lane, sp))) {
        park(lane, 0);
        take_up(lane, resumed);
    }
    stacks_unwind(lane, sp);
}

struct lane *stacks_jump(struct lane *lane, uint64_t sp, unsigned flags)
{
    bool saves_stack = flags & JUMP_SAVES_STACK;
    if (flags & JUMP_BY_RETURN)
        sp += sizeof(uint64_t);

    /* The hook that this handler interrupted will never go on. */
    if (lane->level && !saves_stack && distance_on_lane(lane, sp) == UINT64_MAX) {
        lane_abandon_inner(lane->thread);
        lane = &lane->thread->lane;
    }
    if (agent.settings.managed || lane->level) {
        /* A runtime's adapter reports the runtime's own fibers. */
        if (!saves_stack)
            stacks_unwind(lane, sp);
    } else if (saves_stack && frame_sp(lane->top) + sizeof(uint64_t) == sp) {
        stacks_unwind(lane, sp); /* it came back to the stack that it was called on */
    } else {
        follow_jump(lane, sp, saves_stack);
    }
    return lane;
}
