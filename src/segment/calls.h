/*
 * What one thread measures: its call tree, its open calls and its latencies.
 *
 * Every call is counted in a node. Only some are timed: each timed entry or return ends a *span*,
 * whose length goes to the innermost timed call's node, the owner. Untimed calls only move
 * `current`, which the collector samples to share the owner's spans out among them.
 *
 * Pointers are those of the measured program. The collector translates and checks each one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "segment/histogram.h"
#include "segment/offsets.h"

#define NO_FUNCTION UINT32_MAX

enum node_flag {
    NODE_RECURSIVE = 1, /* its function is also further up its path */
    NODE_PAIR = 2,      /* made past the context limit: stands for every call from its caller */
    NODE_UNTIMED = 4,   /* it has been current without owning the time */
    NODE_MIXED = 8,     /* some of its spans held untimed calls */
};

struct node {
    uint32_t function;
    uint32_t flags;
    struct latencies *latencies;
    uint64_t wall_ns; /* spans owned, calltime's cost included */
    uint64_t timed_calls;
    uint64_t untimed_calls; /* but for those that its shortcuts still hold */
    uint64_t resumes;       /* each costs as much as a call */
    uint64_t off_cpu_ns;
    struct node *parent;
    struct node *anchor; /* the last node of its path to bring a function new to the path */
    struct node *older;  /* the lane's nodes, newest first */
} __attribute__((aligned(HOOK_DEPTH_MASK + 1)));

/*
 * All that the hooks' short path needs for an untimed call, in half a cache line. One decrement
 * both counts the call and, when the credit runs out, sends it down the long path to be timed.
 */
struct shortcut {
    struct node *caller; /* NULL if the place is free */
    struct node *callee;
    uint32_t function;
    int32_t credit;
    int32_t granted;       /* the calls that it holds are granted - credit */
    uint32_t calls_itself; /* which is never taken for a tail call */
};

struct histogram {
    uint64_t sum_ns, min_ns, max_ns;
    uint32_t octaves[HISTOGRAM_OCTAVES]; /* segment offsets of HISTOGRAM_STEPS counts, or 0 */
};

/* One function's timed calls on one lane. */
struct latencies {
    uint32_t function;
    bool tiny;                       /* most of its calls now go untimed */
    uint32_t inner_cost, outer_cost; /* of a timed call: see struct call_costs */
    uint32_t window_calls;
    uint32_t tiny_windows; /* judgements in a row that found it so */
    uint64_t window_ns;
    uint64_t outermost_ns; /* inclusive time of the calls that were not recursive */
    uint64_t partial_calls;
    uint64_t first_call_ns; /* on the lane's net clock */
    struct latencies *older;
    struct histogram inclusive, exclusive;
};

enum frame_flag {
    FRAME_TIMED = 1,
    FRAME_MANAGED = 2, /* opened by a runtime adapter; it has its native caller's sp */
    FRAME_PARTIAL = 4, /* its start was not seen, so it has no latency */
};

/*
 * An open call. An untimed tail call shares its caller's frame. The hooks' short path writes only
 * the first three fields, so a frame that has more is marked by an odd `sp`, one below the true
 * one.
 */
struct frame {
    uint64_t sp; /* where the return address is */
    struct node *caller;
    uint64_t return_address;
    uint64_t flags;
    struct node *outer_owner;
    int64_t start_ns;         /* on the lane's net clock */
    int64_t outer_callees_ns; /* the lane's callees_ns when it was opened */
    int64_t carried_ns;       /* inclusive time from before it was last suspended */
};

static inline uint64_t frame_sp(const struct frame *frame)
{
    return frame->sp + (frame->sp & 1);
}

static inline uint64_t frame_flags(const struct frame *frame)
{
    return frame->sp & 1 ? frame->flags : 0;
}

/* Costs are in 1/256 ns. */
enum {
    COST_SHIFT = 8
};

struct call_costs {
    uint32_t untimed;
    uint32_t inner; /* the part of a timed call's cost that falls between its two clock readings */
    uint32_t outer; /* the rest */
};

/*
 * Reading the clock waits for all earlier instructions. So a call's latency is entered only at the
 * next return, where that work overlaps with the arithmetic on the new reading.
 */
struct last_latency {
    struct node *node; /* or NULL */
    uint64_t inclusive_ns, exclusive_ns;
};

struct table {
    struct table_entry *entries;
    uint32_t mask, count;
};

/*
 * A thread has one lane, and another for each level of signal handlers that interrupted a hook: the
 * interrupted lane is in mid-update, so the handler's calls grow a tree of their own, whose top
 * nodes name the interrupted node as their parent.
 */
struct lane {
    uintptr_t current; /* a node; on a thread's first lane, plus the hook depth and IN_LEAF */
    struct frame *top;
    struct node *leaf; /* with IN_LEAF, the innermost call, which has no frame */
    uint64_t leaf_sp;
    uint64_t untimed_calls;
    uint64_t span_start_ns;
    uint32_t in_own_work;   /* the sampler reads the fields up to here, which share a cache line */
    uint32_t shortcut_mask; /* of byte offsets */
    struct shortcut *shortcuts;
    struct frame *limit;

    struct thread *thread;
    struct node *owner;
    uint64_t stolen_ns; /* to be left out of this span */
    uint64_t untimed_before_span;
    uint64_t elapsed_ns; /* all closed spans */
    uint64_t cost;       /* of the hooks in those spans */
    int64_t callees_ns;  /* inclusive time of the owner's timed callees so far */
    struct last_latency last_latency;
    uint64_t off_cpu_ns;
    uint64_t first_call_at_ns;
    uint64_t own_work_ns; /* calltime's rarer work, which is in no span */

    struct frame *frames; /* the first is a sentinel */
    struct table table;
    struct node *root;
    struct node *newest_node;
    struct latencies *newest_latencies;
    struct lane *inner;
    uint32_t level;         /* 0 for a thread's first lane */
    bool busy;              /* a hook is running on this inner lane */
    uint64_t taken_over_ns; /* when an inner lane last began to run */
    uint32_t random;
    uint32_t evictions; /* of shortcuts, since their table last grew */

    struct block *blocks; /* all its memory, the lane's own last */
    char *arena, *arena_end;
    uint32_t arena_class;
    uint64_t observer_scratch[4];
};

#define IN_LEAF ((uintptr_t)1 << IN_LEAF_BIT)

/* The node of the innermost call, plus the hook depth. */
static inline uintptr_t lane_innermost(const volatile struct lane *lane)
{
    uintptr_t current = lane->current;
    return current & IN_LEAF ? (uintptr_t)lane->leaf + (current & HOOK_DEPTH_MASK) : current;
}

/* The lane's time without calltime's cost. It stands still between timed events. */
static inline int64_t lane_net_ns(const struct lane *lane)
{
    return (int64_t)(lane->elapsed_ns - (lane->cost >> COST_SHIFT));
}

_Static_assert(offsetof(struct lane, current) == LANE_CURRENT, "offsets.h");
_Static_assert(offsetof(struct lane, top) == LANE_TOP, "offsets.h");
_Static_assert(offsetof(struct lane, leaf) == LANE_LEAF, "offsets.h");
_Static_assert(offsetof(struct lane, leaf_sp) == LANE_LEAF_SP, "offsets.h");
_Static_assert(offsetof(struct lane, limit) == LANE_LIMIT, "offsets.h");
_Static_assert(offsetof(struct lane, untimed_calls) == LANE_UNTIMED_CALLS, "offsets.h");
_Static_assert(offsetof(struct lane, shortcuts) == LANE_SHORTCUTS, "offsets.h");
_Static_assert(offsetof(struct lane, shortcut_mask) == LANE_SHORTCUT_MASK, "offsets.h");
_Static_assert(offsetof(struct shortcut, caller) == SHORTCUT_CALLER, "offsets.h");
_Static_assert(offsetof(struct shortcut, callee) == SHORTCUT_CALLEE, "offsets.h");
_Static_assert(offsetof(struct shortcut, function) == SHORTCUT_FUNCTION, "offsets.h");
_Static_assert(offsetof(struct shortcut, credit) == SHORTCUT_CREDIT, "offsets.h");
_Static_assert(offsetof(struct shortcut, calls_itself) == SHORTCUT_CALLS_ITSELF, "offsets.h");
_Static_assert(sizeof(struct shortcut) == SHORTCUT_SIZE, "offsets.h");
_Static_assert(offsetof(struct frame, sp) == FRAME_SP, "offsets.h");
_Static_assert(offsetof(struct frame, caller) == FRAME_CALLER, "offsets.h");
_Static_assert(offsetof(struct frame, return_address) == FRAME_RETURN_ADDRESS, "offsets.h");
_Static_assert(sizeof(struct frame) == FRAME_SIZE, "offsets.h");
