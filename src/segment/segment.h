/*
 * The memory that a program shares with the collector. Each exec gets one; forks share it. It is a
 * sparse memfd that outlives the program, so a crash loses nothing.
 *
 *   +--------+--------------------------+-------------------+--------------------------------+
 *   | header | blocks, taken in order   | observer's region | with --instructions: one slot  |
 *   |        | and recycled by size     |                   | per thread, for its counters   |
 *   +--------+--------------------------+-------------------+--------------------------------+
 */
#pragma once

#include "segment/calls.h"
#include "segment/hooks.h"

/* Converts the time-stamp counter to CLOCK_MONOTONIC. With no multiplier, ask the kernel. */
struct clock_scale {
    uint64_t multiplier; /* nanoseconds per tick, times 2^63: the counter runs above 500 MHz */
    uint64_t offset_ns;
};

static inline uint64_t clock_scale_ns(const struct clock_scale *scale, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)(ticks * 2) * scale->multiplier >> 64) + scale->offset_ns;
}

enum observer_id {
    OBSERVER_NONE,
    OBSERVER_FLOW,
    OBSERVER_SCRIPT,
};

enum {
    PATTERN_BYTES = 2048,
    PATH_BYTES = 1024
};

/* Written by the collector before the agent starts, which takes a private copy. */
struct settings {
    uint64_t size;
    uint64_t blocks_end; /* also where the observer's region starts */
    uint64_t slots_start;
    uint64_t context_limit;
    struct clock_scale clock;
    uint64_t vdso_clock; /* without a scale: the address of clock_gettime in the vDSO, or 0 */
    struct call_costs native_costs, managed_costs; /* zero until calibrated */
    int32_t recorder_pid;
    uint32_t observer;
    uint32_t adapter_options;
    bool time_all;
    bool untimed; /* no call is timed: see record/client.h */
    bool has_wrgsbase;
    bool managed; /* a runtime adapter reports the calls */
    bool ticks;   /* CPU-time signals cannot interrupt a system call on this kernel */
    char only[PATTERN_BYTES], skip[PATTERN_BYTES]; /* globs, each ended by NUL, then another NUL */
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
    BLOCK_FIRST_CLASS = 12,
    BLOCK_CLASSES = 32,
    BLOCK_HEADER = 64
};

/* 2^size_class bytes follow, BLOCK_HEADER from its start. */
struct block {
    struct block *older; /* of the same lane */
    uint32_t size_class;
    uint32_t next_free; /* a segment offset */
};

enum {
    SLOT_BYTES = 64 << 20,
    SLOT_COUNTERS_OFFSET = 16 << 10,
    SLOT_COUNT = 2048
};

/* A function named by a runtime adapter, or a note. Its serial number is its offset, in alignments.
 */
struct definition {
    uint32_t older; /* a segment offset; only notes and refusals are chained */
    uint32_t type;  /* enum definition_type */
    uint32_t line;
    uint32_t callee_cost, caller_cost; /* see COST_SHIFT */
    char text[];                       /* name, module, source and refusal, each ended by NUL */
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
    LOSS_SECCOMP = 4,
    LOSS_TICKS = 8,
};

struct segment {
    struct settings settings;
    struct libc_functions libc;

    /* The collector's. */
    uint32_t heartbeat;
    uint32_t finished; /* nobody answers requests any more */

    _Alignas(64) uint32_t doorbell; /* a futex, raised with each request */
    uint32_t losses;
    uint32_t newest_note;
    uint32_t adapter_started;
    uint64_t pattern_matches; /* a bit for each glob of `only`, then of `skip` */
    struct thread *new_threads;

    _Alignas(64) uint64_t used;
    uint64_t contexts;
    int64_t unharvested_threads;         /* that have ended */
    uint64_t free_blocks[BLOCK_CLASSES]; /* an offset, and above it a tag against ABA */
    uint8_t slot_taken[SLOT_COUNT];
};

/* Lives until the segment goes. */
/* See report_running in adapter.h. */
struct running_report {
    struct running_report *older;
    int32_t tid;
    uint32_t count;
    uint32_t functions[];
};

struct process {
    struct process *parent;
    struct running_report *newest_running;
    int32_t pid;
    bool borrows_memory; /* a vfork child */
    bool has_threads;
    uint8_t world_stopped; /* not a bool, since the collector may find any value here */
    uint64_t world_stopped_at_ns;
    uint64_t world_stopped_ns; /* in all */
    uint64_t end_ns;           /* set by exit_group */
};

enum request_kind {
    REQUEST_MODULES, /* modules were mapped or unmapped */
    REQUEST_EXEC,    /* arguments: directory descriptor, address of the path */
    REQUEST_EXEC_FAILED,
    REQUEST_EXIT,
};

enum request_state {
    REQUEST_IDLE,
    REQUEST_ASKED,
    REQUEST_RUN_SYSCALL,   /* the number, then its arguments */
    REQUEST_APPLY_PATCHES, /* the address of a struct patch_list */
    REQUEST_ORDER_DONE,    /* the result is in words[0] */
    REQUEST_ANSWERED,
};

/* While a thread waits for its answer, the collector may give it orders. */
struct request {
    uint32_t state; /* a futex */
    uint32_t kind;
    uint64_t words[7];
};

/* The agent applies patches itself, so that they are whole even if the collector dies. */
struct patch_list {
    uint64_t code_start, code_end; /* whole pages */
    uint64_t stays_writable;
    uint64_t stubs_start, stubs_end;
    uint64_t count;
    struct patch {
        uint64_t address;
        uint8_t size;
        uint8_t bytes[7];
    } patches[];
};

/* What a CPU-time signal found. */
struct tick {
    uintptr_t current;
    uint64_t address;
    uint32_t user_us, sys_us; /* since the last one */
};

/* The C libraries keep this signal for themselves, so programs neither block it nor wait for it. */
enum {
    TICK_SIGNAL = 32,
    TICK_RING = 64
};

struct kernel_sigaction {
    uint64_t handler, flags, restorer, mask;
};

enum thread_state {
    THREAD_UNBORN, /* prepared by the thread that is cloning */
    THREAD_RUNNING,
    THREAD_ENDED, /* the collector may recycle its memory */
    THREAD_OFF,   /* a stand-in for threads that are not measured */
};

/* The %gs base of each thread points at one. */
struct thread {
    struct lane lane;
    uint32_t state;
    int32_t tid;
    struct process *process;
    struct thread *next_new;
    char name[16];

    /* The last reading of the CPU clock, and the time then. */
    uint64_t cpu_ns, cpu_read_at_ns;
    uint64_t world_stopped_ns; /* the process's, when last seen */
    uint32_t muted;            /* depth of an adapter's own work */

    uint64_t signal_stack, signal_stack_size;
    /* What the hook after a system call has to undo. */
    struct birth {
        uint64_t r9, clone_flags, signal_mask;
        struct thread *child;
        bool parking_locked;
    } birth;
    bool in_exec, in_sigaction;
    uint64_t sigaction_arguments[2];
    struct request request;
    uint64_t observer_words[4];

    int32_t tick_timer, retry_timer; /* or -1 */
    uint64_t user_ticks_ns;
    uint32_t ticks_written, ticks_read;
    struct tick ticks[TICK_RING];
};

/* An open call, lifted off a stack to be put on another: see agent/stacks.c. */
struct lifted_call {
    uint32_t function;
    uint32_t flags; /* enum frame_flag, and LIFTED_FRAMELESS */
    uint64_t sp, return_address;
    int64_t inclusive_ns, exclusive_ns;
};

enum {
    LIFTED_FRAMELESS = 256
}; /* an untimed tail call */

/* What the collector pushes on a thread's stack to make it run the agent's start. */
struct start {
    struct segment *segment; /* NULL: the thread is measured already, and only starts the adapter */
    const struct lifted_call *open_calls; /* outermost first; after an attach */
    uint64_t open_call_count;
    uint64_t attached;
    uint64_t flags; /* from here on, the interrupted state */
    uint64_t rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15;
    uint64_t rip;
    uint8_t red_zone[128];
};

/* The first bytes of the agent's image. All are offsets from its start. */
struct agent_header {
    uint32_t start;
    uint32_t hooks[HOOK_COUNT];
    uint32_t timed_enter;    /* a quicker HOOK_ENTER for --time-all, among the short paths */
    uint32_t idle_thread;    /* what %gs may point at until start has run */
    uint32_t detached;       /* a byte that the collector sets before it takes the segment away */
    uint32_t program_action; /* the struct kernel_sigaction that the tick handler replaced */
    uint32_t relocations, relocations_end;
    uint32_t data; /* page-aligned; what comes before is read-only */
    uint32_t end;
};
