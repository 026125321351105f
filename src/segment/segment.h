/*
 * The memory that a program shares with the recorder. Each exec gets one; forks share it. It is a
 * sparse memfd that outlives the program, so a crash loses nothing.
 *
 *   +--------+------------------+-----+------------+------------+--------------------------+
 *   | header | blocks, taken in | ... | threads'   | observer's | with --instructions: one |
 *   |        | order, recycled  |     | stacks,    | memory     | slot for each thread's   |
 *   |        | by size          |     | downwards  |            | record and counters      |
 *   +--------+------------------+-----+------------+------------+--------------------------+
 */
#pragma once

#include "segment/event_code.h"
#include "segment/hooks.h"
#include "segment/thread.h"

/* Converts the time-stamp counter to CLOCK_MONOTONIC. With no multiplier, ask the kernel. */
struct clock_scale {
    uint64_t multiplier; /* nanoseconds per tick, times 2^63: the counter runs above 500 MHz */
    uint64_t offset_ns;
};

static inline uint64_t clock_scale_ns(const struct clock_scale *scale, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)(ticks * 2) * scale->multiplier >> 64) + scale->offset_ns;
}

enum {
    PATTERN_BYTES = 2048,
    PATH_BYTES = 1024
};

/* Written by the recorder before the agent starts, which takes a private copy. */
struct settings {
    uint64_t size;
    uint64_t blocks_end; /* also where the observer's memory starts */
    uint64_t slots_start, slot_bytes;
    uint64_t context_limit;
    uint64_t min_call_ns; /* see record/client.h */
    struct clock_scale clock;
    uint64_t vdso_clock; /* without a scale: the address of clock_gettime in the vDSO, or 0 */
    /* These are zero until calibrated, which all but the first are only for a runtime. */
    struct call_costs native_costs, managed_costs;
    struct call_costs resume_costs; /* of a managed call's suspension and resume */
    uint32_t gauge_ns;              /* see agent/calls/pace.h */
    int32_t recorder_pid;
    char observer[16]; /* its name, or empty */
    uint32_t adapter_options;
    bool time_all;
    bool reads_clock_first; /* every call is timed, from before its node is looked for */
    bool untimed;           /* no call is timed: see record/client.h */
    bool sets_thread_directly;
    bool has_own_ids;       /* see struct process */
    bool managed;           /* a runtime adapter reports the calls */
    bool ticks;             /* the observer wants ticks of each thread's CPU clock */
    bool wraps_signals;     /* the program's signal handlers may run stubs */
    bool observes_syscalls; /* all are hooked, and shown to the observer */
    char only[PATTERN_BYTES], skip[PATTERN_BYTES]; /* globs, each ended by NUL, then another NUL */
    char watch[PATTERN_BYTES];                     /* likewise */
    char adapter_path[PATH_BYTES];
};

/* Addresses in the program's C library, for loading an adapter. */
struct libc_functions {
    uint64_t dlopen, dlsym, dlerror;
};

/* Arguments of EVENT_PROBE. Lower ones are the observer's. */
#define PROBE_LOADER  0x40000000u
#define PROBE_TRIGGER 0x40000001u /* plus the trigger's index */

enum {
    BLOCK_STACKS = 0, /* the class of a thread's first frames and its agent's stack */
    BLOCK_FIRST_CLASS = 12,
    BLOCK_CLASSES = 32,
    BLOCK_HEADER = 64
};

/* 2^size_class bytes follow, BLOCK_HEADER from its start. */
struct block {
    struct block *older; /* of the same thread */
    uint32_t size_class;
    uint32_t next_free; /* a segment offset */
};

enum {
    SLOT_COUNTERS_OFFSET = 16 << 10,
    MAX_SLOTS = 2048
};

/* A function named by a runtime adapter, or a note. Its serial number is its offset, in alignments.
 */
struct definition {
    uint32_t older; /* a segment offset; only notes and refusals are chained */
    uint32_t type;  /* enum definition_type */
    uint32_t line;
    uint32_t callee_cost, caller_cost, unseen_cost; /* see COST_SHIFT */
    char text[]; /* name, module, source and refusal, each ended by NUL */
};

/* A note's text is its name and its module, joined. */
enum {
    DEFINITION_NOTE = 100,
    DEFINITION_ALIGNMENT = 16
};

/* What the agent could not do. */
enum loss {
    LOSS_MEMORY = 1,
    LOSS_NESTED_SIGNALS = 2,
    LOSS_CPU_CLOCK = 4,
    LOSS_SHADOW_STACK = 8,
};

/* An adapter that works on the segment without the agent holds it, to keep it mapped. */
enum segment_hold {
    HOLD_NONE,
    HOLD_TAKEN,
    HOLD_LAST, /* the recorder has detached, so the agent unmaps it when the adapter lets go */
};

struct segment {
    struct settings settings;
    struct libc_functions libc;

    /* The recorder's. */
    uint32_t heartbeat;
    uint32_t finished;        /* nobody answers requests any more */
    uint32_t server_life;     /* a robust futex, which the kernel marks if the recorder dies */
    uint64_t recorder_now_ns; /* for a program that may read no clock */

    _Alignas(64) uint32_t doorbell; /* a futex, raised with each request */
    uint32_t losses;
    uint32_t forbids_stops; /* a seccomp filter forbids restart_syscall, which a stop may need */
    uint32_t has_stops;     /* the recorder takes samples by stopping threads with ptrace */
    uint32_t newest_note;
    uint32_t adapter_started;
    uint32_t hold;            /* enum segment_hold */
    uint64_t pattern_matches; /* a bit for each glob of `only`, then of `skip` */
    struct thread *new_threads;
    uint64_t own_process; /* where each address space keeps the address of its struct process */
    uint32_t labels, releases; /* segment offsets of the tables of agent/waits/, or 0 */
    struct event_code event_code;

    _Alignas(64) uint64_t used;
    uint64_t stacks_used; /* from the end of the blocks */
    uint64_t edge_bytes;  /* in chunks of edges, but for each thread's first */
    uint64_t contexts;
    int64_t unharvested_threads;         /* that have ended */
    uint64_t free_blocks[BLOCK_CLASSES]; /* an offset, and above it a tag against ABA */
    uint8_t slot_taken[MAX_SLOTS];
};

/* See report_running in adapter.h. */
struct running_report {
    struct running_report *older;
    int32_t tid;
    uint32_t count;
    uint32_t functions[];
};

/* What an adapter has said of a thread from another one, which cannot reach the thread's record. */
struct thread_report {
    struct thread_report *older;
    int32_t tid;
    struct thread_name name;
    struct interpreter_frames interpreter_frames;
    /* If it is deadlocked: the lock that it waits for, and the thread that owns that. */
    struct thread_name awaited_lock;
    int32_t lock_owner;
};

enum {
    MAX_THREAD_REPORTS = 4096 /* in a process */
};

/* It lives until the segment goes. */
struct process {
    struct process *parent;
    struct running_report *newest_running;
    struct thread_report *newest_thread_report;
    uint32_t thread_reports;
    struct code_lines *newest_code;
    int32_t pid;            /* as it knows itself; 0 until it has run */
    int32_t pid_for_parent; /* set by a parent in the recorder's PID namespace, or 0 */
    bool borrows_memory;    /* a vfork child */
    bool has_own_ids;       /* it is in another PID namespace than the recorder */
    bool has_threads;
    uint8_t world_stopped; /* not a bool, since the recorder may find any value here */
    uint64_t world_stopped_at_ns;
    uint64_t world_stopped_ns; /* in all */
    uint64_t end_ns;           /* set by exit_group */
};

/* The agent applies patches itself, so that they are whole even if the recorder dies. */
struct patch_list {
    uint64_t code_start, code_end; /* whole pages */
    uint64_t stays_writable;
    uint64_t count;
    struct patch {
        uint64_t address;
        uint8_t size;
        uint8_t bytes[7];
    } patches[];
};

/*
 * The last bytes of a file of stubs that many processes map. It is linked as if the module and the
 * agent were both at address 0.
 *
 *   +-----------------------+----------------------------+----------------------+-----+
 *   | stubs, in whole pages | the offset of each address | a struct patch_list  | end |
 *   |                       | in them, as a uint64_t     | for each code range  |     |
 *   +-----------------------+----------------------------+----------------------+-----+
 */
struct stub_file_end {
    uint64_t stub_bytes, address_count, list_count;
};

/* The result of REQUEST_INSTALL_STUBS if nothing has changed. Otherwise it is 0 or -errno. */
enum {
    STUBS_NOT_MAPPED = 1
};

/* The C libraries keep this signal for themselves, so programs do not block it. Unlike signal 32,
 * no library waits for it. */
enum {
    TICK_SIGNAL = 33,
    TICK_STACK_BYTES = 256 << 10,
    SIGNAL_COUNT = 64
};

struct kernel_sigaction {
    uint64_t handler, flags, restorer, mask;
};

#define TICK_SIGNAL_BIT (1ULL << (TICK_SIGNAL - 1))

/* An open call, lifted off a stack to be put on another: see agent/calls/stacks.c. */
struct lifted_call {
    uint32_t function;
    uint32_t flags; /* enum frame_flag, and LIFTED_FRAMELESS */
    uint64_t sp;
    union {
        uint64_t return_address, suspended_ns; /* as in its frame */
    };
    int64_t inclusive_ns, exclusive_ns;
    uint64_t weight;
};

enum {
    LIFTED_FRAMELESS = 256 /* an untimed call whose frame a tail call has taken over */
};

/* What the recorder pushes on a thread's stack to make it run the agent's start. */
struct start {
    struct segment *segment; /* NULL: the thread is measured already, and only starts the adapter */
    const struct lifted_call *open_calls; /* outermost first; after an attach */
    uint64_t open_call_count;
    uint64_t attached;
    uint64_t resume_frame[RESUME_FRAME_WORDS]; /* the interrupted state */
};

/* The first bytes of the agent's blob. All are offsets from its start. */
struct agent_header {
    uint32_t start;
    uint32_t hooks[HOOK_COUNT];
    uint32_t idle_thread;      /* the record that a thread has until start has run */
    uint32_t detached;         /* a byte that the recorder sets before it takes the segment away */
    uint32_t signal_entry;     /* the handler that stands in for the program's */
    uint32_t program_handlers; /* which are kept here, one for each signal from 0 */
    uint32_t tick_action;      /* the struct kernel_sigaction that ticks displaced */
    uint32_t stub_areas;
    uint32_t sandbox; /* see segment/sandbox.h */
    uint32_t relocations, relocations_end;
    uint32_t data; /* page-aligned; what comes before is read-only */
    uint32_t end;
};
