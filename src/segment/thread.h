/*
 * What one thread measures: its call tree, its open calls and its latencies.
 *
 * Every call is counted in a *node*, which stands for one calling context. A call is either timed
 * or untimed.
 *
 * A timed call goes through the agent, which reads the clock at its entry and at its return. Each
 * reading ends a *span*. The span's length goes to the *owner*, the node of the innermost timed
 * call, so it includes any untimed calls below the owner.
 *
 * An untimed call never leaves its stub. The stub finds its *edge* in the *row* of the caller's
 * node, takes one from the edge's credit, and pushes a frame with the callee's row:
 *
 *     thread.top -> frame { sp, row }
 *                                |
 *                                v      column(f)
 *           edge cache:  | header | ... | f, credit, callee's row | ...
 *
 * A missing edge, or one that is out of credit, sends the call to the agent instead.
 *
 * Pointers are those of the measured program. The recorder translates and checks each one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "segment/histogram.h"
#include "segment/lines.h"
#include "segment/looks.h"
#include "segment/offsets.h"
#include "segment/paces.h"
#include "segment/waits.h"

enum node_flag {
    NODE_RECURSIVE = 1, /* its function is also further up its path */
    NODE_PAIR = 2,      /* made past the context limit: stands for every call from its caller */
    NODE_UNTIMED = 4,   /* it has been the innermost call without owning the time */
    NODE_FOLDS = 8,     /* it is the anchor of other nodes */
};

/* See agent/calls/children.h. */
struct children {
    uint32_t places; /* a segment offset, or 0 */
    uint32_t count : 27;
    uint32_t bits : 5; /* there are 2 to the power of this places */
};

struct node {
    uint32_t function;
    uint32_t flags;
    struct latencies *latencies;
    uint64_t wall_ns; /* spans owned, calltime's cost included */
    uint64_t timed_calls;
    uint64_t untimed_calls; /* but for those that its edges still hold */
    uint64_t off_cpu_ns;
    uint64_t preempted_ns; /* the part of that which is known to be waiting for a processor */
    uint64_t resumes;      /* each costs as much as a call */
    uint64_t faults;       /* page faults in its spans */
    uint64_t suspended_ns; /* see agent/calls/suspensions.h */
    struct edge *row;      /* or NULL */
    struct children children;
    /* The rest are segment offsets of nodes, or 0. */
    uint32_t parent;
    uint32_t anchor;     /* the last node of its path to bring a function new to the path */
    uint32_t callees_of; /* the node whose callees and row it shares; most often itself */
    uint32_t older;      /* the thread's nodes, newest first */
} __attribute__((aligned(16)));

/*
 * The rows of all nodes overlap in one array, as the rows of a parser's tables do. A function has
 * the same column in every row, so an edge that holds the right function belongs to the right row.
 */
struct edge {
    uint32_t function; /* 0 if the place is free; ROW_HEADER in a row's column 0 */
    union {
        int32_t credit; /* how many more calls go untimed */
        uint32_t node;  /* in a header: a segment offset */
    };
    union {
        struct edge *row;             /* the callee's */
        struct edge_details *details; /* in a header: those of the row's places */
    };
};

#define ROW_HEADER UINT32_MAX

enum {
    ROW_COLUMNS = 2048
};

static inline uint32_t edge_column(uint32_t function)
{
    return 1 + function % (ROW_COLUMNS - 1);
}

/* What stubs do not need is kept in a parallel array, out of their cache lines. */
struct edge_details {
    uint32_t callee; /* a segment offset */
    int32_t granted; /* the edge holds granted - credit calls. In a header: the row's edges */
    uint32_t period; /* how many calls the next timed one stands for */
    uint32_t next;   /* the column of another edge of the row, or 0 */
};

/* `count` edges follow, and then as many details. */
struct edge_chunk {
    struct edge_chunk *older;
    uint32_t count;
    uint32_t next_row; /* where the search for room begins */
    uint32_t used;     /* no row reaches further */
    _Alignas(16) struct edge edges[];
};

/* A timed call counts as many times as the calls that it stands for. */
struct histogram {
    uint64_t sum_ns, min_ns, max_ns;
    uint32_t octaves[HISTOGRAM_OCTAVES]; /* segment offsets of HISTOGRAM_STEPS counts, or 0 */
};

enum {
    /* A call of this length stands only for itself, since polls find the untimed ones: see
     * sample/long_calls.c. It is where a histogram's bucket starts. */
    LONG_CALL_NS = 1 << 19,
    SLOWEST_CALLS = 16 /* that are kept for each function */
};

/* One of a function's slowest timed calls. A free place has no node. */
struct slow_call {
    uint64_t start_ns, end_ns; /* of the part since it was last resumed, as is `off_cpu_ns` */
    uint64_t inclusive_ns, off_cpu_ns;
    struct main_wait wait;
    uint32_t node; /* a segment offset */
    bool was_resumed;
};

/* One function's timed calls on one thread. */
struct latencies {
    uint32_t function;
    uint32_t period;                 /* about one call in so many is timed */
    uint32_t inner_cost, outer_cost; /* of a timed call: see struct call_costs */
    uint32_t window_calls;           /* timed since the period was last chosen */
    bool leaves_unseen;              /* it has ended by a jump into code that has no hooks */
    uint64_t window_ns, calls_before_window;
    uint64_t slow_ns; /* a call of this length is offered to `slowest` */
    /* The thread's clocks when the outermost timed call was opened. */
    uint64_t opened_ns, off_cpu_before_ns;
    uint64_t calls;        /* that its timed calls stand for */
    uint64_t outermost_ns; /* inclusive time of the calls that were not recursive */
    uint64_t partial_calls;
    uint64_t first_call_ns; /* on the thread's net clock */
    struct paces paces;     /* of a managed function's calls */
    struct node *first_pair;
    struct latencies *older;
    struct slow_call *slowest;   /* SLOWEST_CALLS of them, or NULL */
    struct histogram *lifetimes; /* of the calls that were suspended, or NULL */
    struct histogram inclusive, exclusive;
};

/* The waits that have one key: see segment/waits.h. */
struct wait_record {
    struct wait_key key;
    struct wait_record *older;
    uint64_t count;
    uint64_t bytes;    /* that the calls which waited have moved */
    uint64_t first_ns; /* when the first ended */
    struct histogram times;
};

enum frame_flag {
    FRAME_TIMED = 1,
    FRAME_MANAGED = 2,   /* opened by a runtime adapter; it has its native caller's sp */
    FRAME_PARTIAL = 4,   /* its start was not seen, so it has no latency */
    FRAME_ANNOUNCED = 8, /* see agent/calls/announce.h */
    FRAME_RESUMED = 16,  /* a timed, managed call that has been suspended */
};

/*
 * An open call. An untimed tail call takes over its caller's frame. A stub writes only the first
 * two fields. A frame that has the others is *full*, and is marked by an odd `sp`, one below the
 * true one, so that the stub of its return finds no match and calls the agent.
 */
struct frame {
    uint64_t sp; /* where the return address is */
    struct edge *row;
    uint32_t node, outer_owner; /* segment offsets */
    uint32_t flags;
    union {
        uint32_t weight;   /* the calls that it stands for, if it is timed */
        uint32_t function; /* otherwise: its node's, which saves a managed return a cache miss */
    };
    union {
        uint64_t return_address; /* or 0 */
        uint64_t suspended_ns;   /* so far, in a managed frame */
    };
    int64_t start_ns;         /* on the thread's net clock */
    int64_t outer_callees_ns; /* the thread's callees_ns when it was opened */
    int64_t carried_ns;       /* inclusive time from before it was last suspended */
};

/* A stub adds to the low 16 bits of `top`, and leaves a carry to the agent. So an array of frames
 * ends at a multiple of this, and needs no other check. */
enum {
    FRAMES_BOUNDARY = 1 << 16
};

static inline bool frame_is_full(const struct frame *frame)
{
    return frame->sp & 1;
}

static inline uint64_t frame_sp(const struct frame *frame)
{
    return frame->sp + (frame->sp & 1);
}

static inline uint32_t frame_flags(const struct frame *frame)
{
    return frame_is_full(frame) ? frame->flags : 0;
}

/* Costs are in 1/256 ns. */
enum {
    COST_SHIFT = 8
};

struct call_costs {
    uint32_t untimed;
    uint32_t inner; /* the part of a timed call's cost that falls between its two clock readings */
    uint32_t outer; /* the rest */
    uint32_t bare;  /* what a native call and its return cost the program itself */
    uint32_t without_edge; /* of an untimed call that the agent has to count */
};

/*
 * Reading the clock waits for all earlier instructions. So a call's latency is entered only at the
 * next return, where that work overlaps with the arithmetic on the new reading.
 */
struct last_latency {
    struct node *node; /* or NULL */
    uint64_t inclusive_ns, exclusive_ns;
    uint64_t weight;
};

/* A stretch with no timed event. The latest few bound the long calls that polls find. */
struct long_span {
    uint64_t start_ns, end_ns, off_cpu_ns;
    uint64_t total_off_cpu_ns; /* the thread's, at the end */
};

enum {
    LONG_SPAN_NS = LONG_CALL_NS / 4,
    LONG_SPANS = 32
};

struct node_table {
    struct table_entry *entries;
    uint32_t mask, count;
};

enum request_kind {
    /* Modules were mapped or unmapped. The argument is whether the loader is yet to say so. In the
     * agent's first request, it becomes whether the loader's first notice will have no news. */
    REQUEST_MODULES,
    REQUEST_EXEC, /* arguments: directory descriptor, address of the path */
    REQUEST_EXEC_FAILED,
    REQUEST_EXIT,
    REQUEST_LOCK_MEMORY, /* argument: mlockall's flags, which become 0 if the memory was locked */
};

enum request_state {
    REQUEST_IDLE,
    REQUEST_ASKED,
    REQUEST_RUN_SYSCALL,   /* the number, then its arguments */
    REQUEST_INSTALL_STUBS, /* see struct stub_file_end: the address, size, bias and path */
    REQUEST_APPLY_PATCHES, /* the address of a struct patch_list */
    REQUEST_ORDER_DONE,    /* the result is in words[0] */
    REQUEST_ANSWERED,
};

/* While a thread waits for its answer, the recorder may give it orders. */
struct request {
    uint32_t state; /* a futex */
    uint32_t kind;
    uint64_t words[7];
};

enum thread_state {
    THREAD_UNBORN, /* prepared by the thread that is cloning */
    THREAD_RUNNING,
    THREAD_ENDED, /* the recorder may recycle its memory */
    THREAD_OFF,   /* a stand-in for threads that are not measured */
};

/* What the hook after a clone has to undo. */
struct clone_note {
    uint64_t spare_register, flags, signal_mask;
    struct thread *child;
    struct process
        *new_process;  /* if the id that the parent gets is the one that the recorder sees */
    const int32_t *id; /* where the kernel stores the child's, or NULL */
    bool parking_locked;
    /* For an observer. */
    uint32_t number;
    int32_t parent_tid;
};

/* The kernel's stack_t. */
struct kernel_stack {
    uint64_t start;
    int32_t flags;
    uint64_t size;
};

/* A system call that the agent has changed. Signals are blocked until it has been changed back. */
struct altered_syscall {
    uint64_t arguments[3];
    uint64_t signal_mask;
    uint64_t action[4];        /* the struct kernel_sigaction that is passed instead */
    uint64_t previous_handler; /* the program's */
};

/* A real-time signal that waits for its turn: see agent/tasks/signal_order.c. */
struct held_signal {
    int32_t number; /* 0 if the place is free */
    uint64_t info[6];
};

enum {
    HELD_SIGNALS = 4
};

/* A thread's name in its language. The kernel's has room for only 15 bytes. */
struct thread_name {
    uint64_t given_ns; /* 0 if it has none */
    char text[120];
};

/* Each thread finds its own through a register: see arch/guest.h. */
struct thread {
    /* Stubs and hooks use these. */
    struct frame *top;
    bool busy;           /* the agent is at work on this record, so signals are put off */
    uint64_t alias_sp;   /* the stack pointer of a call that was made by a function's second name */
    uint64_t program_sp; /* while a hook runs on the agent's stack */
    uint64_t agent_stack;
    uint64_t way_out; /* where a hook goes to return; it changes when a signal has been put off */
    struct thread *self;
    uint64_t deferred_mask; /* the program's signal mask, while a signal is put off */

    /* The clocks. */
    uint64_t span_start_ns;
    struct node *owner;
    uint64_t stolen_ns;  /* to be left out of this span */
    uint64_t elapsed_ns; /* all closed spans */
    uint64_t cost;       /* of the hooks in those spans */
    int64_t callees_ns;  /* inclusive time of the owner's timed callees so far */
    uint64_t managed_calls, managed_before_span; /* untimed ones; stubs keep no such count */
    uint64_t unpaced_calls;                      /* managed ones, since the pace was last sampled */
    struct last_latency last_latency;
    uint64_t off_cpu_ns;
    uint64_t began_ns, first_call_at_ns;
    uint64_t own_work_ns; /* calltime's rarer work, which is in no span */
    uint32_t in_own_work;
    uint32_t muted;                  /* depth of an adapter's own work */
    uint64_t cpu_ns, cpu_read_at_ns; /* the last reading of the CPU clock, and the time then */
    uint64_t world_stopped_ns;       /* the process's, when last seen */
    uint64_t faults, sys_ns;         /* the kernel's counts, when last read */
    uint64_t own_sys_ns; /* the part from calltime's pauses, and from before it was measured */

    /* The tree and the open calls. */
    struct frame *frames, *limit; /* the first is a sentinel; the last that may be used */
    struct node_table table;
    struct node *root;
    struct node *newest_node;
    struct latencies *newest_latencies;
    struct edge_chunk *newest_edges;
    uint64_t edge_bytes; /* its part of the segment's */
    bool edges_are_full;
    uint32_t random;

    struct block *blocks; /* all its memory, this record's own last */
    char *arena, *arena_end;
    uint32_t arena_class;

    uint32_t state;
    int32_t tid;
    struct process *process;
    struct thread *next_new;
    char name[16];
    struct thread_name runtime_name;
    struct interpreter_frames interpreter_frames;

    uint64_t signal_stack, signal_stack_size;
    struct clone_note clone;
    uint32_t open_syscall; /* what the hook after a system call must finish */
    struct altered_syscall altered;
    struct sandbox_filter *new_filter;
    struct held_signal held_signals[HELD_SIGNALS];
    struct thread_waits waits;
    struct request request;
    uint64_t observer_words[4], observer_scratch[4];
    int32_t tick_timer;      /* or -1 */
    uint32_t paused_tick_ns; /* until the next tick, or 0 if they are not paused */
    uint64_t user_ticks_ns;
    uint64_t tick_stack;                 /* a signal stack of the agent's, or 0 */
    struct kernel_stack displaced_stack; /* the program's own, meanwhile */
    uint64_t voluntary_switches;         /* the kernel's count, when last read */
    uint64_t long_span_count;
    struct long_span long_spans[LONG_SPANS]; /* a ring */
    struct look_log *look_log;               /* or NULL */
    uint64_t next_look_ns;
    uint32_t heartbeat_seen;
};

/* Whether the thread is in a hooked system call, and not in a handler that has interrupted one. */
static inline bool thread_is_in_open_wait(const struct thread *thread, const struct frame *top)
{
    const struct open_wait *open = &thread->waits.open;
    return open->kind && open->frame == thread->top && open->row == top->row;
}

/* The thread's time without calltime's cost. It stands still between timed events. */
static inline int64_t thread_net_ns(const struct thread *thread)
{
    return (int64_t)(thread->elapsed_ns - (thread->cost >> COST_SHIFT));
}

_Static_assert(offsetof(struct thread, top) == THREAD_TOP, "offsets.h");
_Static_assert(offsetof(struct thread, busy) == THREAD_BUSY, "offsets.h");
_Static_assert(offsetof(struct thread, alias_sp) == THREAD_ALIAS_SP, "offsets.h");
_Static_assert(offsetof(struct thread, program_sp) == THREAD_PROGRAM_SP, "offsets.h");
_Static_assert(offsetof(struct thread, agent_stack) == THREAD_AGENT_STACK, "offsets.h");
_Static_assert(offsetof(struct thread, way_out) == THREAD_WAY_OUT, "offsets.h");
_Static_assert(offsetof(struct thread, self) == THREAD_SELF, "offsets.h");
_Static_assert(offsetof(struct thread, deferred_mask) == THREAD_DEFERRED_MASK, "offsets.h");
_Static_assert(offsetof(struct frame, sp) == FRAME_SP, "offsets.h");
_Static_assert(offsetof(struct frame, row) == FRAME_ROW, "offsets.h");
_Static_assert(sizeof(struct frame) == FRAME_SIZE, "offsets.h");
_Static_assert(offsetof(struct edge, function) == EDGE_FUNCTION, "offsets.h");
_Static_assert(offsetof(struct edge, credit) == EDGE_CREDIT, "offsets.h");
_Static_assert(offsetof(struct edge, row) == EDGE_ROW, "offsets.h");
_Static_assert(sizeof(struct edge) == EDGE_SIZE, "offsets.h");
