#include "agent/lane.h"

#include "agent/calls.h"

enum {
    FIRST_FRAMES = 32,
    MAX_LEVELS = 6
};

static bool resize_stack(struct lane *lane, size_t count)
{
    struct frame *frames = memory_take(lane, count * sizeof *frames);
    if (!frames)
        return false;
    size_t depth = (size_t)(lane->top - lane->frames);
    if (lane->frames)
        memcpy(frames, lane->frames, (depth + 1) * sizeof *frames);
    lane->frames = frames;
    lane->top = frames + depth;
    lane->limit = frames + count - 1;
    return true;
}

bool lane_init(struct lane *lane, struct thread *thread)
{
    lane->thread = thread;
    lane->shortcuts = no_shortcuts;
    lane->random = memory_offset(lane) | 1;
    if (!table_init(lane) || !resize_stack(lane, FIRST_FRAMES) ||
        !(lane->root = tree_new_root(lane)))
        return false;
    lane->frames->sp = INT64_MAX;
    lane->owner = lane->root;
    lane->current = (uintptr_t)lane->root;
    return true;
}

COLD bool lane_grow_stack(struct lane *lane)
{
    uint64_t since = clock_begin_own_work(lane);
    bool grown = resize_stack(lane, (size_t)(lane->limit - lane->frames + 1) * 2);
    clock_end_own_work(lane, since);
    return grown;
}

static struct lane *add_inner(struct lane *outer)
{
    struct block *blocks = NULL;
    struct lane *lane = memory_take_block(&blocks, sizeof *lane), *raced = NULL;
    if (!lane)
        return NULL;
    lane->blocks = blocks;
    lane->level = outer->level + 1;
    if (!lane_init(lane, outer->thread))
        return NULL;
    if (__atomic_compare_exchange_n(&outer->inner, &raced, lane, false, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED))
        return lane;
    return raced;
}

static struct lane *claim_below(struct lane *outer)
{
    struct lane *lane = outer->inner;
    if (!lane && outer->level == MAX_LEVELS) {
        agent_report_loss(LOSS_NESTED_SIGNALS);
        return NULL;
    }
    if (!lane && !(lane = add_inner(outer)))
        return NULL;
    if (lane->busy)
        return claim_below(lane);

    publish(lane->busy, true);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (lane->top == lane->frames) {
        lane->current = (uintptr_t)lane_node(outer);
        lane->span_start_ns = clock_now();
        lane->stolen_ns = 0;
        lane->taken_over_ns = lane->span_start_ns;
    }
    return lane;
}

/* One instruction, so that a signal handler and what it interrupts do not both find it. */
static bool take_leaf(struct lane *lane)
{
    bool was_set;
    __asm__ volatile("btrq %2, %0" : "+m"(lane->current), "=@ccc"(was_set) : "i"(IN_LEAF_BIT));
    return was_set;
}

/* A leaf that is interrupted, or that makes a call after all, becomes a call like any other. */
static void give_leaf_a_frame(struct lane *lane)
{
    struct frame *frame = calls_push(lane, (struct call_site){.sp = lane->leaf_sp}, 0);
    if (frame) {
        publish(lane->top, frame);
        lane_move_to(lane, lane->leaf);
    }
}

struct lane *lane_claim_slowly(struct thread *thread)
{
    if (thread->state == THREAD_OFF) {
        thread->lane.current = LANE_IDLE;
        return NULL;
    }
    /* Below another hook the leaf is dropped, or the return of one in this handler would end it. */
    bool in_leaf = take_leaf(&thread->lane);
    if ((thread->lane.current & HOOK_DEPTH_MASK) == 1) {
        if (in_leaf)
            give_leaf_a_frame(&thread->lane);
        return &thread->lane;
    }
    struct lane *lane = thread->muted ? NULL : claim_below(&thread->lane);
    if (!lane)
        lane_mark(thread, -1);
    return lane;
}

/* The handler's time has been counted on its own lane. */
static void hand_back(struct lane *lane)
{
    struct lane *outer = &lane->thread->lane;
    while (outer->inner != lane)
        outer = outer->inner;
    clock_steal(outer, clock_now() - lane->taken_over_ns);
}

void lane_release_inner(struct lane *lane)
{
    if (lane->top == lane->frames)
        hand_back(lane);
    publish(lane->busy, false);
    lane_mark(lane->thread, -1);
}

void lane_abandon_inner(struct thread *thread)
{
    for (struct lane *lane = thread->lane.inner; lane; lane = lane->inner) {
        if (lane->top != lane->frames) {
            calls_close_above(lane, lane->frames);
            hand_back(lane);
        }
        lane->busy = false;
    }
    thread->lane.in_own_work = 0;
    lane_move_to(&thread->lane, lane_node(&thread->lane));
}
