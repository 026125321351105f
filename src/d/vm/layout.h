/*
 * The layout of a script's observer memory, which the command and the traced program share.
 *
 *   state | bytecode | site table | function map | variables | threads | workspaces | zeros
 *
 * Each program that is executed has its own, but the variables and the threads are the same pages
 * in all of them: see struct script_sharing.
 *
 * The command writes the bytecode, the site table and the function map, and the VM only reads them.
 * The function map leads from a function's number to the sites of its entry and return probes.
 *
 * A workspace holds all that a firing writes and that other threads need not see: the clause-local
 * variables, scratch memory, a table of partial aggregates and a ring of records. A firing locks
 * one, so threads never contend for what is inside, and a thread returns to the one it used last.
 * The command locks a workspace to empty its table. It reads the ring without the lock.
 *
 * The two sides map this memory at different addresses. A script's pointers into it are therefore
 * SCRIPT_ADDRESS_TAG plus an offset, which is never a valid address of the program.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/d_operands.h"
#include "arch/guest.h"
#include "d/vm/bytecode.h"
#include "segment/script_probes.h"

#define SCRIPT_ADDRESS_TAG 0x4000000000000000u

enum {
    SCRIPT_PROGRAM_OFFSET = 16384 + 256,
    SCRIPT_SITE_TABLE_SIZE = 256 << 20,
    SCRIPT_NATIVE_LIMIT = 256 << 10, /* the bytes of machine code */
    SCRIPT_FUNCTION_LIMIT = 4 << 20,
    SCRIPT_THREAD_LIMIT = 16384,
    SCRIPT_PROFILE_LIMIT = 8,
    SCRIPT_SYSCALL_LIMIT = 512,
    SCRIPT_SOLARIS_LIMIT = 56,
    SCRIPT_OPEN_SYSCALLS = 7,
    SCRIPT_SPECULATION_LIMIT = 1024,
    SCRIPT_OBJECT_LIMIT = 1 << 20, /* the size of any one value, and of the zeros */
    SCRIPT_PARTIAL_BUCKETS = 4096,
    SCRIPT_KEY_WORDS = 16384,
    SCRIPT_RECORD_WORDS = 32768,
    SCRIPT_FRAME_LIMIT = 1024,
    SCRIPT_STACK_COPY_LIMIT = 60 << 10, /* two fit in a key */
    /* The command's own thread and workspace, for BEGIN, END and tick. */
    SCRIPT_COMMAND_SLOT = 0,
};

enum script_drop {
    DROP_RECORD,
    DROP_AGGREGATION,
    DROP_VARIABLE,
    DROP_SPECULATIVE_RECORD,
    DROP_SPECULATION, /* speculation() found no free buffer */
    DROP_FIRING,      /* no workspace or thread slot was free */
    DROP_KINDS,
};

/* One clause on one probe. */
struct script_enabling {
    uint32_t code;                 /* the index of the clause's first instruction */
    uint32_t native;               /* the offset of its function in the machine code */
    _Alignas(8) uint32_t only_pid; /* if not 0, the clause runs in this process alone */
};

/* One place at which an enabled probe fires. Its enablings are followed by its struct d_operand. */
struct script_site {
    uint32_t id;
    uint32_t first_epid;
    uint32_t names[4]; /* offsets of provider, module, function and name */
    uint64_t address;  /* of its instruction, or 0 */
    uint64_t period_ns;
    uint32_t operand_count;
    uint32_t enabling_count;
    struct script_enabling enablings[];
};

/* Here and below, a site is given by its offset in the site table divided by 8; 0 is none. */
struct script_function_sites {
    uint32_t entry, leave;
    uint32_t lock_function; /* a struct script_lock_function, in the same way */
};

enum script_lock_probe {
    LOCK_ACQUIRE,
    LOCK_RELEASE,
    LOCK_BLOCK,
    LOCK_BLOCKED,
    LOCK_SPIN,
    LOCK_SPUN,
    LOCK_ERROR,
    LOCK_PROBE_COUNT
};

enum script_lock_operation {
    MUTEX_LOCK,
    MUTEX_TRY,
    MUTEX_UNLOCK,
    MUTEX_AWAIT_CONDITION,
    RWLOCK_READ, /* this and those below are on read-write locks */
    RWLOCK_TRY_READ,
    RWLOCK_WRITE,
    RWLOCK_TRY_WRITE,
    RWLOCK_UNLOCK,
    LOCK_OPERATION_COUNT
};

/* A locking function of the C library, with its probes of the plockstat provider. */
struct script_lock_function {
    _Alignas(8) uint32_t sites[LOCK_PROBE_COUNT];
    uint8_t operation; /* enum script_lock_operation */
    bool is_musl;      /* its locks are laid out as musl's, and not as glibc's */
    bool is_c11;       /* it returns thrd_success and the like, and not an error number */
};

struct script_syscall_sites {
    uint32_t entry, leave;
    bool has_solaris_probes;
};

/* The probes of a Linux call under a name of Solaris's: see providers/syscall.c. */
struct script_solaris_sites {
    uint32_t entry, leave;
    /* Where a Linux call does several jobs, its flags tell them apart. */
    uint32_t flags_mask, flags;
    uint16_t number;
    char arguments[7]; /* for each of Solaris's arguments, the index of the Linux one, as a digit */
    bool replaces;     /* the probes with the Linux name do not fire as well */
};

enum script_proc_probe {
    PROC_CREATE,
    PROC_START,
    PROC_EXEC,
    PROC_EXEC_SUCCESS,
    PROC_EXEC_FAILURE,
    PROC_EXIT,
    PROC_LWP_CREATE,
    PROC_LWP_START,
    PROC_LWP_EXIT,
    PROC_SIGNAL_SEND,
    PROC_PROBE_COUNT
};

enum script_sysinfo_probe {
    SYSINFO_READ,
    SYSINFO_BYTES_READ,
    SYSINFO_WRITE,
    SYSINFO_BYTES_WRITTEN,
    SYSINFO_FORK,
    SYSINFO_VFORK,
    SYSINFO_EXEC,
    SYSINFO_PROBE_COUNT
};

/* The sites of the probes that fire at system calls. */
struct script_system_sites {
    /* By number. The last stands for all higher numbers. */
    struct script_syscall_sites syscalls[SCRIPT_SYSCALL_LIMIT + 1];
    struct script_solaris_sites solaris[SCRIPT_SOLARIS_LIMIT];
    uint32_t solaris_count;
    uint32_t proc[PROC_PROBE_COUNT];
    uint32_t sysinfo[SYSINFO_PROBE_COUNT];
    uint32_t off_cpu, on_cpu;
    bool has_proc_probes, has_sysinfo_probes;
    bool watches_futexes;  /* for the plockstat provider */
    bool has_only_entries; /* nothing depends on how a call returns */
};

/*
 * How a later program maps the first one's variables over its own: through the command's descriptor
 * of that memory, in /proc. If it cannot, because it runs as another user or under another root,
 * the command gives it a copy.
 */
struct script_sharing {
    char path[48]; /* empty in the first program */
    uint64_t device, inode, offset;
    uint32_t has_succeeded;
};

/* It begins the pages that all programs share. */
struct script_counters {
    _Alignas(64) uint64_t sequence; /* of records */
    _Alignas(64) uint64_t element_words_used;
    uint64_t threads_started;
    uint32_t thread_slots_used; /* one more than the highest ever taken */
};

struct script_identity {
    char name[256];
    char arguments[1024];
};

struct script_state {
    uint32_t running; /* whether the probes in the program fire */
    uint32_t exited;
    int32_t exit_status;
    int32_t target;
    int64_t wall_offset_ns;
    uint32_t runtime_sites[SCRIPT_PROBE_COUNT];
    uint8_t
        adapter_has[SCRIPT_PROBE_COUNT]; /* set for each probe that an adapter has asked about */
    uint32_t profile_sites[SCRIPT_PROFILE_LIMIT];
    struct script_system_sites system;
    struct script_identity program, command;
    struct script_sharing sharing;
    uint32_t stack_copy_bytes; /* the most for a struct script_stack_copy; 0 if none is made */
    bool follows_exec;         /* a traced process executed this program */

    _Alignas(64) uint32_t workspaces_used; /* one more than the highest index ever locked */
    uint64_t drops[DROP_KINDS];
    uint32_t speculations[SCRIPT_SPECULATION_LIMIT + 1];
};

_Static_assert(sizeof(struct script_state) <= SCRIPT_PROGRAM_OFFSET,
               "the program follows the state");

/* The head of a compiled script. Its constants and code follow. Nothing in it changes. */
struct script_program {
    /* Offsets from here. */
    uint32_t code, positions, native;
    uint32_t native_size; /* 0 if the clauses are to be interpreted */

    uint32_t string_size;
    uint32_t speculation_count;
    uint32_t error_site;
    uint8_t records_need_cpu;
    uint8_t wants_stacks;

    /* Offsets in the observer memory, and sizes. */
    uint64_t site_table, functions;
    uint64_t counters, shared_size; /* whole pages, which end with the threads */
    uint64_t globals, globals_size;
    uint64_t element_buckets, element_bucket_count;
    uint64_t elements, element_words;
    uint64_t threads, thread_size;
    uint64_t workspaces, workspace_size, workspace_count;
    uint64_t zeros, observer_memory_size;

    /* Offsets in a workspace, and sizes. Scratch memory follows the clause-local variables. */
    uint64_t scratch, scratch_end;
    uint64_t partials, partial_words;
    uint64_t ring, ring_words; /* a power of two */
};

struct script_open_syscall {
    uint64_t sp;
    uint32_t number;
    /* For the sched provider: the thread's context switches so far, and the time. */
    uint32_t switches;
    uint64_t start_ns;
};

struct script_open_lock {
    uint64_t lock;
    uint32_t function; /* as in struct script_function_sites */
    uint32_t serial;   /* of that function */
    bool is_to_write, is_spinning, has_blocked, has_released;
    uint32_t relocking_depth; /* at which a wait for a condition has locked its mutex again */
};

struct script_thread {
    int32_t tid; /* 0 if the slot is free */
    int32_t pid;
    uint64_t serial; /* identifies the thread, since slots and thread ids are used again */
    uint64_t profiled_ns[SCRIPT_PROFILE_LIMIT];

    /* For syscall_events.c. */
    int32_t error;        /* of its last system call */
    uint32_t exec_number; /* of the system call, while it is executing a program */
    uint32_t open_syscall_count;
    struct script_open_syscall open_syscalls[SCRIPT_OPEN_SYSCALLS];

    /* For lock_events.c: how many locking functions it is in, and the outermost. */
    uint32_t lock_depth;
    struct script_open_lock open_lock;

    /* For proc_events.c. */
    int32_t parent_pid;
    int32_t last_child; /* the last that has fired `create` for it */
    bool has_died;
    char name[63];

    uint64_t variables[];
};

struct script_workspace {
    uint32_t locked;
    uint32_t consumer_waits; /* threads must leave it alone meanwhile */
    uint64_t partial_words_used;
    uint64_t random;
    uint64_t ring_head; /* in words, never wrapped */
    _Alignas(64) uint64_t ring_tail;
    _Alignas(64) uint32_t partial_buckets[SCRIPT_PARTIAL_BUCKETS];
    uint64_t key[SCRIPT_KEY_WORDS];
    uint64_t record[SCRIPT_RECORD_WORDS];
    uint64_t variables[];
};

/*
 * A partial aggregate: what one workspace has accumulated for one key of an aggregation, or for one
 * bucket of a histogram. The key's first word is
 *
 *     bucket (32 bits) | epoch (16) | the aggregation's number (16)
 *
 * In the command, each action on an aggregation starts a new epoch. That lets printa() and clear()
 * run when the record is read, yet see only the updates that came before them.
 */
struct script_partial {
    uint32_t next; /* in words, plus one */
    uint32_t key_words;
    int64_t count;
    int64_t value; /* the sum, the minimum or the maximum */
    uint64_t squares[2];
    uint64_t key[];
};

enum {
    SCRIPT_PARTIAL_WORDS = sizeof(struct script_partial) / 8
};

/* What one clause traced. Each action is a word that holds its number, then its values. */
struct script_record {
    uint32_t words;
    uint32_t probe;
    uint64_t sequence;
    int32_t tid;
    uint16_t cpu;
    uint16_t speculation;
    uint32_t enabling; /* its index in the site */
    uint32_t fault;    /* if set, a struct script_fault_report follows in place of actions */
};

struct script_fault_report {
    uint64_t action, offset, value;
};

enum {
    SCRIPT_RECORD_HEAD_WORDS = sizeof(struct script_record) / 8
};

/*
 * The value of usym() and its like. A stack begins with one. What follows is either the calls that
 * the agent has open, from the innermost, or a copy of the stack for the command to unwind.
 */
struct script_code_address {
    int32_t pid;
    uint16_t frame_limit;
    uint16_t is_stack_copy;
    uint64_t address;
};

struct script_frame {
    uint64_t function;
    uint64_t return_address;
};

struct script_stack_copy {
    struct dwarf_registers registers;
    uint8_t bytes[]; /* from the stack pointer up */
};

static inline struct script_workspace *script_workspace_at(const struct script_program *program,
                                                           void *observer_memory, uint64_t index)
{
    return (void *)((char *)observer_memory + program->workspaces +
                    index * program->workspace_size);
}

static inline const struct script_program *script_program_in(const void *observer_memory)
{
    return (const void *)((const char *)observer_memory + SCRIPT_PROGRAM_OFFSET);
}

static inline struct script_counters *script_counters_in(const struct script_program *program,
                                                         void *observer_memory)
{
    return (void *)((char *)observer_memory + program->counters);
}

static inline struct script_thread *script_thread_at(const struct script_program *program,
                                                     void *observer_memory, uint64_t slot)
{
    return (void *)((char *)observer_memory + program->threads + slot * program->thread_size);
}

/* The next slot that a thread of a program holds, or NULL. NULL gives the first. */
static inline struct script_thread *script_next_thread(const struct script_program *program,
                                                       void *observer_memory,
                                                       struct script_thread *thread)
{
    uint32_t used = script_counters_in(program, observer_memory)->thread_slots_used;
    struct script_thread *end = script_thread_at(
        program, observer_memory, used < SCRIPT_THREAD_LIMIT ? used : SCRIPT_THREAD_LIMIT);
    thread = thread ? thread : script_thread_at(program, observer_memory, SCRIPT_COMMAND_SLOT);
    while ((thread = (void *)((char *)thread + program->thread_size)) < end)
        if (thread->tid)
            return thread;
    return NULL;
}

static inline void script_free_thread(struct script_thread *thread)
{
    thread->pid = 0;
    __atomic_store_n(&thread->tid, 0, __ATOMIC_RELEASE);
}

/* Whether a script's pointer is into the bytecode or the site table, which never change. */
static inline bool script_is_constant(const struct script_program *program, uint64_t address)
{
    uint64_t start = SCRIPT_ADDRESS_TAG + SCRIPT_PROGRAM_OFFSET;
    return address - start < program->functions - SCRIPT_PROGRAM_OFFSET;
}

/* The width of llquantize's buckets in the magnitude that ends at `end`. */
static inline int64_t script_llquantize_width(const struct script_scale *scale, int64_t end)
{
    return end > scale->step ? end / scale->step : 1;
}
