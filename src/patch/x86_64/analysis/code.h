/*
 * A module's machine code, and all that the planner has learnt about it. There is a cell for each
 * byte, and a place in the code ("at") is an offset from `base`. docs/patching.md has the overview.
 */
#pragma once

#include <Zydis/Zydis.h>
#include <string.h>

#include "patch/tables.h"
#include "symbols/symbol_table.h"
#include "symbols/unwind.h"

enum kind {
    /* These go on to the next instruction, and run anywhere. */
    KIND_PLAIN,
    KIND_NOP,
    KIND_ENDBR,
    KIND_REPEAT,     /* rep movs, rep stos */
    KIND_STACK_LOAD, /* sets %rsp other than by arithmetic on it */
    /* These have a target. */
    KIND_BRANCH,
    KIND_LOOP, /* loop and jrcxz, which have no long form */
    KIND_JUMP,
    KIND_CALL,

    KIND_CALL_INDIRECT,
    KIND_SYSCALL,
    KIND_JUMP_INDIRECT,
    KIND_RETURN,
    KIND_RETURN_POPPING,
    KIND_TRAP, /* ud2, hlt, and far transfers */
    KIND_ODD,  /* not what compilers emit: a sign of data, and never moved */
};

enum operand {
    OPERAND_NONE,
    OPERAND_ABSOLUTE, /* a constant that may be an address, in a program with a fixed address */
    OPERAND_RED_ZONE,
    /* These are relative to %rip. The number is the size of the immediate after the distance. */
    OPERAND_ADDRESS, /* lea */
    OPERAND_MEMORY_0,
    OPERAND_MEMORY_1,
    OPERAND_MEMORY_2,
    OPERAND_MEMORY_4,
};

/* The arithmetic flags, in the groups that instructions write together. */
enum flag_group {
    FLAGS_CARRY = 1,
    FLAGS_OVERFLOW = 2,
    FLAGS_RESULT = 4,
    FLAGS_ALL = 7,
};

enum mark {
    MARK_CODE = 1 << 0,         /* an instruction that can run starts here */
    MARK_INSIDE = 1 << 1,       /* a later byte of one */
    MARK_FALLEN_INTO = 1 << 2,  /* from the instruction before, or by a return from it */
    MARK_TARGET = 1 << 3,       /* of a direct jump or branch */
    MARK_SHORT_TARGET = 1 << 4, /* of one with an 8-bit distance */
    MARK_LOOP_HEAD = 1 << 5,    /* of one that is later, or in another range */
    MARK_CALLED = 1 << 6,
    MARK_PINNED = 1 << 7, /* control may come from somewhere that cannot be patched */
    MARK_TAKEN = 1 << 8,  /* pinned because its address is in data, an operand or an export */
    MARK_CASE = 1 << 9,   /* pinned by a jump table of its own function */
    MARK_DATA = 1 << 10,
    MARK_FIXED = 1 << 11,        /* the instruction must stay as it is */
    MARK_PADDING = 1 << 12,      /* never runs and is never read */
    MARK_SKIPPED_LOCK = 1 << 13, /* the branch before it jumps over its lock prefix */
    MARK_RECURSES = 1 << 14,     /* a jump to the entry of its own function that is a tail call */
};

struct cell {
    uint32_t size : 4; /* of the instruction that would start here; 0 if none was decoded */
    uint32_t kind : 4;
    uint32_t operand : 3;
    uint32_t reads : 3; /* enum flag_group */
    uint32_t writes : 3;
    uint32_t marks : 15;
};

enum range_source {
    RANGE_BOUNDED, /* a symbol or an FDE gives its start and end */
    RANGE_OPEN,    /* only its start is known */
    RANGE_GAP,     /* what lies between the others */
    RANGE_FOREIGN, /* the PLT, or no code at all */
};

enum attention {
    ATTENTION_FULL,
    ATTENTION_NEIGHBOUR, /* decoded only to see where its branches lead, and never patched */
    ATTENTION_NONE,
};

/* Ranges are sorted and cover all the code. A function is one range and its cold parts. */
struct code_range {
    uint32_t start, end;
    enum range_source source;
    enum attention attention;
    const struct symbol *symbol;
    bool named_cold;
    uint32_t unwind_index; /* or NONE */
    enum unwind_start unwind_start;
    uint32_t function;  /* or NONE */
    uint32_t next_part; /* the function's next range, or NONE */
    bool unexplored;    /* code was found in it since it was last searched for more */
    bool jumps_indirectly, has_table, table_holds_start;
    bool undecodable, may_return, uses_red_zone, loads_stack;
};

/* How much of a function is patched. It drops each time that room cannot be found. */
enum level {
    LEVEL_UNTOUCHED,
    LEVEL_ESSENTIAL,
    LEVEL_HOOKED,
    LEVEL_COUNTED,
};

#define REFUSAL_NOT_CALLED "it is not entered by a call"

struct function {
    uint32_t range;
    const struct symbol *symbol;
    unsigned flags; /* enum plan_function_flag and enum function_row_flag */
    const char *refusal;
    enum level level;
    bool loops_to_entry;
    bool careful_entry, careful_exit; /* the flags or the red zone are live there */
    bool returns_flags;
    bool clobbers_scratch; /* its hooks need not save their registers: see scratch.c */
    bool is_ifunc_choice;
    bool has_clone;
    bool is_tail_called; /* it may be entered by a jump */
    uint32_t alias;      /* the index of its second name's row, or 0: see aliases.c */
    const struct symbol *alias_symbol;
};

/* A direct jump, or a fall, from one range to another. */
struct crossing {
    uint32_t from, to;
};

/* An instruction that needs HOOK_EVENT whether or not its function is chosen. Lists are sorted. */
struct event_site {
    uint32_t at, value;
};

struct code {
    struct binary *binary;
    const struct plan_options *options;
    uint64_t base;
    uint32_t size;
    bool fixed_address;
    uint8_t *bytes;
    struct cell *cells;
    bool *names_scratch; /* for each cell, whether its instruction may name %r10 or %r11 */
    ZydisDecoder decoder;

    struct symbol_table *symbols;
    GArray *pointers;     /* struct pointer */
    GArray *landing_pads; /* uint64_t */
    uint32_t main;        /* or NONE */
    GHashTable *tables;   /* the addresses of jump tables */
    GArray *ranges;
    uint32_t *range_index; /* the range at the start of each stretch of INDEX_STRIDE bytes */
    GArray *functions;
    GArray *crossings;
    GArray *syscalls;       /* the place of each */
    GArray *watched_calls;  /* struct event_site, with the number of the system call or NONE */
    GArray *stack_jumps;    /* struct event_site, with enum jump_flag */
    GArray *signal_returns; /* the place of the padding behind each signal trampoline */
    GArray *alias_sites;    /* the place of each call or jump by a second name */
    GArray *probes;         /* struct event_site, with the index among the options' probes */
};

/* `bytes` and `cells` go on this far after the end, so that looking ahead needs no check. */
#define CODE_SLACK   256
#define INDEX_STRIDE 256
/* A short jump reaches this far from its end. */
#define SHORT_REACH 128

static inline bool code_has(const struct code *code, uint32_t at, unsigned marks)
{
    return code->cells[at].marks & marks;
}

static inline void code_mark(struct code *code, uint32_t at, unsigned marks)
{
    code->cells[at].marks |= marks;
}

static inline enum kind code_kind(const struct code *code, uint32_t at)
{
    return code->cells[at].kind;
}

/* NONE if the address is outside the code. */
static inline uint32_t code_place(const struct code *code, uint64_t address)
{
    return address - code->base < code->size ? address - code->base : NONE;
}

static inline uint32_t code_next(const struct code *code, uint32_t at)
{
    return at + code->cells[at].size;
}

/* The instruction that falls into one with MARK_FALLEN_INTO. */
static inline uint32_t code_previous(const struct code *code, uint32_t at)
{
    uint32_t previous = at - 1;
    while (!code_has(code, previous, MARK_CODE) || code_next(code, previous) != at)
        previous--;
    return previous;
}

/* The first instruction that can run from `at` on, or `end`. */
static inline uint32_t code_seek(const struct code *code, uint32_t at, uint32_t end)
{
    while (at < end && !code_has(code, at, MARK_CODE))
        at++;
    return at;
}

static inline bool range_is_decoded(const struct code_range *range)
{
    return range->source != RANGE_FOREIGN && range->attention != ATTENTION_NONE;
}

static inline uint32_t code_first(const struct code *code, const struct code_range *range)
{
    return range_is_decoded(range) ? code_seek(code, range->start, range->end) : range->end;
}

/* Only a fixed instruction can have another start within it. */
static inline uint32_t code_step(const struct code *code, uint32_t at, uint32_t end)
{
    return code_seek(code, code_has(code, at, MARK_FIXED) ? at + 1 : code_next(code, at), end);
}

#define FOR_EACH_INSTRUCTION(at, code, range)                                                      \
    for (uint32_t at = code_first(code, range); (at) < (range)->end;                               \
         (at) = code_step(code, at, (range)->end))

static inline bool kind_has_target(enum kind kind)
{
    return kind >= KIND_BRANCH && kind <= KIND_CALL;
}

static inline bool kind_is_call(enum kind kind)
{
    return kind == KIND_CALL || kind == KIND_CALL_INDIRECT;
}

static inline bool kind_is_conditional(enum kind kind)
{
    return kind == KIND_BRANCH || kind == KIND_LOOP;
}

static inline bool kind_is_return(enum kind kind)
{
    return kind == KIND_RETURN || kind == KIND_RETURN_POPPING;
}

static inline bool kind_falls_through(enum kind kind)
{
    return kind != KIND_JUMP && (kind < KIND_JUMP_INDIRECT || kind == KIND_ODD);
}

static inline int32_t code_int32(const struct code *code, uint32_t at)
{
    int32_t value;
    memcpy(&value, code->bytes + at, sizeof value);
    return value;
}

/* For an instruction with a target: whether its distance has 8 bits. */
static inline bool code_is_short(const struct code *code, uint32_t at)
{
    return code->cells[at].size < 5;
}

/* glibc skips a lock prefix in a process with one thread. A moved branch takes the lock anyway. */
static inline bool code_skips_lock(const struct code *code, uint32_t at)
{
    return code->cells[at].size == 2 && code_kind(code, at) == KIND_BRANCH &&
           code->bytes[at + 1] == 1 && code->bytes[at + 2] == 0xf0;
}

static inline uint64_t code_target_address(const struct code *code, uint32_t at)
{
    uint32_t next = code_next(code, at);
    if (code_skips_lock(code, at))
        return code->base + next;
    int32_t distance =
        code_is_short(code, at) ? (int8_t)code->bytes[next - 1] : code_int32(code, next - 4);
    return code->base + next + distance;
}

/* NONE if the instruction has no target in the code. */
static inline uint32_t code_target(const struct code *code, uint32_t at)
{
    return kind_has_target(code_kind(code, at)) ? code_place(code, code_target_address(code, at))
                                                : NONE;
}

/* Keeps an instruction as it is, and so also the way to its target. */
static inline void code_fix(struct code *code, uint32_t at)
{
    code_mark(code, at, MARK_FIXED);
    if (code_target(code, at) != NONE)
        code_mark(code, code_target(code, at), MARK_PINNED | MARK_TAKEN);
}

/* Where an operand that is relative to %rip keeps its distance. */
static inline uint32_t code_distance_field(const struct code *code, uint32_t at)
{
    static const uint8_t immediate_sizes[] = {
        [OPERAND_MEMORY_1] = 1, [OPERAND_MEMORY_2] = 2, [OPERAND_MEMORY_4] = 4};
    return code_next(code, at) - immediate_sizes[code->cells[at].operand] - 4;
}

static inline struct code_range *code_range(const struct code *code, uint32_t index)
{
    return index == NONE ? NULL : &g_array_index(code->ranges, struct code_range, index);
}

static inline struct function *code_function(const struct code *code, uint32_t index)
{
    return index == NONE ? NULL : &g_array_index(code->functions, struct function, index);
}

#define FOR_EACH_RANGE(each, code)                                                                 \
    for (struct code_range * (each) = code_range(code, 0);                                         \
         (each) < code_range(code, (code)->ranges->len); (each)++)

#define FOR_EACH_PART(each, code, function)                                                        \
    for (struct code_range * (each) = code_range(code, (function)->range); each;                   \
         (each) = code_range(code, (each)->next_part))

/* decode.c */

struct instruction {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* Fills in a cell, leaving its marks. False if the bytes are no instruction. */
bool decode_cell(struct code *code, uint32_t at);
/* Fills in the cells of every range from its start to its end, on all processors. */
void decode_all(struct code *code);
/* Everything about an instruction whose cell is filled in. Slow. */
void decode_fully(const struct code *code, uint32_t at, struct instruction *instruction);
/* The address that an instruction's operand names, or 0. */
uint64_t decode_reference(const struct code *code, uint32_t at);
/* The 64-bit register that an operand is or is part of, or ZYDIS_REGISTER_NONE. */
ZydisRegister decode_register(const ZydisDecodedOperand *operand);
bool decode_writes(const struct instruction *instruction, ZydisRegister whole_register);

enum register_use {
    USE_NONE,
    USE_WRITES_PART,
    USE_READS,
    USE_OVERWRITES
};

enum register_use decode_use(const struct code *code, uint32_t at, ZydisRegister whole_register);

/* ranges.c */

/* Loads the code and divides it by its symbols and unwind tables. False if there is none. */
bool ranges_read(struct code *code);
/* Starts a new range at each place, in an array of uint32_t, that lies in one of unknown size. */
void ranges_split(struct code *code, GArray *places);
struct code_range *ranges_find(const struct code *code, uint32_t at);
struct function *ranges_function(const struct code *code, uint32_t at);

/* skim.c */

/* Takes attention away from the ranges that cannot need an essential hook. */
void skim_ranges(struct code *code);
/* The places, as uint32_t, to which ranges that are not decoded may branch in those that are. */
GArray *skim_long_jumps(const struct code *code);

/* flow.c: marks what is code, data and padding, and every way into each instruction. */
void flow_trace(struct code *code);

/* jump_tables.c */

/* Notes where the tables of a range start, so that those of others are not read on into them. */
void jump_tables_find(struct code *code, struct code_range *range);
/* Pins where the indirect jumps of a range may lead. */
void jump_tables_pin(struct code *code, struct code_range *range);

/* functions.c: joins ranges into functions and names them. */
void functions_find(struct code *code);
/* Appends to an array of uint32_t the functions that an ifunc resolver may choose. */
void functions_resolved_by(const struct code *code, const struct function *resolver, GArray *found);

/* conventions.c: protects code that a runtime or the kernel knows by its address. */
void conventions_apply(struct code *code);

/* tail_jumps.c: records which functions and imports each function may end by jumping to. */
void tail_jumps_record(struct code *code, struct draft *draft);

/* syscalls.c: finds the system calls that the agent has to watch. */
void syscalls_find(struct code *code);
bool syscalls_makes_task(uint32_t number);

/* stack_jumps.c: finds the ways out of functions that have taken %rsp from elsewhere. */
void stack_jumps_find(struct code *code);

/* aliases.c */

bool aliases_is_second_name(const char *name);
/* Whether an instruction calls or jumps through a slot that is bound to a second name. */
bool aliases_is_site(const struct code *code, uint32_t at);
void aliases_find_sites(struct code *code);

/* scratch.c: sets clobbers_scratch. */
void scratch_find_free(struct code *code);

/* liveness.c */

/* Whether some of the flags may be read from `at` on before they are written. */
bool liveness_of_flags(const struct code *code, uint32_t at, unsigned flags);
/* Finds the functions whose hooks must keep the flags and the red zone. */
void liveness_find_careful(struct code *code);
