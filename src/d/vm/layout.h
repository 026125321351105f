/*
 * The layout of a script's observer memory, which the command and the traced program share.
 *
 *   state | bytecode | site table | function map | variables | threads | workspaces | zeros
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

#include <stdint.h>

#include "arch/d_operands.h"
#include "d/vm/bytecode.h"
#include "segment/script_probes.h"

#define SCRIPT_ADDRESS_TAG 0x4000000000000000u

enum {
    SCRIPT_PROGRAM_OFFSET = 16384 + 256,
    SCRIPT_SITE_TABLE_SIZE = 256 << 20,
    SCRIPT_FUNCTION_LIMIT = 4 << 20,
    SCRIPT_THREAD_LIMIT = 16384,
    SCRIPT_PROFILE_LIMIT = 8,
    SCRIPT_SPECULATION_LIMIT = 1024,
    SCRIPT_OBJECT_LIMIT = 1 << 20, /* the size of any one value, and of the zeros */
    SCRIPT_PARTIAL_BUCKETS = 4096,
    SCRIPT_KEY_WORDS = 8192,
    SCRIPT_RECORD_WORDS = 32768,
    SCRIPT_FRAME_LIMIT = 1024,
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
    uint32_t code;     /* the index of the clause's first instruction */
    uint32_t only_pid; /* if not 0, the clause runs in this process alone */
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
    struct script_identity program, command;

    _Alignas(64) uint64_t sequence; /* of records */
    _Alignas(64) uint64_t element_words_used;
    uint64_t threads_started;
    uint32_t workspaces_used; /* one more than the highest index ever locked */
    uint64_t drops[DROP_KINDS];
    uint32_t speculations[SCRIPT_SPECULATION_LIMIT + 1];
};

_Static_assert(sizeof(struct script_state) <= SCRIPT_PROGRAM_OFFSET,
               "the program follows the state");

/* The head of a compiled script. Its constants and code follow. Nothing in it changes. */
struct script_program {
    /* Offsets from here. */
    uint32_t code, positions;

    uint32_t string_size;
    uint32_t speculation_count;
    uint32_t error_site;
    uint8_t records_need_cpu;
    uint8_t wants_stacks;

    /* Offsets in the observer memory, and sizes. */
    uint64_t site_table, functions;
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

struct script_thread {
    int32_t tid;     /* 0 if the slot is free */
    uint64_t serial; /* identifies the thread, since slots and thread ids are used again */
    uint64_t profiled_ns[SCRIPT_PROFILE_LIMIT];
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

/* The value of usym() and its like. A stack begins with one, and its frames follow from the
 * innermost. */
struct script_code_address {
    int32_t pid;
    uint32_t frame_limit;
    uint64_t address;
};

struct script_frame {
    uint64_t function;
    uint64_t return_address;
};

static inline struct script_workspace *script_workspace_at(const struct script_program *program,
                                                           void *observer_memory, uint64_t index)
{
    return (void *)((char *)observer_memory + program->workspaces +
                    index * program->workspace_size);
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
